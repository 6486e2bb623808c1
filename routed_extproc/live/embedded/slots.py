"""The requests in flight: a table of tokens with their expiry, and a count for each tier."""

import mmap
from itertools import compress

from routed_extproc.live.embedded.file import Names
from routed_extproc.live.store import Slot

_HOMES = 2**15
# A token lies at most this far after its home.
_REACH = 64
_PLACES = _HOMES + _REACH
_WORD = 8
_ALL = 0  # the empty name's count is the sum
_SOONEST = _PLACES  # no slot expires before this last of the expiries


class Slots:
    SIZE = (3 * _PLACES + 1 + Names.MOST) * _WORD

    def __init__(self, memory: mmap.mmap, offset: int, names: Names) -> None:
        self._names = names
        words = memoryview(memory)[offset : offset + self.SIZE]
        self._tokens = words[: _PLACES * _WORD].cast("Q")
        self._tiers = words[_PLACES * _WORD : 2 * _PLACES * _WORD].cast("q")
        self._expiries = words[2 * _PLACES * _WORD : (3 * _PLACES + 1) * _WORD].cast("d")
        self._counts = words[(3 * _PLACES + 1) * _WORD :].cast("q")

    def count(self, tier: str) -> int:
        return self._counts[self._names.number(tier)]

    def take(self, slot: Slot) -> bool:
        tier = self._names.number(slot.tier)
        if slot.ceiling is not None:
            return self._counts[tier] < slot.ceiling and self._place(slot, tier)
        # Tiers without a ceiling are counted only to be shown, so they leave room for the others.
        if self._counts[_ALL] < _HOMES // 2:
            self._place(slot, tier)
        return True

    def renew(self, slot: Slot) -> None:
        self.free(slot)
        self._place(slot, self._names.number(slot.tier))

    def free(self, slot: Slot) -> None:
        if (place := self._find(slot.token, slot.token % _HOMES)) is not None:
            self._tokens[place] = 0
            self._add(self._tiers[place], -1)

    def expire(self, now: float) -> int:
        """Counts afresh, which also mends the counts after a process died between two writes."""
        if not 0 < self._expiries[_SOONEST] <= now:
            return 0
        taken = list(compress(range(_PLACES), self._tokens))
        kept = [place for place in taken if self._expiries[place] > now]
        for place in set(taken).difference(kept):
            self._tokens[place] = 0
        self._counts[:] = memoryview(bytes(Names.MOST * _WORD)).cast("q")
        for place in kept:
            self._add(self._tiers[place], 1)
        self._expiries[_SOONEST] = min((self._expiries[place] for place in kept), default=0)
        return len(taken) - len(kept)

    def close(self) -> None:
        for view in (self._tokens, self._tiers, self._expiries, self._counts):
            view.release()

    def _place(self, slot: Slot, tier: int) -> bool:
        if (place := self._find(0, slot.token % _HOMES)) is None:
            return False
        if not 0 < self._expiries[_SOONEST] <= slot.expires:
            self._expiries[_SOONEST] = slot.expires
        self._expiries[place], self._tiers[place], self._tokens[place] = slot.expires, tier, slot.token
        self._add(tier, 1)
        return True

    def _find(self, token: int, home: int) -> int | None:
        if self._tokens[home] == token:
            return home
        near = self._tokens[home : home + _REACH].tolist()
        return home + near.index(token) if token in near else None

    def _add(self, tier: int, amount: int) -> None:
        self._counts[tier] += amount
        self._counts[_ALL] += amount
