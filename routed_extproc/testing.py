"""For your own tests: assert on the decisions that your resources give for your captured requests."""

from os import PathLike
from pathlib import Path

from decision.document import Decision
from routed_extproc.offline.captures import Captured, read_captures
from routed_extproc.offline.evaluator import OfflineRouter
from routed_extproc.offline.inputs import InputError
from routed_extproc.offline.simulation import rule_on
from routed_extproc.snapshots.files import load

__all__ = ["Captured", "Decision", "InputError", "Resources", "captured"]


def captured(*paths: str | PathLike[str]) -> list[Captured]:
    """The requests in JSONL files, Envoy tap captures, or folders of them."""
    requests = list(read_captures(map(Path, paths)))
    if not requests:
        # pytest skips a test that has no parameters, which would look like success.
        raise InputError(f"no requests in {', '.join(map(str, paths))}")
    return requests


class Resources(OfflineRouter):
    """Compiled resource files, as a context manager."""

    def __init__(self, *paths: str | PathLike[str]) -> None:
        compiled = load(map(Path, paths))
        if compiled.snapshot is None:
            raise InputError("\n".join(map(str, compiled.diagnostics)))
        super().__init__(compiled.snapshot)

    def decision_for(self, request: Captured) -> Decision:
        """Raises `InputError` when the request is unreadable, or would be refused before a decision."""
        __tracebackhide__ = True
        return rule_on(self, request).decision
