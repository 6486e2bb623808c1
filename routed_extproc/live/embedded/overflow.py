"""Bloom filters that keep the classes of evicted memories. They may report a class too many, but never one too few.

Tenants are spread over several filters, and each month has its own. Only the words that have a bit set are stored.
A filter has 2^24 bits and a key sets five, so with a million keys it errs on about 0.1% of new ones.
"""

from collections.abc import Iterable
from sqlite3 import Connection

from routed_extproc.live.store import LONGEST_SECONDS, OWNER_BYTES, split_classes, union

_PARTS = 64


def spill(database: Connection, key: bytes, classes: tuple[str, ...], now: float) -> None:
    add(database, key[0] % _PARTS, int(now // LONGEST_SECONDS), classes, _words(key))


def add(
    database: Connection, part: int, period: int, classes: tuple[str, ...], words: Iterable[tuple[int, int]]
) -> None:
    """Each of `words` is an index into the filter, and the 32 bits to set there."""
    known = database.execute("SELECT classes FROM filters WHERE part = ? AND period = ?", (part, period)).fetchone()
    names = ",".join(union(split_classes(known[0] if known else ""), classes))
    database.execute("REPLACE INTO filters VALUES (?, ?, ?)", (part, period, names))
    database.executemany(
        "INSERT INTO filter_words VALUES (?, ?, ?, ?)"
        " ON CONFLICT (part, period, place) DO UPDATE SET bits = bits | excluded.bits",
        ((part, period, *word) for word in words),
    )


def classes_of(database: Connection, key: bytes) -> tuple[str, ...]:
    part, query = key[0] % _PARTS, "SELECT 1 FROM filter_words WHERE (part, period, place) = (?, ?, ?) AND bits & ?"
    found: tuple[str, ...] = ()
    for period, classes in database.execute("SELECT period, classes FROM filters WHERE part = ?", (part,)).fetchall():
        if all(database.execute(query, (part, period, *word)).fetchone() for word in _words(key)):
            found = union(found, split_classes(classes))
    return found


def forget_some(database: Connection, now: float, most: int) -> None:
    """A filter lasts to the end of the month after its own."""
    over = (int(now // LONGEST_SECONDS) - 1,)
    if old := database.execute("SELECT part, period FROM filters WHERE period < ?", over).fetchone():
        some = "SELECT place FROM filter_words WHERE part = ?1 AND period = ?2 LIMIT ?3"
        words = f"DELETE FROM filter_words WHERE part = ?1 AND period = ?2 AND place IN ({some})"
        if database.execute(words, (*old, most)).rowcount < most:
            database.execute("DELETE FROM filters WHERE part = ? AND period = ?", old)


def _words(key: bytes) -> list[tuple[int, int]]:
    numbers = (int.from_bytes(key[at : at + 3]) for at in range(OWNER_BYTES, OWNER_BYTES + 15, 3))
    return [(number >> 5, 1 << (number & 31)) for number in numbers]
