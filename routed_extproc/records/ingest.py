"""Puts one writer's entries in the database, each exactly once however often it is offered."""

import logging
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from decision.snapshot import Snapshot
from routed_extproc.records import schema
from routed_extproc.records.chain import ORIGIN, Erasure, Link, Writer, chain_end
from routed_extproc.records.database import Database
from routed_extproc.records.delivery import add_unanswered, drop_answered, is_let_through
from routed_extproc.records.errors import RecordsError
from routed_extproc.records.facets import Facet, add_facets, facet_of, indexed_values
from routed_extproc.records.keys import KEY_VARIABLE, Keyring
from routed_extproc.records.lookup import stored_snapshot
from routed_extproc.records.marks import erased_among, marks_of, put_marks
from routed_extproc.records.progress import Position, read_positions, save_position
from routed_extproc.records.schema import decisions, key_ids, writers
from routed_extproc.records.segments import Entry, OutcomesEntry, SnapshotEntry, restore_snapshot
from routed_extproc.records.spending import add_outcomes
from routed_extproc.records.sums import Event, add_events, usage_of

_log = logging.getLogger(__name__)


class OutOfStepError(Exception):
    """The stored position is not the expected one: another loader went ahead, or the database has lost rows."""


def enrol(database: Database, keys: Keyring) -> None:
    """Registers the signing key. Refuses a router that shares no key with the others, as it could not verify them."""
    # Only a new key waits for the write lock, which an erasure can hold for minutes.
    with database.reading() as connection:
        if keys.signing.id in set(connection.scalars(select(key_ids.c.id))):
            return
    with database.setting_up() as connection:
        known = set(connection.scalars(select(key_ids.c.id)))
        if known and known.isdisjoint(keys.by_id):
            raise RecordsError(
                f"this router's record key ({keys.signing.id}) is not the one that the database's records are signed "
                f"with ({', '.join(sorted(known))}). Give every router the same key, by {KEY_VARIABLE} or "
                "--record-key-file. A key that a router generated is the file record.key in its state directory."
            )
        if keys.signing.id not in known:
            connection.execute(key_ids.insert().values(id=keys.signing.id))


class _Loadable(NamedTuple):
    """The parts of a record that loading needs. They take less to hold than whole records do."""

    link: Link
    indexed: tuple[object, ...]
    facet: Facet
    usage: Event | None

    @property
    def id(self) -> str:
        return str(self.indexed[0])


def ingest(
    database: Database, keys: Keyring, writer: Writer, entries: Iterable[Entry], since: Position, until: Position
) -> None:
    """Stores the entries and moves the writer's position, in one transaction. Raises `OutOfStepError`."""
    records, answers = [], []
    snapshots: dict[str, str] = {}

    @cache
    def snapshot(name: str) -> Snapshot | None:
        """A segment holds a snapshot before the first record that it decided, so it is in this batch or stored."""
        if name in snapshots:
            return restore_snapshot(name, snapshots[name])
        with database.reading() as connection:
            return stored_snapshot(connection, name)

    marks: list[Erasure] = []
    for entry in entries:
        if isinstance(entry, SnapshotEntry):
            snapshots[entry.hash] = entry.canonical
        elif isinstance(entry, OutcomesEntry):
            answers += entry.answers
        elif isinstance(entry, Erasure):
            marks.append(entry)
        else:
            link, record = entry
            facet = facet_of(record, snapshot(record.decision.snapshot_hash))
            records.append(_Loadable(link, indexed_values(record, facet), facet, usage_of(record, facet)))
    with database.writing() as connection:
        head = _lock_head(database, connection, keys, writer)
        if read_positions(connection, keys, [writer])[writer] != since:
            raise OutOfStepError
        if snapshots:
            rows = [{"hash": name, "canonical": canonical} for name, canonical in sorted(snapshots.items())]
            connection.execute(database.insert(schema.snapshots).on_conflict_do_nothing(), rows)
        if fresh := [each for each in records if each.link.sequence > head]:
            _add_records(database, connection, writer, fresh)
        marks = [each for each in marks if each.sequence > head]
        put_marks(database, connection, marks)
        links: list[Link | Erasure] = [*(each.link for each in fresh), *marks]
        last, mac = max(((each.sequence, each.mac) for each in links), default=(head, ""))
        if links:
            moved = {
                "head": last,
                "head_mac": mac,
                "head_seal": keys.signing.sign("head", chain_end(writer, last, mac)),
            }
            connection.execute(update(writers).where(writers.c.id == writer.id), moved)
        erased = erased_among(connection, keys, [each.decision for each in answers])
        add_outcomes(database, connection, [each for each in answers if each.decision not in erased])
        drop_answered(connection, answers)
        let_through = {each.id: each.usage for each in fresh if each.usage and is_let_through(each.facet)}
        add_unanswered(database, connection, let_through)
        save_position(database, connection, keys, writer, until)
    if (missing := last - head - len(links)) > 0:
        _log.error("records are lost", extra={"writer": str(writer), "after": head, "records": missing})


def _lock_head(database: Database, connection: Connection, keys: Keyring, writer: Writer) -> int:
    query = select(writers).where(writers.c.id == writer.id).with_for_update()
    if (row := connection.execute(query).first()) is None:
        start = chain_end(writer, 0, ORIGIN)
        ends = (0, ORIGIN, keys.signing.sign("head", start), 0, ORIGIN, keys.signing.sign("checkpoint", start))
        connection.execute(database.insert(writers).values((*writer, *ends)).on_conflict_do_nothing())
        row = connection.execute(query).one()
    if keys.accepts("head", chain_end(writer, row.head, row.head_mac), row.head_seal):
        return int(row.head)
    # A forged head must not make us drop records as already loaded.
    stored = connection.scalar(select(func.max(decisions.c.sequence)).where(decisions.c.writer == writer.id)) or 0
    return max([stored, *marks_of(connection, keys, writer.id, stored)])


def _add_records(database: Database, connection: Connection, writer: Writer, records: list[_Loadable]) -> None:
    rows = [
        (*indexed, writer.id, sequence, previous, mac, body.decode())
        for (sequence, previous, mac, body), indexed, _, _ in records
    ]
    database.insert_rows(connection, decisions, rows)
    add_facets(database, connection, (each.facet for each in records))
    add_events(database, connection, schema.rollups, (each.usage for each in records if each.usage))
