"""Resource files as a source of snapshots.

The files are polled, because change notifications miss too much: a link whose target lies elsewhere, a folder that is
swapped whole, a network mount. Looking at the files that the loader would read misses none of these.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing
from pathlib import Path

from routed_extproc.snapshots.files import load, surviving_faults
from routed_extproc.snapshots.inotify import SeenWrites
from routed_extproc.snapshots.looks import Look
from routed_extproc.snapshots.source import Offer

POLL_SECONDS = 0.5

_log = logging.getLogger(__name__)


class WatchedFiles:
    def __init__(self, paths: Sequence[Path], poll_seconds: float = POLL_SECONDS) -> None:
        self._paths = paths
        self._poll_seconds = poll_seconds

    async def offers(self) -> AsyncGenerator[Offer]:
        offered: Look | None = None
        waiting_for: tuple[str, ...] = ()
        with closing(SeenWrites()) as writes:
            previous = await asyncio.to_thread(self._look, writes)
            while True:
                current = await asyncio.to_thread(self._look, writes)
                # Read only files that have stopped changing and are closed: half a file can compile, and lack a rule.
                if current == previous and current != offered:
                    if files := await asyncio.to_thread(current.open_for_writing, writes):
                        if files != waiting_for:
                            _log.warning("waiting for files that are open for writing", extra={"files": files})
                            offered, waiting_for = None, files
                            yield Offer(None, waiting_for=files)
                    else:
                        offer = await asyncio.to_thread(self._compile)
                        # Look again: a swap during the read would have mixed two versions.
                        if current == await asyncio.to_thread(self._look, writes):
                            offered, waiting_for = current, ()
                            yield offer
                previous = current
                await asyncio.sleep(self._poll_seconds)

    def _look(self, writes: SeenWrites) -> Look:
        look = Look.at(self._paths)
        writes.follow(look.real_paths)
        return look

    def _compile(self) -> Offer:
        compiled = surviving_faults(lambda: load(self._paths))
        errors = tuple(str(each) for each in compiled.diagnostics if each.level == "error")
        warnings = tuple(str(each) for each in compiled.diagnostics if each.level != "error")
        return Offer(compiled.snapshot, errors, warnings)
