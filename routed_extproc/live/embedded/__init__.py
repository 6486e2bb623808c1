"""The store of one host: a file of fixed size in the state directory, which every worker maps into memory."""

import struct
from collections.abc import Sequence
from pathlib import Path

from routed_extproc.live.embedded.file import Names, SharedFile
from routed_extproc.live.embedded.memories import Memories
from routed_extproc.live.embedded.overflow import Overflow
from routed_extproc.live.embedded.slots import Slots
from routed_extproc.live.store import Change, Note, Seen, Slot, StoreError

# Each holds 16 memories.
BUCKETS = 2**15

_CONDITIONS_HEAD = struct.Struct("=QI")  # version and length
_CONDITIONS_BYTES = 2**20
_NAMES_AT = SharedFile.HEAD_BYTES
_OVERFLOW_AT = _NAMES_AT + Names.SIZE
_SLOTS_AT = (_OVERFLOW_AT + Overflow.SIZE + 7) // 8 * 8
_CONDITIONS_AT = _SLOTS_AT + Slots.SIZE
_CONDITIONS_START = _CONDITIONS_AT + _CONDITIONS_HEAD.size
_MEMORIES_AT = _CONDITIONS_START + _CONDITIONS_BYTES


class EmbeddedStore:
    """A `Store`. Use it from one thread."""

    secret = b""

    def __init__(self, folder: Path, buckets: int = BUCKETS) -> None:
        """Raises `StoreError`."""
        try:
            folder.mkdir(0o700, exist_ok=True)
            self._file = SharedFile(folder / "table", _MEMORIES_AT + buckets * Memories.BUCKET_BYTES)
        except OSError as error:
            raise StoreError(f"cannot keep live state in {folder}: {error.strerror}") from None
        self._memory = memory = self._file.memory
        names = Names(memory, _NAMES_AT)
        self._slots = Slots(memory, _SLOTS_AT, names)
        self._memories = Memories(memory, _MEMORIES_AT, buckets, names, Overflow(memory, _OVERFLOW_AT, folder))
        self._version, self._conditions = 0, b""

    async def look(self, keys: Sequence[bytes], tiers: Sequence[str], now: float) -> Seen:
        if not (keys or tiers) and _CONDITIONS_HEAD.unpack_from(self._memory, _CONDITIONS_AT)[0] == self._version:
            return Seen((), (), self._conditions)  # most first turns end here, without the lock
        try:
            with self._file:
                memories = [self._memories.get(key, now) for key in keys]
                return Seen(memories, [self._slots.count(tier) for tier in tiers], self._read_conditions())
        except (OSError, StoreError):
            return Seen([None] * len(keys), whole=False)

    async def commit(self, notes: Sequence[Note], slot: Slot | None, now: float) -> bool:
        with self._file:
            if slot and not self._slots.take(slot):
                return False
            self._write(notes, now)
        return True

    async def settle(self, notes: Sequence[Note], held: Sequence[Slot], freed: Sequence[Slot], now: float) -> None:
        with self._file:
            for slot in held:
                self._slots.renew(slot)
            for slot in freed:
                self._slots.free(slot)
            self._write(notes, now)

    async def change(self, change: Change) -> bool:
        with self._file:
            if (changed := change(self._read_conditions())) is None:
                return False
            if len(changed) > _CONDITIONS_BYTES:
                raise StoreError("the live state's file has no room for the conditions of so many tiers")
            self._memory[_CONDITIONS_START : _CONDITIONS_START + len(changed)] = changed
            _CONDITIONS_HEAD.pack_into(self._memory, _CONDITIONS_AT, self._version + 1, len(changed))
        return True

    async def reconnect(self) -> None:
        pass

    async def tidy(self, now: float) -> int:
        with self._file:
            return self._slots.expire(now)

    async def close(self) -> None:
        self._slots.close()
        self._file.close()

    def _write(self, notes: Sequence[Note], now: float) -> None:
        try:
            for note in notes:
                self._memories.put(note, now)
        except OSError as error:
            raise StoreError(f"live state cannot be written: {error.strerror}") from None

    def _read_conditions(self) -> bytes:
        version, length = _CONDITIONS_HEAD.unpack_from(self._memory, _CONDITIONS_AT)
        if version != self._version:
            self._version, self._conditions = version, self._memory[_CONDITIONS_START : _CONDITIONS_START + length]
        return self._conditions
