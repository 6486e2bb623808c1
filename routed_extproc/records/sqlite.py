"""The database in the state directory. Its files may be deleted, moved or replaced at any time."""

import fcntl
import logging
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, create_engine
from sqlalchemy.dialects.sqlite import insert

from routed_extproc.records.database import PATIENCE, POOL, Database
from routed_extproc.records.errors import StoreUnavailable
from routed_extproc.records.room import free_bytes, make_folder

# The name of the copy that `rebuild.py` makes. The database is a link to that copy until it is moved back.
REBUILT = "rebuilt-records.db"

_LOCK_SECONDS = 15
_PAGES_AT_ONCE = 16
_SMALLEST_BATCH = 2**15
_SETTINGS = """
    PRAGMA synchronous = FULL;  -- a segment goes once it is committed, so a commit must outlive a power cut
    PRAGMA cache_size = -16000;  -- holds a batch
    PRAGMA journal_size_limit = 67108864;
    PRAGMA schema_version;  -- opens the WAL
"""
_REPLACED = "the records database was deleted or replaced"

_log = logging.getLogger(__name__)


class Sqlite(Database):
    """Each transaction first checks that the files are still those that are open, and opens them again if not."""

    shared = False

    def __init__(self, path: Path) -> None:
        super().__init__(create_engine("sqlite://", creator=self._connect, pool_timeout=_LOCK_SECONDS, **POOL), sqlite3)
        self.path = path
        self._one_writer = threading.Lock()
        self._idle = threading.Condition()
        self._users = 0
        self._openings = 0
        # The inodes of the open files, and the main file's size and time after our last write (None while we write).
        self._inodes: list[int | None] | None = None
        self._stamp: tuple[int, int] | None = None

    @contextmanager
    def reading(self, patience: float = PATIENCE) -> Iterator[Connection]:
        with self._using(), self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self, patience: float = PATIENCE) -> Iterator[Connection]:
        with self._changing(), self._transaction("BEGIN IMMEDIATE") as connection:
            # While the WAL is empty, no other program has anything to write to the main file.
            before, alone = _stamp(self.path), not (_stamp(companions(self.path)[0]) or [0])[0]
            yield connection
            if alone and _stamp(self.path) != before:
                raise StoreUnavailable(_REPLACED)

    def opening(self) -> int:
        with self._using():
            return self._openings

    def insert_rows(self, connection: Connection, table: Table, rows: Sequence[tuple[object, ...]]) -> None:
        names, places = ",".join(table.c.keys()), ",".join("?" * len(table.c))
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({places})", list(rows))

    def insert(self, table: Table) -> Any:
        return insert(table)

    def batch_bytes(self, wanted: int) -> int:
        """A batch is written twice, with its indexes, so on a disk that is nearly full it has to be small."""
        return min(wanted, max(_SMALLEST_BATCH, free_bytes(self.path.parent) // 8))

    def unused_pages(self) -> int:
        with self.reading() as connection:
            return int(connection.exec_driver_sql("PRAGMA freelist_count").scalar_one())

    def shrink(self) -> bool:
        """Gives some unused pages back to the disk. Returns False if there are none, or there is no room to do so."""
        with self._changing(), self._driver_connection() as connection:
            unused, pages, size, can_shrink = (
                connection.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("freelist_count", "page_count", "page_size", "auto_vacuum")
            )
            if unused and can_shrink:
                connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
                return True
            # A file of 0.1.0 has to be written anew once, which takes two copies of what it holds.
            if unused and free_bytes(self.path.parent) > 2.2 * (pages - unused) * size:
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
                return True
            return False

    def purge(self) -> None:
        # Not `secure_delete`: a page can hold old copies of rows that were moved to another.
        with self._changing(), self._driver_connection() as connection:
            connection.execute("VACUUM")
            deadline = time.monotonic() + _LOCK_SECONDS
            # It gives up at once if a router is emptying the WAL too.
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StoreUnavailable("another program is still reading it")
                time.sleep(0.05)

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Closes the files, and keeps every other thread out until the block ends."""
        with self._idle:
            self._close_when_idle()
            yield

    def close(self) -> None:
        with suppress(StoreUnavailable), self._idle:
            self._close_when_idle()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._idle:
            written_by_another = self._stamp not in (None, _stamp(self.path))
            if self._inodes and (written_by_another or self._inodes != self._inodes_now()):
                self._close_when_idle()
            self._users += 1
        try:
            yield
        finally:
            with self._idle:
                self._users -= 1
                self._idle.notify_all()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Wraps a write, and empties the WAL after it. A WAL that was left over could corrupt a replaced database."""
        if not self._one_writer.acquire(timeout=_LOCK_SECONDS):
            raise StoreUnavailable("database is locked")
        try:
            with self._using():
                with self._idle:
                    before, self._stamp = self._stamp, None
                replaced = False
                try:
                    yield
                except BaseException:
                    replaced = before != _stamp(self.path)
                    raise
                finally:
                    if not replaced:
                        self._empty_wal()  # a write that failed has taken room too
                    self._stamp = before if replaced else _stamp(self.path)
        finally:
            self._one_writer.release()

    def _empty_wal(self) -> None:
        """If a reader or a full disk prevents this, the next write tries again."""
        with suppress(StoreUnavailable), self._driver_connection() as connection:
            connection.execute("PRAGMA busy_timeout = 0")
            try:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                connection.execute(f"PRAGMA busy_timeout = {_LOCK_SECONDS * 1000}")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._translating_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def _driver_connection(self) -> Iterator[Any]:
        with self._translating_errors(), self._engine.connect() as connection:
            yield connection.connection.driver_connection

    def _close_when_idle(self) -> None:
        opening = self._openings
        if not self._idle.wait_for(lambda: not self._users or self._openings != opening, _LOCK_SECONDS):
            raise StoreUnavailable("database is locked")
        if self._users:
            return  # another thread has opened it again
        if self._inodes and self._inodes != (found := self._inodes_now()):
            _log.error(_REPLACED, extra={"path": str(self.path)})
            if found[0] != self._inodes[0]:
                # What is left of the old database would be read as part of the new one.
                for path, ours in zip(companions(self.path), self._inodes[1:], strict=True):
                    if _inode(path) == ours:
                        path.unlink(missing_ok=True)
        self._engine.dispose()
        self._inodes = self._stamp = None
        self._openings += 1
        self._idle.notify_all()

    def _inodes_now(self) -> list[int | None]:
        return [_inode(path) for path in (self.path, *companions(self.path))]

    def _connect(self) -> sqlite3.Connection:
        with self._idle:
            if self._inodes not in (None, self._inodes_now()):
                raise sqlite3.OperationalError(_REPLACED)
            if is_away(self.path):
                raise sqlite3.OperationalError(f"it is yet to be moved back from {self.path.readlink()}")
            try:
                if not self.path.exists():
                    _create(self.path)
            except OSError as error:
                raise sqlite3.OperationalError(error.strerror) from None
            connection = sqlite3.connect(
                self.path, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                connection.executescript(_SETTINGS)
            except sqlite3.Error:
                connection.close()
                raise
            connection.text_factory = lambda stored: stored.decode(errors="replace")  # the audit reports damage
            if self._inodes is None:
                self._inodes, self._stamp = self._inodes_now(), _stamp(self.path)
            return connection


def companions(path: Path) -> list[Path]:
    """The WAL and its index."""
    return [Path(f"{os.path.realpath(path)}-{suffix}") for suffix in ("wal", "shm")]


def is_away(path: Path) -> bool:
    return path.is_symlink() and path.readlink().name == REBUILT


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _create(path: Path) -> None:
    """Creates a private file, already in WAL mode: switching later fails if another process has the file open."""
    make_folder(path.parent)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if path.exists():
            return
        for left_over in companions(path):
            left_over.unlink(missing_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            with closing(sqlite3.connect(draft.name)) as connection:
                connection.executescript(
                    "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"
                )
            os.link(draft.name, path)
    finally:
        os.close(folder)
