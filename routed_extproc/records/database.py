"""What SQLite and PostgreSQL have in common: transactions and migrations."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, QueuePool, Table, exc, inspect, text

from routed_extproc.records.errors import RecordsError, RowsRefusedError, StoreUnavailable
from routed_extproc.records.schema import REVISION

# How many seconds a server may take over one statement.
PATIENCE = 10.0
POOL: dict[str, Any] = {"poolclass": QueuePool, "pool_use_lifo": True, "hide_parameters": True}
# Older SQLite takes at most 999 values in one statement.
_VALUES_AT_ONCE = 900
# Alembic keeps the running migration in module globals.
_migrating = threading.Lock()

T = TypeVar("T")


def in_batches(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Each batch fits in the `IN` of one statement."""
    return (values[start : start + _VALUES_AT_ONCE] for start in range(0, len(values), _VALUES_AT_ONCE))


class Database:
    """Transactions raise `StoreUnavailable`, or `RowsRefusedError` for values that the tables reject."""

    shared: bool

    def __init__(self, engine: Engine, driver: Any) -> None:
        self._engine = engine
        self._driver = driver

    def reading(self, patience: float = PATIENCE) -> AbstractContextManager[Connection]:
        """A transaction that sees the database as of one moment, however long it lasts."""
        raise NotImplementedError

    def writing(self, patience: float = PATIENCE) -> AbstractContextManager[Connection]:
        raise NotImplementedError

    def setting_up(self, patience: float = PATIENCE) -> AbstractContextManager[Connection]:
        """A write transaction that runs in one router at a time, for migrations and enrolment."""
        return self.writing(patience)

    def opening(self) -> int:
        """A number that changes whenever the database may have been replaced."""
        return 0

    def batch_bytes(self, wanted: int) -> int:
        """How many bytes of records to add or delete in one transaction."""
        return wanted

    def insert_rows(self, connection: Connection, table: Table, rows: Sequence[tuple[object, ...]]) -> None:
        """Inserts in the driver's fastest way. Each row has all the table's columns, in order."""
        raise NotImplementedError

    def insert(self, table: Table) -> Any:
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        raise NotImplementedError

    def purge(self) -> None:
        """Clears what deleted rows have left in the database's files, as far as it can while routers use them."""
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

        with _migrating, self.setting_up(math.inf) as connection:
            _revision(connection)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", f"{__package__}:migrations")
            command.upgrade(config, REVISION)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError, self._driver.Error) as error:
            original = getattr(error, "orig", error)
            cause = str(original).partition("\n")[0]
            if self._is_about_values(original):
                raise RowsRefusedError(cause) from None
            raise StoreUnavailable(cause) from None

    def _is_about_values(self, error: object) -> bool:
        too_large = getattr(error, "sqlstate", None) == "54000"
        return too_large or isinstance(error, self._driver.DataError | self._driver.IntegrityError)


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
