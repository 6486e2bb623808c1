"""The file behind the embedded store: mapped by every process of a router, and kept across restarts."""

import fcntl
import mmap
import os
import struct
from pathlib import Path

from routed_extproc.live.store import StoreError

# Of the whole folder: the table's layout, the overflow files, and how keys are derived.
FORMAT_VERSION = 1

_MAGIC = b"routed live\n"
# Every version starts so.
_HEAD = struct.Struct(f"<{len(_MAGIC)}sI")
_NAME_BYTES = 2**19
_MOST_NAMES = 2**14
_LENGTH = struct.Struct("I")


class SharedFile:
    """Entering it takes a lock that the kernel gives back if the process dies. Zeros after the head are empty."""

    HEAD_BYTES = _HEAD.size

    def __init__(self, path: Path, size: int) -> None:
        """Raises `OSError`, or `StoreError` for a file that is not as this version writes it, and leaves that alone."""
        _create_if_absent(path, size)
        self._descriptor = os.open(path, os.O_RDWR)
        try:
            _check(self._descriptor, path, size)
            _allocate(self._descriptor, size)  # a copy may have holes
            self.memory = mmap.mmap(self._descriptor, size)
        except (OSError, StoreError):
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


def _create_if_absent(path: Path, size: int) -> None:
    """It gets its name only once it is whole, so a crash or a full disk leaves nothing that would be refused."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if os.path.lexists(path):
            return
        draft = path.with_suffix(".new")
        with open(draft, "wb", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            _allocate(file.fileno(), size)
            file.write(_HEAD.pack(_MAGIC, FORMAT_VERSION))
            os.fsync(file.fileno())
        draft.rename(path)
        os.fsync(folder)
    finally:
        os.close(folder)


def _check(descriptor: int, path: Path, size: int) -> None:
    magic, version = _HEAD.unpack(os.pread(descriptor, _HEAD.size, 0).ljust(_HEAD.size, b"\xff"))
    found = os.fstat(descriptor).st_size
    if magic != _MAGIC or found < _HEAD.size:
        problem = "is not a file of live state. Restore it"
    elif version != FORMAT_VERSION:
        problem = f"has format {version}, and this release reads format {FORMAT_VERSION}. Run the release that wrote it"
    elif found != size:
        problem = f"has {found} bytes instead of {size}. Restore it"
    else:
        return
    raise StoreError(f"{path} {problem}, or move {path.parent} away, which forgets the data classes of conversations.")


def _allocate(descriptor: int, size: int) -> None:
    if hasattr(os, "posix_fallocate"):
        # On a full disk, the first write to a hole in a mapped file kills the process.
        os.posix_fallocate(descriptor, 0, size)
    else:
        os.ftruncate(descriptor, size)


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
