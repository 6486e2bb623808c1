"""Segments that are loaded, kept a little longer in case the database loses its newest rows."""

import os
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from routed_extproc.records.room import is_short, make_folder
from routed_extproc.records.segments import begins_before

_SECONDS = 3600
_MOST_BYTES = 256 * 2**20
# An audit opens every kept segment at once.
_MOST_FILES = 400


def kept_folder(spool: Path, *, shared: bool) -> Path:
    """Each kind of database has its own, so that a move to PostgreSQL does not load the ends of the old chains."""
    return spool / "loaded" / ("postgres" if shared else "sqlite")


def keep(segment: Path, folder: Path) -> None:
    try:
        make_folder(folder)
        segment.replace(folder / segment.name)
    except OSError:
        _drop(segment)


def drop_old(spool: Path, first_seen: dict[Path, float]) -> dict[Path, float]:
    """Call it only while the database is known to hold them, with what it returned the last time.

    Ages are counted on the monotonic clock, so that a wrong wall clock cannot drop them all.
    """
    room, now, still_kept = _MOST_BYTES, time.monotonic(), {}
    for count, (path, status) in enumerate(reversed(_oldest_first(spool))):
        room -= status.st_size
        since = first_seen.get(path, now)
        if not ((room < 0 or count >= _MOST_FILES or now - since > _SECONDS) and _drop(path)):
            still_kept[path] = since
    return still_kept


def drop_expired(spool: Path, cutoff: datetime) -> None:
    for path, _ in _oldest_first(spool):
        if begins_before(path, cutoff):
            _drop(path)


def drop_for_room(spool: Path) -> bool:
    """Deletes kept segments while the disk is nearly full. Returns whether any was deleted."""
    dropped = False
    for path, _ in _oldest_first(spool) if is_short(spool) else ():
        dropped |= _drop(path)
        if not is_short(spool):
            break
    return dropped


def _drop(path: Path) -> bool:
    """Returns False instead of raising: a read-only spool must not hold up loading or retention."""
    with suppress(OSError):
        path.unlink()
        return True
    return False


def _oldest_first(spool: Path) -> list[tuple[Path, os.stat_result]]:
    """The kept segments, in the order in which they were moved to their folder."""
    found = []
    with suppress(OSError):
        for path in spool.glob("loaded/*/*.spool"):
            with suppress(FileNotFoundError):
                found.append((path, path.stat()))
    return sorted(found, key=lambda each: (each[1].st_ctime_ns, each[0]))
