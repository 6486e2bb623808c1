"""What every classifier is, and how one fails."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, Protocol

from classifiers.texts import Texts
from decision.findings import Findings

_CRASH_LOG_SECONDS = 60

_log = logging.getLogger(__name__)
# Until when each kind of crash goes unlogged. Its keys come from our code, so it cannot grow with traffic.
_quiet_until: dict[tuple[str, str, str], float] = {}


class Classifier(Protocol):
    """Gives findings or fails. It never guesses in place of failing: the engine decides what a failure means."""

    name: str

    async def classify(self, texts: Texts) -> Findings:
        """Keeps its own deadline, and raises `TimeoutError` past it. Waiting too long is an `OverloadedError`."""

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


def log_crash(classifier: str, error: Exception) -> None:
    """Logs the type and the place, once a minute for each. An exception's text may quote a prompt."""
    kind, place, now = type(error).__qualname__, place_of(error), time.monotonic()
    if now >= _quiet_until.get((classifier, kind, place), now):
        _quiet_until[classifier, kind, place] = now + _CRASH_LOG_SECONDS
        _log.error("a classifier crashed", extra={"classifier": classifier, "exception": kind, "place": place})


def place_of(error: BaseException) -> str:
    """The file and line where it was raised."""
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    return f"{frame.f_code.co_filename}:{line}"


@contextmanager
def needs_extra(what: str) -> Iterator[None]:
    """Goes around a late import of the packages that run models."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(f"{what} needs {error.name}: {how_to_install('onnx')}") from None


def how_to_install(extra: str) -> str:
    """Names no package: the project is not on PyPI, where its name could be anyone's."""
    return f"install the project again with its extra, as in pip install 'CLONE_OR_WHEEL[{extra}]'"
