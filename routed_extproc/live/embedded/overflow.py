"""Where the classes of a memory go when the table has no room for it: a Bloom filter, which errs only towards more.

Tenants are spread over several, and each month has its own, in a file: the bits, then the names of the classes.
"""

import mmap
import os
import struct
from contextlib import suppress
from pathlib import Path

from routed_extproc.live.store import LONGEST_SECONDS, OWNER_BYTES

_PARTS = 64
_BITMAP_BYTES = 2**21
_LONGEST_NAMES = 2**19
# For each part, the last period in which it was written. Most lookups end there.
_PERIOD = struct.Struct("I")


class Overflow:
    SIZE = _PARTS * _PERIOD.size

    def __init__(self, memory: mmap.mmap, offset: int, folder: Path) -> None:
        self._memory = memory
        self._offset = offset
        self._folder = folder

    def add(self, key: bytes, classes: tuple[str, ...], now: float) -> None:
        """Raises `OSError`."""
        part, period = key[0] % _PARTS, int(now // LONGEST_SECONDS)
        if self._last_period(part) < period:
            for path in set(self._folder.glob(f"overflow-{part}-*")) - {self._path(part, period - 1)}:
                path.unlink()
            _PERIOD.pack_into(self._memory, self._offset + part * _PERIOD.size, period)
        file = os.open(self._path(part, period), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            known = os.pread(file, _LONGEST_NAMES, _BITMAP_BYTES)
            if new := set(classes) - set(known.decode().split()):
                os.pwrite(file, "".join(f"{name}\n" for name in new).encode(), _BITMAP_BYTES + len(known))
            for at, bit in _bits(key):
                os.pwrite(file, bytes([os.pread(file, 1, at)[0] | bit]), at)
        finally:
            os.close(file)

    def classes_of(self, key: bytes, now: float) -> tuple[str, ...]:
        """Raises `OSError`."""
        part, period = key[0] % _PARTS, int(now // LONGEST_SECONDS)
        if self._last_period(part) < period - 1:
            return ()
        found: set[str] = set()
        for each in (period - 1, period):
            with suppress(FileNotFoundError), self._path(part, each).open("rb", 0) as file:
                if all(int.from_bytes(os.pread(file.fileno(), 1, at)) & bit for at, bit in _bits(key)):
                    found.update(os.pread(file.fileno(), _LONGEST_NAMES, _BITMAP_BYTES).decode().split())
        return tuple(sorted(found))

    def _last_period(self, part: int) -> int:
        return int(_PERIOD.unpack_from(self._memory, self._offset + part * _PERIOD.size)[0])

    def _path(self, part: int, period: int) -> Path:
        return self._folder / f"overflow-{part}-{period}"


def _bits(key: bytes) -> list[tuple[int, int]]:
    numbers = (int.from_bytes(key[at : at + 3]) for at in range(OWNER_BYTES, OWNER_BYTES + 15, 3))
    return [(number >> 3, 1 << (number & 7)) for number in numbers]
