"""A classifier with fixed findings, for trying policies out. It detects nothing."""

from classifiers.texts import Texts
from decision.findings import Findings
from decision.vocabulary import Complexity

_HARMLESS = Findings(task="chat", complexity=Complexity.LOW, risk_score=0.0)


class StubClassifier:
    name = "stub"

    def __init__(self, findings: Findings = _HARMLESS) -> None:
        self._findings = findings

    async def classify(self, texts: Texts) -> Findings:
        return self._findings

    async def close(self) -> None:
        """It holds nothing."""
