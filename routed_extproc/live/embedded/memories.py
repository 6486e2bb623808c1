"""The table of memories: how a note updates one, and which are evicted when there is no room."""

from sqlite3 import Connection

from routed_extproc.live.embedded import overflow
from routed_extproc.live.store import (
    AHEAD_SECONDS,
    FAVOURED_SECONDS,
    LONGEST_SECONDS,
    OWNER_BYTES,
    Memory,
    Note,
    split_classes,
    union,
)

# A key's tenant, in SQL. A query uses the index on it only if both have the same expression.
OWNER_OF = f"substr({{}}, 1, {OWNER_BYTES})"
# Lasting classes stay until `forget_some` takes them, so that a clock which is briefly wrong hides none.
_CURRENT = """
    SELECT tier, classes, stamp, answered, moved, lasting, expires FROM memories
    WHERE key = ? AND (lasting OR expires > ?)
"""
_OLDEST = f"""
    SELECT key, classes FROM memories WHERE {OWNER_OF.format("key")} = ? AND lasting = ? ORDER BY gives_way LIMIT ?
"""
_BLANK = ("", "", 0, False, False, False, 0)


def get(database: Connection, key: bytes, now: float) -> Memory | None:
    if row := database.execute(_CURRENT, (key, now)).fetchone():
        tier, classes, stamp, answered, moved, _, _ = row
        return Memory(tier, split_classes(classes), stamp, bool(answered), bool(moved))
    spilled = overflow.classes_of(database, key)
    return Memory(classes=spilled) if spilled else None


def put(database: Connection, note: Note, now: float) -> None:
    row = database.execute(_CURRENT, (note.key, now)).fetchone()
    tier, known, stamp, answered, moved, lasting, expires = row or _BLANK
    classes = union(split_classes(known), note.classes)
    if row is None and note.lasting:
        classes = union(classes, overflow.classes_of(database, note.key))
    latest = (now + AHEAD_SECONDS) * 1000
    if note.tier and (note.stamp >= stamp or note.stamp <= latest < stamp):
        tier, stamp, answered, moved = note.tier, note.stamp, note.answered, moved or tier not in ("", note.tier)
    lasting = lasting or (note.lasting and bool(classes))
    if lasting:
        # Never use a time before the last steady one: a clock that is far behind would make the memory expire early.
        now = max(now, database.execute("SELECT steady_at FROM clock").fetchone()[0])
    expires = max(expires, int(now) + (LONGEST_SECONDS if lasting else note.seconds))
    write(database, note.key, Memory(tier, classes, stamp, answered, moved), lasting, expires, now)


def write(database: Connection, key: bytes, memory: Memory, lasting: bool, expires: int, used: float) -> None:
    gives_way = expires if lasting else min(expires, int(used) + FAVOURED_SECONDS)
    fields = (memory.tier, ",".join(memory.classes), memory.stamp, memory.answered, memory.moved)
    database.execute("REPLACE INTO memories VALUES (?,?,?,?,?,?,?,?,?)", (key, *fields, lasting, expires, gives_way))


def excess(database: Connection, room: int) -> int:
    return int(database.execute("SELECT total(taken) FROM room").fetchone()[0]) - room


def evict(database: Connection, count: int, now: float) -> int:
    """Evicts from the tenant that holds most, so a flood costs only its sender. Returns how many were evicted."""
    largest = database.execute("SELECT owner, lasting, taken FROM room ORDER BY taken DESC LIMIT 2").fetchall()
    (owner, lasting, taken), runner_up = largest[0], largest[1][2] if largest[1:] else 0
    # Stop near the size of the next largest tenant, which the next call then evicts from.
    count = min(count, max(taken - runner_up, taken // 8, 1))
    for key, classes in database.execute(_OLDEST, (owner, lasting, count)).fetchall():
        if lasting:
            overflow.spill(database, key, split_classes(classes), now)
        database.execute("DELETE FROM memories WHERE key = ?", (key,))
    return count


def forget_some(database: Connection, after: bytes, now: float, most: int) -> bytes:
    """Deletes the expired among the next `most` keys, and returns the key to resume from. `now` must be steady."""
    rows = database.execute("SELECT key, expires FROM memories WHERE key > ? ORDER BY key LIMIT ?", (after, most))
    looked_at = rows.fetchall()
    database.executemany("DELETE FROM memories WHERE key = ?", [(key,) for key, expires in looked_at if expires <= now])
    database.execute("UPDATE clock SET steady_at = ?1 WHERE abs(steady_at - ?1) > 3600", (int(now),))
    overflow.forget_some(database, now, most)
    return bytes(looked_at[-1][0]) if len(looked_at) == most else b""
