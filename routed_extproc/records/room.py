"""Folders, and room on their disk."""

import os
import random
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LARGEST_MARGIN = 64 * 2**20
_BLOCK = 2**16


def make_folder(path: Path) -> None:
    """Makes the folder and any missing parents, readable by the owner only."""
    if not path.parent.exists():
        make_folder(path.parent)
    path.mkdir(0o700, exist_ok=True)


def sync(path: Path) -> None:
    """Waits until the file or folder is on the disk."""
    file = os.open(path, os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def is_short(folder: Path) -> bool:
    """Whether its disk is full, or nearly so."""
    try:
        return free_bytes(folder) < _margin(folder)
    except OSError:
        return False


class Reserve:
    """A file that reserves disk space, since SQLite needs some even to delete."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def top_up(self, at_least: int = 0) -> None:
        """Grows the file to half of the available space, or to `at_least` if that is more, up to the margin."""
        with suppress(OSError):
            self._path.touch(0o600)
            held, folder = self._path.stat().st_size, self._path.parent
            wanted = min(_margin(folder), max(at_least, (held + free_bytes(folder)) // 2))
            with self._path.open("ab") as file:
                for _ in range((wanted - held) // _BLOCK):
                    file.write(random.randbytes(_BLOCK))  # zeros take no room on a disk that compresses

    @contextmanager
    def released(self) -> Iterator[None]:
        held = self._path.stat().st_size if self._path.exists() else 0
        self.remove()
        try:
            yield
        finally:
            self.top_up(min(held, _margin(self._path.parent) // 2))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


def _margin(folder: Path) -> int:
    return min(_LARGEST_MARGIN, shutil.disk_usage(folder).total // 8)
