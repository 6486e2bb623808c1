"""The store of one host: an SQLite file in the state directory, which every process of the router opens."""

import asyncio
import errno
import logging
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from time import monotonic
from typing import TypeVar

import msgspec

from routed_extproc.live.embedded import memories, totals
from routed_extproc.live.embedded.file import LiveFile, MemoryFile, UnknownFileError
from routed_extproc.live.store import (
    AHEAD_SECONDS,
    Account,
    Change,
    Debit,
    Note,
    Seen,
    Slot,
    StoreError,
    Total,
    split_classes,
)

T = TypeVar("T")

# The most memories that are kept, for all tenants together.
ROOM = 2**19
# Nothing is deleted for its age until the clock has run this long without a step.
STEADY_SECONDS = 3600

_READ, _WRITE = "BEGIN", "BEGIN IMMEDIATE"
# The pauses between tries for the lock, half a second in all. A worker normally holds it for microseconds.
_PAUSES = (0, 0, 0, 0, *[0.001] * 10, *[0.01] * 49)
# Rows in one transaction of tidying, and transactions in one round.
_BATCH, _BATCHES = 100, 100
_MOST_OWED = 1_000_000

_log = logging.getLogger(__name__)


class EmbeddedStore:
    """A `Store`. Use it from one thread. It never holds the event loop while another process has the lock."""

    secret = b""

    def __init__(self, folder: Path | None, room: int = ROOM, *, may_create: bool = True) -> None:
        """Raises `StoreError` for a folder or a file that it cannot use. On a full disk it starts, and tries later.

        With no `folder`, the store is in memory.
        """
        self._file = LiveFile(folder, may_create) if folder else MemoryFile()
        self._room = room
        self._conditions = b""
        # The kind of transaction that failed last, until one of that kind succeeds.
        self._failing: str | None = None
        # Set when a wait for the lock timed out. Its holder has stalled, so calls fail at once until it is free.
        self._stuck = False
        self._swept_to = b""
        self._clock_offset, self._steady_since = 0.0, 0.0
        try:
            with suppress(sqlite3.Error, BlockingIOError, FileNotFoundError):
                self._file.connection()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise StoreError(f"cannot keep live state in {folder}: {error.strerror}") from None

    async def look(self, keys: Sequence[bytes], tiers: Sequence[str], now: float) -> Seen:
        def read(database: Connection) -> Seen:
            found = [memories.get(database, key, now) for key in keys]
            return Seen(found, [_in_flight(database, tier) for tier in tiers], self._read_conditions(database))

        try:
            return await self._run(_READ, read)
        except StoreError:
            return Seen([None] * len(keys), whole=False)

    async def commit(self, notes: Sequence[Note], slot: Slot | None, now: float) -> bool:
        def write(database: Connection) -> bool:
            if slot and slot.ceiling is not None and _in_flight(database, slot.tier, slot.token) >= slot.ceiling:
                return False
            _write(notes, [slot] if slot else [], (), now, database)
            return True

        return await self._run(_WRITE, write)

    async def settle(
        self,
        notes: Sequence[Note],
        held: Sequence[Slot],
        freed: Sequence[Slot],
        now: float,
        debits: Sequence[Debit] = (),
    ) -> None:
        def write(database: Connection) -> None:
            _write(notes, held, freed, now, database)
            for debit in debits:
                totals.settle(database, debit)

        await self._run(_WRITE, write)

    async def totals(self, accounts: Sequence[Account]) -> list[Total]:
        return await self._run(_READ, lambda database: totals.get(database, accounts))

    async def totals_of(self, period: str) -> dict[str, Total]:
        return await self._run(_READ, lambda database: totals.of_period(database, period))

    async def reserve(self, debit: Debit, ceilings: Sequence[int | None]) -> list[Total] | None:
        return await self._run(_WRITE, lambda database: totals.reserve(database, debit, ceilings))

    async def change(self, change: Change) -> bool:
        def write(database: Connection) -> bool:
            if (changed := change(self._read_conditions(database))) is not None:
                database.execute("UPDATE conditions SET value = ?", (changed,))
            return changed is not None

        return await self._run(_WRITE, write)

    async def reconnect(self) -> None:
        """Runs an empty transaction, so that an idle process also restores a file that has gone."""
        await self._run(_READ, lambda _: None)

    async def tidy(self, now: float) -> int:
        stale, bounds = "FROM slots WHERE expires NOT BETWEEN ? AND ?", (now + 1e-6, now + AHEAD_SECONDS)
        lost = 0
        if await self._run(_READ, lambda database: database.execute(f"SELECT 1 {stale}", bounds).fetchone()):
            lost = await self._run(_WRITE, lambda database: database.execute(f"DELETE {stale}", bounds).rowcount)
        await self.make_room(now)
        return lost

    async def make_room(self, now: float) -> None:
        """The part of `tidy` that keeps the file bounded."""
        with suppress(OSError, sqlite3.Error):
            if checkpoint := self._file.checkpoint():
                await asyncio.wrap_future(checkpoint)
        if self._is_steady(now):
            self._swept_to = await self._run(_WRITE, lambda db: memories.forget_some(db, self._swept_to, now, _BATCH))
            await self._run(_WRITE, lambda database: totals.forget_old(database, now))

        def evict(database: Connection) -> bool:
            excess = memories.excess(database, self._room)
            return excess > 0 and memories.evict(database, min(excess, _BATCH), now) < excess

        if await self._run(_READ, lambda database: memories.excess(database, self._room)) > 0:
            for _ in range(_BATCHES):
                if not await self._run(_WRITE, evict):
                    break
                await asyncio.sleep(0.001)  # so that requests get the loop, and other processes the lock

    async def owe(self, notes: Sequence[Note]) -> None:
        """Stores the classes that could not be written to Valkey, for later delivery."""

        def write(database: Connection) -> None:
            span = database.execute("SELECT (SELECT max(rowid) FROM owed) - (SELECT min(rowid) FROM owed)")
            if (span.fetchone()[0] or 0) >= _MOST_OWED:
                raise StoreError("too much is owed to Valkey")
            database.executemany("INSERT OR IGNORE INTO owed VALUES (?, ?)", _debts(notes))

        await self._run(_WRITE, write)

    async def owed(self, most: int) -> list[Note]:
        query = "SELECT key, classes FROM owed ORDER BY rowid LIMIT ?"
        rows = await self._run(_READ, lambda database: database.execute(query, (most,)).fetchall())
        return [Note(key, 0, classes=split_classes(classes), lasting=True) for key, classes in rows]

    async def paid(self, notes: Sequence[Note]) -> None:
        statement = "DELETE FROM owed WHERE key = ? AND classes = ?"
        await self._run(_WRITE, lambda database: database.executemany(statement, _debts(notes)))

    async def owe_debits(self, debits: Sequence[Debit]) -> None:
        """Like `owe`, for spend. It needs no limit: only requests in flight when Valkey went away can add to it."""
        rows = [(each.token, msgspec.json.encode(each)) for each in debits]
        await self._run(_WRITE, lambda database: database.executemany("REPLACE INTO owed_debits VALUES (?, ?)", rows))

    async def owed_debits(self, most: int) -> list[Debit]:
        query = "SELECT debit FROM owed_debits LIMIT ?"
        rows = await self._run(_READ, lambda database: database.execute(query, (most,)).fetchall())
        return [msgspec.json.decode(encoded, type=Debit) for (encoded,) in rows]

    async def paid_debits(self, debits: Sequence[Debit]) -> None:
        statement, tokens = "DELETE FROM owed_debits WHERE token = ?", [(each.token,) for each in debits]
        await self._run(_WRITE, lambda database: database.executemany(statement, tokens))

    async def close(self) -> None:
        self._file.close()

    def _read_conditions(self, database: Connection) -> bytes:
        if (stored := database.execute("SELECT value FROM conditions").fetchone()[0]) != self._conditions:
            self._conditions = stored
        return self._conditions

    def _is_steady(self, now: float) -> bool:
        running = monotonic()
        if abs(now - running - self._clock_offset) > AHEAD_SECONDS:
            self._clock_offset, self._steady_since = now - running, running
        return running - self._steady_since >= STEADY_SECONDS

    async def _run(self, begin: str, work: Callable[[Connection], T]) -> T:
        """Runs `work` in one transaction. A retry calls it again."""
        pauses = iter(() if self._stuck else _PAUSES)
        while True:
            try:
                result = self._attempt(begin, work)
            except (OSError, sqlite3.Error, UnknownFileError) as error:
                if (is_busy := _is_busy(error)) and (pause := next(pauses, None)) is not None:
                    await asyncio.sleep(pause)
                    continue
                self._stuck = is_busy
                raise self._failed(begin, error) from None
            if self._failing and begin in (_WRITE, self._failing):
                self._failing, self._stuck = None, False
                _log.info("live state can be used again")
            return result

    def _attempt(self, begin: str, work: Callable[[Connection], T]) -> T:
        while True:
            database = self._file.connection()
            database.execute(begin)
            with database:
                result = work(database)
            # Check after the commit: if the file was still in place, any copy that replaces it has this write.
            if isinstance(self._file, MemoryFile) or self._file.is_in_place():
                return result
            self._file.put_back()

    def _failed(self, begin: str, error: Exception) -> StoreError:
        trouble = (error.strerror if isinstance(error, OSError) else None) or str(error)
        if self._failing is None:
            _log.error("live state cannot be used", extra={"reason": trouble})
        self._failing = begin
        return StoreError(trouble)


def _is_busy(error: Exception) -> bool:
    return isinstance(error, BlockingIOError) or getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _in_flight(database: Connection, tier: str, but: int = 0) -> int:
    return int(database.execute("SELECT count(*) FROM slots WHERE tier = ? AND token != ?", (tier, but)).fetchone()[0])


def _write(
    notes: Sequence[Note], held: Sequence[Slot], freed: Sequence[Slot], now: float, database: Connection
) -> None:
    for slot in held:
        database.execute("REPLACE INTO slots VALUES (?, ?, ?)", (slot.tier, slot.token, slot.expires))
    for slot in freed:
        database.execute("DELETE FROM slots WHERE tier = ? AND token = ?", (slot.tier, slot.token))
    for note in notes:
        memories.put(database, note, now)


def _debts(notes: Sequence[Note]) -> list[tuple[bytes, str]]:
    return [(note.key, ",".join(note.classes)) for note in notes]
