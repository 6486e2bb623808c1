"""A hash table of fixed size. A bucket holds its keys side by side, so that one `find` searches it."""

import mmap
import struct

from routed_extproc.live.embedded.file import Names
from routed_extproc.live.embedded.overflow import Overflow
from routed_extproc.live.store import FAVOURED_SECONDS, KEY_BYTES, LONGEST_SECONDS, OWNER_BYTES, Memory, Note, union

_WAYS = 16
# Expiry, classes, tier, stamp, answered, moved, lasting. As long as a key, so it lies a fixed distance after it.
_VALUE = struct.Struct("=IHHq???x")
_KEYS = _WAYS * KEY_BYTES
_OWNERS = struct.Struct("=" + f"{OWNER_BYTES}s{KEY_BYTES - OWNER_BYTES}x" * _WAYS)
_EXPIRIES = struct.Struct("=" + "I16x" * _WAYS)
_STAMPS = struct.Struct("=" + "8xq4x" * _WAYS)
_LASTING = struct.Struct("=" + "18x?x" * _WAYS)
_BLANK = (0, 0, 0, 0, False, False, False)
# Of a bucket, so that conversations without classes are never left without room.
_MOST_LASTING = 12


class Memories:
    BUCKET_BYTES = 2 * _KEYS

    def __init__(self, memory: mmap.mmap, offset: int, buckets: int, names: Names, overflow: Overflow) -> None:
        self._memory = memory
        self._offset = offset
        self._buckets = buckets
        self._names = names
        self._overflow = overflow

    def get(self, key: bytes, now: float) -> Memory | None:
        start = self._bucket(key)
        if (at := self._memory.find(key, start, start + _KEYS)) >= 0:
            expires, classes, tier, stamp, answered, moved, _ = _VALUE.unpack_from(self._memory, at + _KEYS)
            if expires > now:
                return Memory(self._names.name(tier), self._listed(classes), stamp, answered, moved)
        spilled = self._overflow.classes_of(key, now)
        return Memory(classes=spilled) if spilled else None

    def put(self, note: Note, now: float) -> None:
        memory, start = self._memory, self._bucket(note.key)
        at = memory.find(note.key, start, start + _KEYS)
        value = _VALUE.unpack_from(memory, at + _KEYS) if at >= 0 else _BLANK
        if value[0] > now:
            expires, classes, tier, stamp, answered, moved, lasting = value
            known = self._listed(classes)
        else:
            expires, classes, tier, stamp, answered, moved, lasting = _BLANK
            known = self._overflow.classes_of(note.key, now) if note.lasting else ()
        if known or note.classes:
            classes = self._names.number(",".join(union(known, note.classes)))
        if note.tier and note.stamp >= stamp:
            before, tier = tier, self._names.number(note.tier)
            stamp, answered, moved = note.stamp, note.answered, moved or before not in (0, tier)
        lasting = lasting or (note.lasting and classes > 0)
        expires = max(expires, int(now) + (LONGEST_SECONDS if lasting else note.seconds))
        if at < 0:
            at = self._make_room(start, note.key[:OWNER_BYTES], now)
            # Expired first: if this process dies here, the new key must not inherit the old value.
            _VALUE.pack_into(memory, at + _KEYS, *_BLANK)
            memory[at : at + KEY_BYTES] = note.key
        _VALUE.pack_into(memory, at + _KEYS, expires, classes, tier, stamp, answered, moved, lasting)

    def _bucket(self, key: bytes) -> int:
        return self._offset + int.from_bytes(key[-4:]) % self._buckets * self.BUCKET_BYTES

    def _listed(self, number: int) -> tuple[str, ...]:
        return tuple(self._names.name(number).split(",")) if number else ()

    def _make_room(self, start: int, newcomer: bytes, now: float) -> int:
        """The tenant that holds most of the bucket gives way, so a flood pushes out only its sender's memories."""
        expiries = _EXPIRIES.unpack_from(self._memory, start + _KEYS)
        if (soonest := min(expiries)) <= now:
            return start + expiries.index(soonest) * KEY_BYTES
        owners = _OWNERS.unpack_from(self._memory, start)
        stamps, lasting = (each.unpack_from(self._memory, start + _KEYS) for each in (_STAMPS, _LASTING))
        largest = max(set(owners), key=lambda owner: owners.count(owner) + 1.5 * (owner == newcomer))
        ways = [way for way in range(_WAYS) if owners[way] == largest]
        passing = [way for way in ways if not lasting[way]]
        if passing and len(ways) - len(passing) <= _MOST_LASTING:
            _, way = min([(min(expiries[way], stamps[way] / 1000 + FAVOURED_SECONDS), way) for way in passing])
            return start + way * KEY_BYTES
        at = start + min((way for way in ways if lasting[way]), key=expiries.__getitem__) * KEY_BYTES
        classes = _VALUE.unpack_from(self._memory, at + _KEYS)[1]
        self._overflow.add(self._memory[at : at + KEY_BYTES], self._listed(classes), now)
        return at
