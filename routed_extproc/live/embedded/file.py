"""The file behind the embedded store: mapped by every process of a router, and kept across restarts."""

import fcntl
import mmap
import os
import struct
from pathlib import Path

from routed_extproc.live.store import StoreError

_NAME_BYTES = 2**19
_MOST_NAMES = 2**14
_LENGTH = struct.Struct("I")


class SharedFile:
    """Entering it takes a lock that the kernel gives back if the process dies. All zeros is an empty store."""

    def __init__(self, path: Path, size: int) -> None:
        """Raises `OSError`."""
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if hasattr(os, "posix_fallocate"):
                # On a full disk, the first write to a hole in a mapped file kills the process.
                os.posix_fallocate(self._descriptor, 0, size)
            else:
                os.ftruncate(self._descriptor, size)
            self.memory = mmap.mmap(self._descriptor, size)
        except OSError:
            os.close(self._descriptor)
            raise
        self.memory.madvise(mmap.MADV_RANDOM)

    def __enter__(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def close(self) -> None:
        self.memory.close()
        os.close(self._descriptor)


class Names:
    """Numbers the names of tiers and the lists of classes, which the resources bound. Number 0 is the empty name."""

    SIZE = _LENGTH.size + _NAME_BYTES
    MOST = _MOST_NAMES

    def __init__(self, memory: mmap.mmap, offset: int) -> None:
        self._memory = memory
        self._length_at, self._start = offset, offset + _LENGTH.size
        self._names = [""]
        self._numbers = {"": 0}

    def name(self, number: int) -> str:
        if number >= len(self._names):
            self._catch_up()
            if number >= len(self._names):
                raise StoreError("the live state's file is damaged")
        return self._names[number]

    def number(self, name: str) -> int:
        if (known := self._numbers.get(name)) is not None:
            return known
        length = self._catch_up()
        if name not in self._numbers:
            line = f"{name}\n".encode()
            if length + len(line) > _NAME_BYTES or len(self._names) >= _MOST_NAMES:
                raise StoreError("the live state's file has no room for another tier or list of classes")
            self._memory[self._start + length : self._start + length + len(line)] = line
            _LENGTH.pack_into(self._memory, self._length_at, length + len(line))
            # Memories refer to it, so after a power cut it must be on the disk if they are.
            self._memory.flush(0, self._start + length + len(line))
            self._catch_up()
        return self._numbers[name]

    def _catch_up(self) -> int:
        length = min(_LENGTH.unpack_from(self._memory, self._length_at)[0], _NAME_BYTES)
        self._names = ["", *self._memory[self._start : self._start + length].decode(errors="replace").splitlines()]
        self._numbers = {name: number for number, name in enumerate(self._names)}
        return int(length)
