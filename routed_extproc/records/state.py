"""The state directory, and where records go from there."""

import os
import re
import stat
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import msgspec

from classifiers.interface import how_to_install
from routed_extproc.records.errors import RecordsError

if TYPE_CHECKING:
    from routed_extproc.records.database import Database

DEFAULT_MAX_SPOOL_BYTES = 2**30

_POSTGRES_URL = re.compile(r"postgres(?:ql)?(?:\+psycopg)?://((?:[^@/]*@)?[^@]*)")


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "routed"


class StateDir(msgspec.Struct, frozen=True):
    path: Path

    @property
    def spool(self) -> Path:
        return self.path / "spool"

    @property
    def rejected(self) -> Path:
        """Spooled lines that could not be loaded."""
        return self.path / "rejected"

    @property
    def live(self) -> Path:
        return self.path / "live"

    @property
    def key(self) -> Path:
        return self.path / "record.key"

    @property
    def sqlite(self) -> Path:
        return self.path / "records.db"

    @property
    def reserve(self) -> Path:
        return self.path / "reserve"

    def create(self) -> None:
        """An existing folder keeps its mode, since it may be a volume. What we put in it is private."""
        try:
            self.path.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
            self.spool.mkdir(stat.S_IRWXU, exist_ok=True)
            tempfile.TemporaryFile(dir=self.spool).close()
        except OSError as error:
            raise RecordsError(
                f"cannot keep records in {self.path}: {error.strerror}. Pass a writable folder as --state-dir."
            ) from None

    def open_database(self, url: str | None) -> "Database":
        """Does not connect yet. Raises `RecordsError`."""
        if not url:
            from routed_extproc.records.sqlite import Sqlite

            return Sqlite(self.sqlite)
        url = _libpq_url(url)
        try:
            from routed_extproc.records.postgres import Postgres
        except ImportError:
            raise RecordsError(f"--database-url needs psycopg: {how_to_install('postgres')}") from None
        return Postgres(url)


def holds_password(url: str) -> bool:
    rest = url.partition("://")[2] or url
    return ":" in rest.rpartition("@")[0] or "password=" in unquote(url).lower()


def _libpq_url(url: str) -> str:
    # With a stray @ or /, part of the password would be taken for the host, and be logged as that.
    if not (match := _POSTGRES_URL.fullmatch(url.strip())):
        raise RecordsError(
            "the database URL must be postgresql://USER@HOST:PORT/NAME, with any @ or / in its parts percent-encoded. "
            "Without one, records go to SQLite in the state directory."
        )
    return f"postgresql://{match[1]}"
