"""Uses inotify to find files that were written to and are not closed yet. It needs only read access.

It misses a writer that stalled before the folder was first watched, and one whose file another writer has closed since.
"""

import ctypes
import logging
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

_MODIFY, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x8, 0x40, 0x80, 0x100, 0x200
_WATCH_ENDED = 0x8000
# A writer of a file that was deleted or replaced says nothing about the one that now has its name.
_EXCL_UNLINK = 0x4000000
_MASK = _MODIFY | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _EXCL_UNLINK
_EVENT = struct.Struct("iIII")

_log = logging.getLogger(__name__)


class SeenWrites:
    """Paths must have their symbolic links resolved."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        # The last event of each unclosed file, by watch and name. A watch on the file itself gives no name.
        self._unclosed: dict[tuple[int, bytes], int] = {}
        self._watches: dict[Path, int] = {}
        self._complained = False

    def follow(self, paths: set[Path]) -> None:
        """Watches each file, for writes through another mount, and its folder, for new files from their first byte."""
        folders = {each.parent for each in paths if not os.path.isdir(each)}  # noqa: PTH112  # Path.is_dir can raise
        self._watches = {path: self._watch(path) for path in paths | folders}
        moving: dict[int, int] = {}
        for watch, event, cookie, name in self._events():
            if event in (_MODIFY, _CREATE):
                self._unclosed[watch, name] = event
            elif event == _WATCH_ENDED:
                self._unclosed = {key: last for key, last in self._unclosed.items() if key[0] != watch}
            else:
                last = self._unclosed.pop((watch, name), None)
                if event == _MOVED_FROM and last:
                    moving[cookie] = last
                elif event == _MOVED_TO and cookie in moving:
                    self._unclosed[watch, name] = moving[cookie]

    def unfinished(self, file: Path) -> bool:
        names = ((file, b""), (file.parent, os.fsencode(file.name)))
        events = {self._unclosed.get((self._watches.get(path, -1), name)) for path, name in names}
        # A new hard link gives a create event and never a close, so a created file counts only while empty.
        return _MODIFY in events or (_CREATE in events and file.stat().st_size == 0)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _watch(self, path: Path) -> int:
        watch = self._libc.inotify_add_watch(self._descriptor, bytes(path), _MASK) if self._descriptor >= 0 else -1
        if watch < 0 and not self._complained and os.access(path, os.R_OK):
            self._complained = True
            _log.warning("writes cannot be followed", extra={"file": str(path)})
        return watch

    def _events(self) -> Iterator[tuple[int, int, int, bytes]]:
        while self._descriptor >= 0:
            try:
                data, start = os.read(self._descriptor, 2**16), 0
            except BlockingIOError:
                return
            while start < len(data):
                watch, event, cookie, length = _EVENT.unpack_from(data, start)
                start += _EVENT.size + length
                yield watch, event, cookie, data[start - length : start].rstrip(b"\0")
