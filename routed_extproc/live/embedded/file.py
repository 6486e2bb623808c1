"""The SQLite file behind the embedded store, which every process of a router opens.

A process goes on using a file that was moved or deleted, while one that starts later would get an empty one. So each
checks that its file is still in place. The first to find it gone puts a copy there, and the others open that.
"""

import fcntl
import logging
import os
import secrets
import sqlite3
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from routed_extproc.live.embedded import format_1
from routed_extproc.live.embedded.memories import OWNER_OF
from routed_extproc.live.store import StoreError

# Covers the tables, and how keys are derived.
FORMAT_VERSION = 2

_APPLICATION_ID = int.from_bytes(b"rtdl")
_LONGEST_LOG_BYTES = 4 * 2**20
_CHECKPOINT_WAIT_SECONDS = 0.1
_SCHEMA = f"""
    PRAGMA page_size = 1024;  -- a request changes a few bytes in each of several pages
    PRAGMA journal_mode = WAL;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE version (lineage TEXT NOT NULL, copies INTEGER NOT NULL);
    CREATE TABLE clock (steady_at INTEGER NOT NULL);
    INSERT INTO clock VALUES (0);
    CREATE TABLE conditions (value BLOB NOT NULL);
    INSERT INTO conditions VALUES (x'');
    CREATE TABLE slots (tier TEXT, token INTEGER, expires REAL NOT NULL, PRIMARY KEY (tier, token)) WITHOUT ROWID;
    CREATE TABLE memories (
        key BLOB PRIMARY KEY, tier TEXT, classes TEXT, stamp INTEGER, answered INTEGER, moved INTEGER, lasting INTEGER,
        expires INTEGER, gives_way INTEGER
    ) WITHOUT ROWID;
    CREATE INDEX queue ON memories ({OWNER_OF.format("key")}, lasting, gives_way);
    CREATE TABLE room (owner BLOB, lasting INTEGER, taken INTEGER, PRIMARY KEY (owner, lasting)) WITHOUT ROWID;
    CREATE TRIGGER added AFTER INSERT ON memories BEGIN
        INSERT INTO room VALUES ({OWNER_OF.format("new.key")}, new.lasting, 1)
        ON CONFLICT (owner, lasting) DO UPDATE SET taken = taken + 1;
    END;
    CREATE TRIGGER removed AFTER DELETE ON memories BEGIN
        UPDATE room SET taken = taken - 1 WHERE owner = {OWNER_OF.format("old.key")} AND lasting = old.lasting;
        DELETE FROM room WHERE owner = {OWNER_OF.format("old.key")} AND lasting = old.lasting AND taken = 0;
    END;
    CREATE TABLE filters (part INTEGER, period INTEGER, classes TEXT, PRIMARY KEY (part, period)) WITHOUT ROWID;
    CREATE TABLE filter_words (
        part INTEGER, period INTEGER, place INTEGER, bits INTEGER, PRIMARY KEY (part, period, place)
    ) WITHOUT ROWID;
    CREATE TABLE owed (key BLOB, classes TEXT, UNIQUE (key, classes));
    CREATE TABLE totals (
        period TEXT, name TEXT, settled INTEGER, reserved INTEGER, PRIMARY KEY (period, name)
    ) WITHOUT ROWID;
    CREATE TABLE reservations (day TEXT, token INTEGER, PRIMARY KEY (day, token)) WITHOUT ROWID;
    CREATE TABLE owed_debits (token INTEGER PRIMARY KEY, debit BLOB);
"""
_SETTINGS = """
    PRAGMA synchronous = NORMAL;  -- a commit does not wait for the disk, and a power cut does not damage the file
    PRAGMA wal_autocheckpoint = 0;  -- a checkpoint does wait, so it is made in a thread
    PRAGMA recursive_triggers = ON;  -- so that REPLACE counts the row that it removes
"""

_log = logging.getLogger(__name__)


class UnknownFileError(StoreError):
    """Not a file that this version can read. It is left alone."""


class _Open(NamedTuple):
    database: sqlite3.Connection
    # Used in the background thread only.
    for_checkpoints: sqlite3.Connection
    inodes: tuple[int, ...]
    lineage: str
    copies: int


class MemoryFile:
    """Stands in for a `LiveFile` where live state must end with its process."""

    def __init__(self) -> None:
        self._database = sqlite3.connect(":memory:", isolation_level=None)
        self._database.executescript(_SCHEMA + _SETTINGS)

    def connection(self) -> sqlite3.Connection:
        return self._database

    def checkpoint(self) -> None:
        """It has no log."""

    def close(self) -> None:
        self._database.close()


