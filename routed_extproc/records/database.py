"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, QueuePool, Table, create_engine, exc, inspect, text

from routed_extproc.records.errors import RecordsError, RowsRefusedError, StoreUnavailable
from routed_extproc.records.schema import REVISION

_LOCK_SECONDS = 15
_POOL: dict[str, Any] = {
    "poolclass": QueuePool,
    "pool_timeout": _LOCK_SECONDS,
    "pool_use_lifo": True,
    "hide_parameters": True,
}
# A server that vanishes must become an error, not a wait.
_POSTGRES_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 15, "tcp_user_timeout": 30_000}
_SQLITE_SETTINGS = """
    PRAGMA synchronous = FULL;  -- a segment is deleted once it is committed, so a commit must outlive a power cut
    PRAGMA cache_size = -16000;  -- holds a batch
    PRAGMA wal_autocheckpoint = 2000;
    PRAGMA journal_size_limit = 67108864;
"""
_SETUP_LOCK = int.from_bytes(b"routed")
# Alembic keeps the running migration in module globals.
_migrating = threading.Lock()


class Database:
    """Its transactions raise `StoreUnavailable`, or `RowsRefusedError` for values that the tables do not take."""

    shared: bool
    _begin_reading: str
    _begin_writing: str

    def __init__(self, engine: Engine, driver: Any) -> None:
        self._engine = engine
        self._driver = driver

    def reading(self) -> AbstractContextManager[Connection]:
        """Sees one moment, however long it lasts."""
        return self._transaction(self._begin_reading)

    def writing(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._begin_writing)

    @contextmanager
    def setting_up(self) -> Iterator[Connection]:
        """A write that no other router's set-up overlaps."""
        with self.writing() as connection:
            if self.shared:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})")
            yield connection

    def insert_rows(self, connection: Connection, table: Table, rows: Sequence[tuple[object, ...]]) -> None:
        """The driver's fastest way. Rows have the table's columns, in order."""
        raise NotImplementedError

    def insert(self, table: Table) -> Any:
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        raise NotImplementedError

    def revision(self) -> str | None:
        with self.reading() as connection:
            return _revision(connection)

    def migrate(self) -> None:
        """Writes nothing if the schema is current. Raises `RecordsError` if it is newer."""
        if self.revision() == REVISION:
            return
        from alembic import command
        from alembic.config import Config

        with _migrating, self.setting_up() as connection:
            _revision(connection)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", f"{__package__}:migrations")
            command.upgrade(config, REVISION)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, self._driver.Error) as error:
            original = getattr(error, "orig", error)
            cause = str(original).partition("\n")[0]
            if self._is_about_values(original):
                raise RowsRefusedError(cause) from None
            raise StoreUnavailable(cause) from None

    def _is_about_values(self, error: object) -> bool:
        too_large = getattr(error, "sqlstate", None) == "54000"
        return too_large or isinstance(error, self._driver.DataError | self._driver.IntegrityError)


class Sqlite(Database):
    shared = False
    _begin_reading = "BEGIN"
    _begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__(create_engine("sqlite://", creator=self._connect, **_POOL), sqlite3)

    def insert_rows(self, connection: Connection, table: Table, rows: Sequence[tuple[object, ...]]) -> None:
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({','.join('?' * len(table.c))})", list(rows))

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            _create_sqlite_file(self._path)
        connection = sqlite3.connect(self._path, _LOCK_SECONDS, isolation_level=None, check_same_thread=False)
        connection.executescript(_SQLITE_SETTINGS)
        connection.text_factory = lambda stored: stored.decode(errors="replace")  # damage is for the audit to report
        return connection


class Postgres(Database):
    shared = True
    _begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
    # A router that freezes must not keep the others waiting for its locks.
    _begin_writing = (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'"
    )

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError:
            raise RecordsError(
                "--database-url needs psycopg: in the project's clone, pip install '.[postgres]'"
            ) from None
        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # its text quotes the URL
            raise RecordsError("the database URL is malformed. Write postgresql://USER@HOST:PORT/NAME.") from None
        arguments = {"application_name": "routed", **_POSTGRES_DEFAULTS, **given, "client_encoding": "utf8"}
        engine = create_engine("postgresql+psycopg://", connect_args=arguments, pool_pre_ping=True, **_POOL)
        super().__init__(engine, psycopg)

    def insert_rows(self, connection: Connection, table: Table, rows: Sequence[tuple[object, ...]]) -> None:
        cursor: Any = connection.connection.cursor()
        with cursor, cursor.copy(f"COPY {table.name} ({','.join(table.c.keys())}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)


def _create_sqlite_file(path: Path) -> None:
    """Private, and in WAL mode from the start: switching to it fails if another process has the file open."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        with closing(sqlite3.connect(draft.name)) as connection:
            connection.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
        with suppress(FileExistsError):
            os.link(draft.name, path)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found and not (found.isdecimal() and len(found) == len(REVISION)):
        raise RecordsError("the database holds another application's tables. Give routed a database of its own.")
    if found and found > REVISION:
        raise RecordsError(
            f"the records database has schema {found}, and this version of routed knows only up to {REVISION}. "
            "Upgrade routed-extproc."
        )
    return found
