"""What a store of live state holds and does. Times are seconds since the epoch, by the caller's clock."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import msgspec

# A key starts with a digest of its tenant, so that a store can share out its room.
OWNER_BYTES = 4
KEY_BYTES = 20
# Lasting classes are kept this long after their last use, however many other memories are written.
LONGEST_SECONDS = 30 * 86400
# When room is short, the memory that expires first is evicted. For one that is not lasting, no more than this much
# of its lifetime counts, so that long-lived ones cannot crowd out the tiers of conversations.
FAVOURED_SECONDS = 86400
# A time that lies further ahead than this was written by a clock that has since been set back.
AHEAD_SECONDS = 60
# The totals of a day or a month are kept at least this long after their last use.
SPEND_SECONDS = 35 * 86400


class StoreError(Exception):
    """The store cannot be used. The message holds no secret."""


class Memory(msgspec.Struct, frozen=True, gc=False):
    """What is known of a conversation, or of something that a provider issued."""

    # `issuers` also keeps its trails and the marks of requests in this field.
    tier: str = ""
    classes: tuple[str, ...] = ()
    # When the tier was chosen, in milliseconds.
    stamp: int = 0
    # The outcome of that request has come.
    answered: bool = False
    # The conversation has changed tier at least once.
    moved: bool = False


# What the store had under each key that was looked up.
Known = Mapping[bytes, Memory | None]


class Note(msgspec.Struct, frozen=True, gc=False):
    """An update to a memory. Its classes are added. Its tier replaces the stored one, unless that was chosen later."""

    key: bytes
    seconds: int
    tier: str = ""
    classes: tuple[str, ...] = ()
    stamp: int = 0
    answered: bool = False
    # Keep these classes even when room is short: forgetting them would make sensitive data look clean.
    lasting: bool = False


class Slot(msgspec.Struct, frozen=True, gc=False):
    """One request in flight."""

    tier: str
    token: int
    expires: float
    ceiling: int | None = None


# A period, such as `2026-12` or `2026-12-31`, and who spent in it.
Account = tuple[str, str]


class Total(msgspec.Struct, frozen=True, gc=False):
    """An account's micro-EUR."""

    settled: int = 0
    # For requests whose outcome has not come.
    reserved: int = 0

    @property
    def used(self) -> int:
        return self.settled + self.reserved


class Debit(msgspec.Struct, frozen=True, gc=False):
    """What one request adds to each of its accounts, in micro-EUR."""

    # These two identify its reservation.
    day: str
    token: int
    accounts: tuple[Account, ...]
    cost: int
    # None if it has no reservation. With one, it is settled only once.
    reserved: int | None


class Seen(msgspec.Struct, frozen=True, gc=False):
    # One for each key asked for.
    memories: Sequence[Memory | None]
    # One for each tier asked for.
    in_flight: Sequence[int] = ()
    # The encoded `Conditions`. It is the same object for as long as they are unchanged.
    conditions: bytes = b""
    # False if the store did not answer. The memories may then be incomplete.
    whole: bool = True


# Returns the new conditions, or None to leave them. After a conflict, it is called again with newer ones.
Change = Callable[[bytes], bytes | None]


class Store(Protocol):
    """No method waits for long. All but `look` and `close` raise `StoreError`."""

    # A hashing key that is the same in every router that shares the store.
    secret: bytes

    async def look(self, keys: Sequence[bytes], tiers: Sequence[str], now: float) -> Seen: ...

    async def commit(self, notes: Sequence[Note], slot: Slot | None, now: float) -> bool:
        """Takes the slot and writes the notes or, if the tier is at the slot's ceiling, does neither."""

    async def settle(
        self,
        notes: Sequence[Note],
        held: Sequence[Slot],
        freed: Sequence[Slot],
        now: float,
        debits: Sequence[Debit] = (),
    ) -> None:
        """Writes the notes and debits, renews the slots that are `held`, and gives up those that are `freed`."""

    async def totals(self, accounts: Sequence[Account]) -> list[Total]: ...

    async def totals_of(self, period: str) -> dict[str, Total]:
        """All the period's accounts, by name."""

    async def reserve(self, debit: Debit, ceilings: Sequence[int | None]) -> list[Total] | None:
        """Reserves atomically or, if one of the accounts has reached its ceiling, returns their totals instead."""

    async def change(self, change: Change) -> bool:
        """Changes the conditions atomically. False if `change` gave None."""

    async def reconnect(self) -> None:
        """To be called at the start, and then about once a second."""

    async def tidy(self, now: float) -> int:
        """Makes room, gives up the slots that have expired, and counts them."""

    async def close(self) -> None: ...


def split_classes(joined: str) -> tuple[str, ...]:
    return tuple(joined.split(",")) if joined else ()


def union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({*first, *second})) if second and second != first else first
