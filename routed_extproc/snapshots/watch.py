"""Resource files as a source of snapshots.

The files are polled, because change notifications miss too much: a link whose target lies elsewhere, a folder that is
swapped whole, a network mount. Looking at the files that the loader would read misses none of these.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from routed_extproc.snapshots.files import files_under, load
from routed_extproc.snapshots.source import Offer

POLL_SECONDS = 0.5

_Fingerprint = list[tuple[object, ...]]
_log = logging.getLogger(__name__)


class WatchedFiles:
    def __init__(self, paths: Sequence[Path], poll_seconds: float = POLL_SECONDS) -> None:
        self._paths = paths
        self._poll_seconds = poll_seconds

    async def offers(self) -> AsyncGenerator[Offer]:
        offered = None
        previous = await asyncio.to_thread(self._fingerprint)
        while True:
            current = await asyncio.to_thread(self._fingerprint)
            # Only files that have come to rest: half a file can compile, and lack a rule.
            if current == previous and current != offered:
                offer = await asyncio.to_thread(self._compile)
                # A swap in mid-read would mix two versions.
                if current == await asyncio.to_thread(self._fingerprint):
                    offered = current
                    yield offer
            previous = current
            await asyncio.sleep(self._poll_seconds)

    def _fingerprint(self) -> _Fingerprint:
        marks: _Fingerprint = []
        seen: set[Path] = set()
        for path in self._paths:
            try:
                for file in files_under(path, seen):
                    stat = file.stat()
                    marks.append((file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
            except (OSError, RuntimeError) as error:  # the latter is a loop of links
                marks.append((path, str(error)))
        return marks

    def _compile(self) -> Offer:
        try:
            compiled = load(self._paths)
        except Exception as error:
            # No edit may take a running router down, even one that finds a fault in the compiler.
            _log.exception("the compiler failed")
            return Offer(None, (f"the resources could not be compiled: {type(error).__name__}",))
        errors = tuple(str(each) for each in compiled.diagnostics if each.level == "error")
        warnings = tuple(str(each) for each in compiled.diagnostics if each.level != "error")
        return Offer(compiled.snapshot, errors, warnings)
