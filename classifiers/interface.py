"""What every classifier is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, Protocol

from classifiers.texts import Texts
from decision.findings import Findings


class Classifier(Protocol):
    """Gives findings or fails. It never guesses in place of failing: the engine decides what a failure means."""

    name: str

    async def classify(self, texts: Texts) -> Findings:
        """Keeps its own deadline, and raises `TimeoutError` past it."""

    async def close(self) -> None: ...


class ClassifierError(Exception):
    """A failure to classify one request. `cause` is in our own words, never a library's or a service's."""

    def __init__(self, kind: Literal["unavailable", "failed"], cause: str = "") -> None:
        super().__init__(kind)
        self.kind = kind
        self.cause = cause


class PartialError(Exception):
    """A classifier failed after it had found something that still holds. `findings.degraded` names what is missing."""

    def __init__(self, findings: Findings) -> None:
        super().__init__(*findings.degraded)
        self.findings = findings


class SetupError(Exception):
    """A classifier cannot be made from its profile. The message is for the operator."""


@contextmanager
def needs_extra(what: str) -> Iterator[None]:
    """Goes around a late import of the packages that run models."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(f"{what} needs {error.name}: in the project's clone, pip install '.[onnx]'") from None
