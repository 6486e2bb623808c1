"""The requests in flight: a table of tokens with their expiry, and a count for each tier."""

import mmap
import struct
from collections import Counter

from routed_extproc.live.embedded.file import Names
from routed_extproc.live.store import Slot

_HOMES = 2**15
# A token lies at most this far after its home.
_REACH = 64
_PLACES = _HOMES + _REACH
_TOKEN = struct.Struct("=Q")
_HOLDER = struct.Struct("=dH")  # expiry and tier
_COUNT = struct.Struct("=i")
_TIME = struct.Struct("=d")
_FREE = bytes(_TOKEN.size)
_ALL = 0  # the empty name's count is the sum


class Slots:
    SIZE = _TIME.size + Names.MOST * _COUNT.size + _PLACES * (_TOKEN.size + _HOLDER.size)

    def __init__(self, memory: mmap.mmap, offset: int, names: Names) -> None:
        self._memory = memory
        self._names = names
        # No slot expires before this time.
        self._soonest = offset
        self._counts = offset + _TIME.size
        self._tokens = self._counts + Names.MOST * _COUNT.size
        self._holders = self._tokens + _PLACES * _TOKEN.size

    def count(self, tier: str) -> int:
        return self._count(self._names.number(tier))

    def take(self, slot: Slot) -> bool:
        tier = self._names.number(slot.tier)
        if slot.ceiling is not None:
            return self._count(tier) < slot.ceiling and self._place(slot, tier)
        # Tiers without a ceiling are counted only to be shown, so they leave room for the others.
        if self._count(_ALL) < _HOMES // 2:
            self._place(slot, tier)
        return True

    def renew(self, slot: Slot) -> None:
        self.free(slot)
        self._place(slot, self._names.number(slot.tier))

    def free(self, slot: Slot) -> None:
        if (place := self._find(_TOKEN.pack(slot.token), slot.token)) is not None:
            self._set_token(place, 0)
            self._add(_HOLDER.unpack_from(self._memory, self._holders + place * _HOLDER.size)[1], -1)

    def expire(self, now: float) -> int:
        """Counts afresh, which also mends the counts after a process died between two writes."""
        if not 0 < _TIME.unpack_from(self._memory, self._soonest)[0] <= now:
            return 0
        lost, expiries, counts = 0, [], Counter[int]()
        tokens = memoryview(self._memory[self._tokens : self._holders]).cast("Q").tolist()
        for place in [place for place, token in enumerate(tokens) if token]:
            expires, tier = _HOLDER.unpack_from(self._memory, self._holders + place * _HOLDER.size)
            if expires <= now:
                self._set_token(place, 0)
                lost += 1
            else:
                expiries.append(expires)
                counts[tier] += 1
        self._memory[self._counts : self._tokens] = bytes(self._tokens - self._counts)
        for tier, count in counts.items():
            self._add(tier, count)
        _TIME.pack_into(self._memory, self._soonest, min(expiries, default=0))
        return lost

    def _place(self, slot: Slot, tier: int) -> bool:
        if (place := self._find(_FREE, slot.token)) is None:
            return False
        if not 0 < _TIME.unpack_from(self._memory, self._soonest)[0] <= slot.expires:
            _TIME.pack_into(self._memory, self._soonest, slot.expires)
        _HOLDER.pack_into(self._memory, self._holders + place * _HOLDER.size, slot.expires, tier)
        self._set_token(place, slot.token)
        self._add(tier, 1)
        return True

    def _find(self, wanted: bytes, token: int) -> int | None:
        start = self._tokens + token % _HOMES * _TOKEN.size
        end = start + _REACH * _TOKEN.size
        while (at := self._memory.find(wanted, start, end)) >= 0:
            place, misaligned = divmod(at - self._tokens, _TOKEN.size)
            if not misaligned:
                return place
            start = at + 1
        return None

    def _set_token(self, place: int, token: int) -> None:
        _TOKEN.pack_into(self._memory, self._tokens + place * _TOKEN.size, token)

    def _count(self, tier: int) -> int:
        return int(_COUNT.unpack_from(self._memory, self._counts + tier * _COUNT.size)[0])

    def _add(self, tier: int, amount: int) -> None:
        for each in (tier, _ALL):
            _COUNT.pack_into(self._memory, self._counts + each * _COUNT.size, self._count(each) + amount)
