"""Derives this version's facets and columns for the rows that an older one loaded. The signed records do not change."""

import math
from functools import cache, partial

from sqlalchemy import Connection, bindparam, delete, select, update

from routed_extproc.records.database import Database
from routed_extproc.records.delivery import add_unanswered, is_let_through
from routed_extproc.records.errors import RecordsError
from routed_extproc.records.facets import Facet, add_facets, facet_id, facet_of, snapshot_id
from routed_extproc.records.lookup import stored_snapshot
from routed_extproc.records.record import decode_record
from routed_extproc.records.schema import decisions, rollups
from routed_extproc.records.sums import Event, add_events, usage_of

_BATCH = 2000
_OUTDATED = select(decisions.c.id).where(decisions.c.snapshot.is_(None)).order_by(decisions.c.id)


def refacet(database: Database) -> None:
    """Commits batch by batch, so it needs little room and goes on where it was killed. Writes nothing if none is due.

    What expired records added to the sums stays under their old facets, which name no place.
    """
    with database.reading() as connection:
        is_due = _is_due(connection)
    while is_due:
        with database.setting_up(math.inf) as connection:
            _refacet_batch(database, connection)
            if not (is_due := _is_due(connection)):
                connection.execute(delete(rollups).where(rollups.c.requests <= 0))


def _is_due(connection: Connection) -> bool:
    return connection.scalar(_OUTDATED.limit(1)) is not None


def _refacet_batch(database: Database, connection: Connection) -> None:
    snapshot = cache(partial(stored_snapshot, connection))
    moves, added, removed = [], [], []
    seen: set[Facet] = set()
    let_through: dict[str, Event] = {}
    for row in connection.execute(_OUTDATED.add_columns(decisions.c.facet, decisions.c.body).limit(_BATCH)).all():
        try:
            record = decode_record(row.body)
        except ValueError:
            moves.append({"of": row.id, "facet": row.facet, "agent": None, "snapshot": 0})  # the audit reports it
            continue
        name = record.decision.snapshot_hash
        facet = facet_of(record, snapshot(name))
        moves.append(
            {"of": row.id, "facet": facet_id(facet), "agent": record.agent or None, "snapshot": snapshot_id(name)}
        )
        seen.add(facet)
        if usage := usage_of(record, facet):
            if is_let_through(facet):
                let_through[row.id] = usage
            if facet_id(facet) != row.facet:
                added.append(usage)
                removed.append(((*usage[0][:2], row.facet), *usage[1:]))
    if not moves:
        return  # another router was quicker
    if not connection.execute(update(decisions).where(decisions.c.id == bindparam("of")), moves).rowcount:
        raise RecordsError("the records cannot be upgraded, since their ids were edited.")
    add_facets(database, connection, seen)
    add_unanswered(database, connection, let_through)
    add_events(database, connection, rollups, added, taken_back=removed)