class LiveFile:
    """Its methods raise `OSError` and `sqlite3.Error`. None of them waits for a lock."""

    def __init__(self, folder: Path, may_create: bool) -> None:
        self._folder = folder
        self._path = folder / "live.db"
        self._names = [f"{self._path}{suffix}" for suffix in ("", "-wal", "-shm")]
        self._may_create = may_create
        self._open: _Open | None = None
        self._background = ThreadPoolExecutor(1, "checkpoint")

    def connection(self) -> sqlite3.Connection:
        """Also raises `UnknownFileError`."""
        if self._open is None:
            if self._may_create and (format_1.is_in(self._folder) or not os.path.lexists(self._path)):
                self._create()
            if format_1.is_in(self._folder):
                raise FileNotFoundError(0, "the earlier release's file has not been imported yet")
            if not self._may_create:
                self._inodes()  # a live file has a WAL, so this raises for a stale one
            self._open = self._connect()
        return self._open.database

    def is_in_place(self) -> bool:
        try:
            return self._open is None or self._open.inodes == self._inodes()
        except (FileNotFoundError, NotADirectoryError):
            return False

    def put_back(self) -> None:
        """Puts a copy of our open file in the folder, unless another process has done so, and switches to it."""
        assert self._open is not None
        with self._alone():
            successor = self._successor(self._open)
            if successor is None:
                with self._draft() as draft:
                    self._open.database.backup(draft)
                    draft.execute("UPDATE version SET copies = copies + 1")
                _log.error("live state was moved or deleted, and has been put back", extra={"path": str(self._path)})
                successor = self._connect()
        self._disconnect()
        self._open = successor

    def checkpoint(self) -> Future[None] | None:
        """Empties the write-ahead log in the background, if it has grown long."""
        if self._open is None or Path(self._names[1]).stat().st_size < _LONGEST_LOG_BYTES:
            return None
        database = self._open.for_checkpoints

        def work() -> None:
            # PASSIVE does most of the work without blocking writers. TRUNCATE blocks them, but can finish.
            database.executescript("PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)")

        return self._background.submit(work)

    def close(self) -> None:
        self._disconnect()
        self._background.shutdown()

    def _inodes(self) -> tuple[int, ...]:
        return tuple([os.stat(name).st_ino for name in self._names])  # noqa: PTH116 - every request comes here

    def _disconnect(self) -> None:
        if self._open:
            self._open.database.close()
            self._background.submit(self._open.for_checkpoints.close)
            self._open = None

    def _connect(self) -> _Open:
        # Read the inode before opening, so that a file which is replaced in between counts as gone.
        inode, address = self._path.stat().st_ino, f"{self._path.absolute().as_uri()}?mode=rw"
        database = sqlite3.connect(address, timeout=0, isolation_level=None, uri=True)
        try:
            self._check_format(database)
            database.executescript(_SETTINGS)
            version = database.execute("SELECT lineage, copies FROM version").fetchone()
            second = sqlite3.connect(address, timeout=_CHECKPOINT_WAIT_SECONDS, check_same_thread=False, uri=True)
            second.execute("PRAGMA user_version").fetchone()  # opens the log while it has this name
            return _Open(database, second, (inode, *self._inodes()[1:]), *version)
        except BaseException:
            database.close()
            raise

    def _check_format(self, database: sqlite3.Connection) -> None:
        try:
            kind, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            kind, version = None, None
        if kind != _APPLICATION_ID:
            problem = "is not a file of live state. Restore it"
        elif version != FORMAT_VERSION:
            problem = f"has format {version}, and this release reads {FORMAT_VERSION}. Run the release that wrote it"
        else:
            return
        raise self._unknown(self._path, problem)

    def _unknown(self, path: Path, problem: str) -> UnknownFileError:
        way_out = f"move {self._folder} away, which forgets the data classes of conversations and what was spent"
        return UnknownFileError(f"{path} {problem}, or {way_out}.")

    def _successor(self, ours: _Open) -> _Open | None:
        """The copy that another process has put back. Any other file there is set aside."""
        if not self._path.exists() or self._path.stat().st_ino == ours.inodes[0]:
            return None
        with suppress(UnknownFileError):
            found = self._connect()
            if found.lineage == ours.lineage and found.copies > ours.copies:
                return found
            found.for_checkpoints.close()
            found.database.close()
        self._path.replace(self._folder / "replaced.db")
        return None

    def _create(self) -> None:
        with self._alone():
            if problem := format_1.problem(self._folder):
                raise self._unknown(self._folder / format_1.NAME, problem)
            if not os.path.lexists(self._path):
                with self._draft() as draft:
                    draft.executescript(_SCHEMA)
                    draft.execute("INSERT INTO version VALUES (?, 0)", (secrets.token_hex(8),))
            if format_1.is_in(self._folder):
                with closing(sqlite3.connect(self._path, timeout=0)) as database:
                    self._check_format(database)
                    database.execute("PRAGMA recursive_triggers = ON")
                    with database:
                        format_1.copy(self._folder, database)
                # Only now that the copy is on the disk. A crash before this line has it imported again.
                format_1.remove(self._folder)
                _log.info("live state imported", extra={"path": str(self._path)})

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Raises `BlockingIOError` while another process is making the file."""
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
            os.fsync(folder)
        finally:
            os.close(folder)

    @contextmanager
    def _draft(self) -> Iterator[sqlite3.Connection]:
        """Yields a draft database, which replaces the live file only once it is complete."""
        draft = self._folder / "draft.db"
        for leftover in self._folder.glob("draft.db*"):
            leftover.unlink()
        draft.touch(0o600)
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as database:
                yield database
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # closing would not report a full disk
            # SQLite would take another file's log for this one's.
            for name in self._names[1:]:
                Path(name).unlink(missing_ok=True)
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)
