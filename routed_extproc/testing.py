"""For your own tests: assert on the decisions that your resources give for your captured requests."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Literal

from decision.document import Decision
from routed_extproc.offline.captured import Captured
from routed_extproc.offline.captures import in_order, read_captures
from routed_extproc.offline.inputs import InputError
from routed_extproc.offline.router import OfflineRouter
from routed_extproc.offline.simulation import rule_on
from routed_extproc.offline.taps import REWRITTEN
from routed_extproc.snapshots.files import load

__all__ = ["Captured", "Decision", "Followed", "InputError", "Resources", "captured"]


def captured(*paths: str | PathLike[str]) -> list[Captured]:
    """The requests in JSONL files, Envoy tap captures, or folders of them."""
    requests = list(read_captures(map(Path, paths)))
    if not requests:
        # pytest skips a test that has no parameters, which would look like success.
        raise InputError(f"no requests in {', '.join(map(str, paths))}")
    return requests


class Followed:
    """What `Resources.follow` decided. It can be asked in any order."""

    def __init__(self, results: dict[Captured, Decision | InputError]) -> None:
        self._results = results

    @property
    def requests(self) -> list[Captured]:
        """In the order in which they were decided."""
        return list(self._results)

    def decision_for(self, request: Captured) -> Decision:
        """Raises `InputError` as `Resources.decision_for` does, and for a request that was not followed."""
        __tracebackhide__ = True
        result = self._results.get(request) or InputError(f"{request}: not among the requests that were followed")
        if isinstance(result, InputError):
            raise result
        return result


class Resources(OfflineRouter):
    """Compiled resource files, as a context manager."""

    def __init__(self, *paths: str | PathLike[str], upstream: bool = False) -> None:
        """`upstream`: the router is served with `--upstream`."""
        compiled = load(map(Path, paths))
        if compiled.snapshot is None:
            raise InputError("\n".join(map(str, compiled.diagnostics)))
        super().__init__(compiled.snapshot, upstream)

    def decision_for(self, request: Captured) -> Decision:
        """As if no request had come before it.

        Raises `InputError` when the request is unreadable, or would be refused before a decision.
        """
        __tracebackhide__ = True
        return rule_on(self, request).decision

    def follow(self, requests: Iterable[Captured], *, identity: Literal["header"] | None = None) -> Followed:
        """Decides the requests as `routedctl simulate` does, following their conversations. Each call starts afresh."""
        results: dict[Captured, Decision | InputError] = {}
        with self.follower(identity is not None) as follower:
            for request in in_order(dict.fromkeys(requests)):
                try:
                    results[request] = rule_on(follower, request).decision
                except InputError as error:
                    results[request] = error
        if any(each.tap and each.tap.rewritten for each in results):
            warnings.warn(REWRITTEN, stacklevel=2)
        return Followed(results)
