"""The heuristic detectors as a classifier: small texts at once, large ones in a lane."""

import asyncio
from collections.abc import Sequence

from classifiers.heuristic import Heuristics
from classifiers.interface import PartialError
from classifiers.lanes import INLINE_BYTES, in_lane
from classifiers.texts import Segment, Source, Texts
from decision.findings import Findings

# Far above the time that a scan takes, so that a large request or a busy host changes no decision.
_BASE_SECONDS = 5.0
_SECONDS_PER_BYTE = 2.0 / 2**20


class HeuristicClassifier:
    """Compiles what each text needs as it comes. A server calls `classifiers.heuristic.warm_up` once it is made."""

    name = "heuristic"

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._heuristics = Heuristics(patterns)

    async def classify(self, texts: Texts) -> Findings:
        size = texts.size
        risks: list[float] = []
        try:
            if size <= INLINE_BYTES:
                return self._heuristics.scan(texts, risks.append)
            async with asyncio.timeout(_BASE_SECONDS + size * _SECONDS_PER_BYTE):
                return await in_lane(size, lambda: self._heuristics.scan(texts, risks.append))
        except Exception as error:
            if not risks:
                raise
            # Or an injection padded with near-matches would lose its score, and reach the fallback tier.
            marker = "pii:timeout" if isinstance(error, TimeoutError) else "pii:failed"
            raise PartialError(Findings(risk_score=risks[0], degraded=(marker,))) from None

    def reveals(self, name: str) -> str | None:
        """What a short text holds, in words that do not quote it."""
        text = name.encode(errors="replace")
        findings = self._heuristics.scan(Texts.of((Segment(Source.OTHER, text),)))
        if findings.pii_entities:
            return f"what looks like {', '.join(findings.pii_entities)}"
        return "what a data class's pattern matches" if findings.matched_patterns else None

    async def close(self) -> None:
        pass
