"""The last resort on a disk so full that SQLite cannot delete: delete in a temporary copy, and move that back.

At every moment `records.db` is a whole database, or a link to one.
"""

import hashlib
import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from routed_extproc.records.errors import StoreUnavailable
from routed_extproc.records.room import free_bytes, sync
from routed_extproc.records.sqlite import REBUILT, Sqlite, companions, is_away

# Twice this size must fit in a pod's temporary folder. There, the reported free space is the node's, not the pod's.
_LARGEST = 100 * 2**20
_MEMORY_FOLDER = Path("/dev/shm")

_log = logging.getLogger(__name__)


def rebuild(database: Sqlite, trim: Callable[[Sqlite], object]) -> bool:
    """Replaces the database with a trimmed copy. Returns whether it shrank. Raises `StoreUnavailable` or `OSError`."""
    path = database.path
    if path.is_symlink() or not path.exists():
        return False
    size = sum(each.stat().st_size for each in (path, companions(path)[0]) if each.exists())
    parent = next((each for each in _temporary_folders() if free_bytes(each) > 3 * size), None)
    if size > _LARGEST or parent is None:
        return False
    with database.closed():
        scratch = Path(tempfile.mkdtemp(prefix=_scratch_prefix(path), dir=parent))
        try:
            # Exclusive mode needs no room for an index of the WAL, and keeps other programs out.
            with closing(sqlite3.connect(path, timeout=1)) as original:
                original.execute("PRAGMA locking_mode = EXCLUSIVE")
                rebuilt = _trimmed_copy(original, scratch, trim)
                if rebuilt.stat().st_size >= size:
                    return False
                _point_at(path, rebuilt)
            move_back(path)
        except sqlite3.Error as error:
            raise StoreUnavailable(str(error)) from None
        finally:
            if not is_away(path):
                shutil.rmtree(scratch, ignore_errors=True)
    _log.info("the records database was rebuilt to make room", extra={"bytes": path.stat().st_size})
    return True


def move_back(path: Path) -> None:
    """Moves the rebuilt copy into place if `path` is a link to it. This also completes an interrupted rebuild."""
    if not is_away(path):
        return
    rebuilt, old = path.readlink(), _old(path)
    for suffix in ("wal", "shm"):
        Path(f"{path}-{suffix}").unlink(missing_ok=True)
    if rebuilt.exists():
        # Overwrite the old file, so that no other writer can take its disk space meanwhile.
        old.touch(0o600)
        with rebuilt.open("rb") as source, old.open("r+b") as target:
            shutil.copyfileobj(source, target)
            target.truncate()
            os.fsync(target.fileno())
        old.replace(path)
        sync(path.parent)
        rebuilt.unlink()
        with suppress(OSError):
            rebuilt.parent.rmdir()
    else:
        _log.error("the records database was lost while it was rebuilt", extra={"remainsIn": str(old)})
        path.unlink()


def drop_scratch(path: Path) -> None:
    """Deletes the copies that a killed rebuild left. They hold records that retention would never reach."""
    if is_away(path):
        return
    for folder in _temporary_folders():
        for scratch in folder.glob(f"{_scratch_prefix(path)}*"):
            shutil.rmtree(scratch, ignore_errors=True)
    # A leftover hard link to the database would keep the old records once the database is replaced.
    with suppress(OSError):
        if _old(path).samefile(path):
            _old(path).unlink()


def _temporary_folders() -> list[Path]:
    return [each for each in (Path(tempfile.gettempdir()), _MEMORY_FOLDER) if each.is_dir()]


def _scratch_prefix(path: Path) -> str:
    return f"routed-{hashlib.sha256(os.fsencode(path.parent.resolve())).hexdigest()[:16]}-"


def _trimmed_copy(original: sqlite3.Connection, scratch: Path, trim: Callable[[Sqlite], object]) -> Path:
    draft, rebuilt = scratch / "draft.db", scratch / REBUILT
    with closing(sqlite3.connect(draft)) as copy:
        original.execute("PRAGMA schema_version")  # fails if it is in use, where a backup would wait for ever
        original.backup(copy)
    with closing(Sqlite(draft)) as database:
        trim(database)
    with closing(sqlite3.connect(draft)) as copy:
        copy.execute("PRAGMA auto_vacuum = INCREMENTAL")
        copy.execute("VACUUM INTO ?", [str(rebuilt)])  # needs SQLite 3.27
    draft.unlink()
    with closing(sqlite3.connect(rebuilt)) as copy:
        copy.execute("PRAGMA journal_mode = WAL")
    sync(rebuilt)
    return rebuilt


def _point_at(path: Path, rebuilt: Path) -> None:
    link = path.with_name(f"{path.name}.link")
    for left_over in (link, _old(path)):
        left_over.unlink(missing_ok=True)
    os.link(path, _old(path))
    link.symlink_to(rebuilt)
    link.replace(path)


def _old(path: Path) -> Path:
    return path.with_name(f"{path.name}.old")
