"""Reads the live state that 0.1.0 left: a hash table in a file of fixed size, and Bloom filters beside it."""

import errno
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import replace

from routed_extproc.live.embedded import memories, overflow
from routed_extproc.live.store import KEY_BYTES, Memory, split_classes, union

NAME = "table"

_HEAD = b"routed live\n" + struct.pack("<I", 1)
_SIZE = 23_463_724
# A length, then lines: the names of tiers and the lists of classes, numbered from 1.
_NAMES_AT = len(_HEAD)
# A counter and a length, then the value.
_CONDITIONS_AT, _CONDITIONS_HEAD = 1_443_616, struct.Struct("=QI")
# A bucket is 16 keys, then their 16 values: expiry, classes, tier, stamp, answered, moved, lasting.
_BUCKETS_AT, _WAYS, _VALUE = 2_492_204, 16, struct.Struct("=IHHq???x")
# A filter's bits, then the names of its classes.
_FILTER_BYTES = 2**21


def is_in(folder: Path) -> bool:
    return (folder / NAME).exists()


def problem(folder: Path) -> str | None:
    if not is_in(folder):
        return None
    with (folder / NAME).open("rb") as file:
        if file.read(len(_HEAD)) != _HEAD:
            return "is not a file of live state. Restore it"
    size = (folder / NAME).stat().st_size
    return None if size == _SIZE else f"has {size} bytes instead of {_SIZE}. Restore it"


def copy(folder: Path, database: Connection) -> None:
    """Adds to what the database has. Requests in flight are left out: their router has stopped."""
    table = (folder / NAME).read_bytes()
    # Check for room first, or each attempt would fill the disk that records need. The factor covers index and WAL.
    if shutil.disk_usage(folder).free < 8 * (len(table) - table.count(0)):
        raise OSError(errno.ENOSPC, "there is too little room to import the earlier release's file")
    _, length = _CONDITIONS_HEAD.unpack_from(table, _CONDITIONS_AT)
    start = _CONDITIONS_AT + _CONDITIONS_HEAD.size
    database.execute("UPDATE conditions SET value = ?", (table[start : start + length],))
    # In the order of the index, which is several times quicker.
    for key, memory, lasting, expires in sorted(_memories(table), key=lambda each: each[0]):
        if known := database.execute("SELECT classes, lasting, expires FROM memories WHERE key = ?", (key,)).fetchone():
            memory = replace(memory, classes=union(memory.classes, split_classes(known[0])))
            lasting, expires = lasting or known[1], max(expires, known[2])
        memories.write(database, key, memory, lasting, expires, memory.stamp / 1000)
    for path in folder.glob("overflow-*-*"):
        _, part, period = path.name.split("-")
        content = path.read_bytes().ljust(_FILTER_BYTES, b"\0")
        words = (
            (place, bits) for place, (bits,) in enumerate(struct.iter_unpack("<I", content[:_FILTER_BYTES])) if bits
        )
        overflow.add(database, int(part), int(period), tuple(content[_FILTER_BYTES:].decode().split()), words)


def remove(folder: Path) -> None:
    for path in (*folder.glob("overflow-*-*"), folder / NAME):
        path.unlink()


def _memories(table: bytes) -> Iterator[tuple[bytes, Memory, bool, int]]:
    (length,) = struct.unpack_from("=I", table, _NAMES_AT)
    names = ["", *table[_NAMES_AT + 4 : _NAMES_AT + 4 + length].decode(errors="replace").splitlines()]
    keys = _WAYS * KEY_BYTES
    for bucket in range(_BUCKETS_AT, _SIZE, 2 * keys):
        for at in range(bucket, bucket + keys, KEY_BYTES):
            expires, classes, tier, stamp, answered, moved, lasting = _VALUE.unpack_from(table, at + keys)
            if expires:
                memory = Memory(names[tier], split_classes(names[classes]), stamp, answered, moved)
                yield table[at : at + KEY_BYTES], memory, lasting, expires
