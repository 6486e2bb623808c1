"""Every record, stored or still spooled, as of one moment. Reading it changes nothing and takes constant memory."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from itertools import takewhile
from typing import Any, BinaryIO

from sqlalchemy import Connection, Row, Select, select

from decision.snapshot import Snapshot
from routed_extproc.records import schema
from routed_extproc.records.chain import Erasure, Writer
from routed_extproc.records.database import Database
from routed_extproc.records.errors import RecordsError, StoreUnavailable
from routed_extproc.records.ids import id_range
from routed_extproc.records.kept import kept_folder
from routed_extproc.records.refacet import refacet
from routed_extproc.records.schema import decisions
from routed_extproc.records.segments import (
    Entry,
    RecordEntry,
    Segment,
    SnapshotEntry,
    list_segments,
    parse_line,
    restore_snapshot,
)
from routed_extproc.records.state import StateDir

_ROWS_AT_ONCE = 1000
# Holds the outcomes of a million records.
_COUNTING_KIB = 2**17


class Archive:
    def __init__(self, connection: Connection, segments: list[tuple[Segment, BinaryIO]]) -> None:
        self.connection = connection
        self._segments = segments
        self._spooled_snapshots: dict[str, str] = {}
        self.snapshot = lru_cache(maxsize=64)(self._snapshot)

    def stream(self, query: Select[Any]) -> Iterator[Row[Any]]:
        with self.connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)) as rows:
            yield from rows

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Lends memory to queries that join or group a month of rows."""
        run = self.connection.exec_driver_sql
        if self.connection.dialect.name != "sqlite":
            run(f"SET LOCAL work_mem = {_COUNTING_KIB // 2}; SET LOCAL jit = off")
            yield
            return
        usual = run("PRAGMA cache_size").scalar_one()
        run(f"PRAGMA cache_size = -{_COUNTING_KIB}")
        try:
            yield
        finally:
            run(f"PRAGMA cache_size = {usual}")

    def bodies(self, since: datetime | None = None, until: datetime | None = None) -> Iterator[tuple[str, str | bytes]]:
        """Yields each record's id and JSON: the stored records oldest first, then the spooled ones."""
        low, high = id_range(since, until)
        query = select(decisions.c.id, decisions.c.body).where(decisions.c.id >= low, decisions.c.id < high)
        yield from ((row.id, row.body) for row in self.stream(query.order_by(decisions.c.id)))
        for _, entry in self.spooled():
            if isinstance(entry, RecordEntry) and low <= entry.record.id < high:
                yield entry.record.id, entry.link.body

    def spooled(self) -> Iterator[tuple[Writer, RecordEntry | Erasure]]:
        """The records and the marks of erased ones that are not loaded yet, writer by writer."""
        for (writer, _, _), file in self._segments:
            head = self.connection.scalar(select(schema.writers.c.head).where(schema.writers.c.id == writer.id)) or 0
            file.seek(0)
            for entry in self._entries(file):
                if isinstance(entry, RecordEntry | Erasure):
                    link = entry.link if isinstance(entry, RecordEntry) else entry
                    if not isinstance(head, int) or link.sequence > head:
                        yield writer, entry

    def unloaded(self) -> Iterator[Entry]:
        """Every entry past where the database says that loading stands. Unlike `spooled`, it reads nothing else."""
        loaded = {row.writer: (row.segment, row.size) for row in self.connection.execute(select(schema.progress))}
        for segment, file in self._segments:
            number, size = loaded.get(segment.writer.id, (0, 0))
            if segment.number >= number:
                file.seek(size if segment.number == number else 0)
                yield from self._entries(file)

    def _entries(self, file: BinaryIO) -> Iterator[Entry]:
        for line in takewhile(lambda line: line.endswith(b"\n"), file):
            try:
                entry = parse_line(line)
            except ValueError:
                continue  # it leaves a gap in its chain
            if isinstance(entry, SnapshotEntry):
                self._spooled_snapshots[entry.hash] = entry.canonical
            yield entry

    def _snapshot(self, name: str) -> Snapshot | None:
        """Returns the snapshot with this hash, or None if it is missing or was changed."""
        stored = self.connection.scalar(select(schema.snapshots.c.canonical).where(schema.snapshots.c.hash == name))
        if stored is not None:
            return restore_snapshot(name, str(stored))
        return restore_snapshot(name, self._spooled_snapshots.get(name, ""))


@contextmanager
def open_archive(state: StateDir, database_url: str | None) -> Iterator[Archive]:
    """Raises `RecordsError`. An older schema is upgraded first."""
    with open_records(state, database_url) as database, ExitStack() as held:
        # Open the segments before reading the database: a segment that is gone by now has been loaded.
        segments: list[tuple[Segment, BinaryIO]] = []
        kept = kept_folder(state.spool, shared=database.shared)
        for segment in list_segments(state.spool, kept):
            with suppress(FileNotFoundError):
                segments.append((segment, held.enter_context(segment.path.open("rb"))))
        yield Archive(held.enter_context(database.reading(math.inf)), segments)


@contextmanager
def open_records(state: StateDir, database_url: str | None) -> Iterator[Database]:
    """The database, for a command: it must exist, and its failures become `RecordsError`."""
    nothing = RecordsError(
        f"there are no records in {'that database' if database_url else state.path}. "
        "Pass the --state-dir or --database-url that `routed serve` was given."
    )
    try:
        with ExitStack() as held:
            if not (database_url or state.sqlite.exists()):
                raise nothing
            database = state.open_database(database_url)
            held.callback(database.close)
            if database.revision() is None:
                raise nothing
            database.migrate()
            refacet(database)
            yield database
    except StoreUnavailable as error:
        raise RecordsError(f"cannot use the records database: {error.cause}") from None
    except OSError as error:
        raise RecordsError(f"cannot use {error.filename or state.path}: {error.strerror}") from None
