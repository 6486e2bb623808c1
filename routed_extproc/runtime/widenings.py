"""Finds out whether a reload lets a data class reach a destination that it could not reach before."""

import asyncio
import logging
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.snapshots.status import ReloadComparison, Widening

_LONGEST_SECONDS = 300
_MOST_WAITING = 16
_KEPT_OF_EACH_KIND = 5

_log = logging.getLogger(__name__)


class _Reload(NamedTuple):
    at: datetime
    before: Snapshot
    after: Snapshot


class Widenings:
    """Judges every reload in turn, even one that was undone since: traffic passed under it."""

    def __init__(self, show: Callable[[tuple[Widening, ...]], None]) -> None:
        self._show = show
        self._waiting: asyncio.Queue[_Reload] = asyncio.Queue(_MOST_WAITING)
        self._kept: list[Widening] = []

    def reloaded(self, at: datetime, before: Snapshot, after: Snapshot) -> None:
        if self._waiting.full():
            # Drop the oldest, so that the snapshot in force is always judged.
            self._report(
                self._waiting.get_nowait(), ReloadComparison(undecided="too many reloads were waiting to be compared")
            )
        self._waiting.put_nowait(_Reload(at, before, after))

    async def keep_judging(self) -> None:
        while True:
            reload = await self._waiting.get()
            try:
                comparison = await _judge(reload)
            except Exception as error:
                # A failed comparison is no reason to stop serving.
                comparison = ReloadComparison(undecided=f"the comparison failed with {type(error).__name__}")
            self._report(reload, comparison)

    def _report(self, reload: _Reload, comparison: ReloadComparison) -> None:
        if not (comparison.gains or comparison.undecided):
            return
        found = Widening(reload.at, reload.before.hash, reload.after.hash, comparison)
        # Judged and unjudged reloads have separate limits, so that the latter cannot push out a known widening.
        alike = [each for each in self._kept if bool(each.comparison.gains) == bool(comparison.gains)]
        if len(alike) == _KEPT_OF_EACH_KIND:
            self._kept.remove(alike[0])
        self._kept.append(found)
        self._show(tuple(sorted(self._kept, key=lambda each: each.at, reverse=True)))
        hashes = {"previousHash": found.previous_hash, "snapshotHash": found.snapshot_hash}
        if comparison.gains:
            _log.warning("reload lets a class reach more", extra={"gains": comparison.gains, **hashes})
        else:
            _log.warning("reload not judged", extra={"reason": comparison.undecided, **hashes})


async def _judge(reload: _Reload) -> ReloadComparison:
    # -P keeps the working directory off the import path. A new session keeps Ctrl-C for the supervisor.
    command = (sys.executable, "-P", "-m", f"{__package__}.comparer", str(_LONGEST_SECONDS))
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
    )
    try:
        answer, _ = await process.communicate(msgspec.msgpack.encode([reload.before.canonical, reload.after.canonical]))
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode == -signal.SIGALRM:
        return ReloadComparison(undecided=f"the comparison took more than {_LONGEST_SECONDS} s")
    if process.returncode:
        return ReloadComparison(undecided=f"the comparison ended with status {process.returncode}")
    return msgspec.msgpack.decode(answer, type=ReloadComparison)
