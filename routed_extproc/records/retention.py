"""Deletes the old end of each chain, and signs a checkpoint from which the rest can still be verified."""

import logging
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, exists, func, or_, select, update

from routed_extproc.records.chain import Erasure, Link, Writer, chain_end, is_authentic
from routed_extproc.records.database import Database
from routed_extproc.records.ids import first_id
from routed_extproc.records.keys import Keyring
from routed_extproc.records.record import decode_record
from routed_extproc.records.schema import (
    decisions,
    erasures,
    feedback,
    outcomes,
    postdated,
    rollups,
    spending,
    unanswered,
    writers,
)
from routed_extproc.records.sums import MINUTE, MINUTES_KEPT, WIDTHS

_BATCH = 5000
_RECORD_BYTES = 3000
# Outcomes and feedback are far smaller than records.
_ATTACHED_PER_RECORD = 10
# The first run on a large database deletes a great deal in one statement.
_PATIENCE = 600
# A date further ahead than this cannot be explained by the skew between routers' clocks.
_AHEAD = timedelta(minutes=5)

_log = logging.getLogger(__name__)


class _Ages(NamedTuple):
    cutoff: datetime
    # A record dated from here on was written while the clock was wrong, so its date says nothing of its age.
    future: datetime


def expire(database: Database, keys: Keyring, cutoff: datetime, now: datetime | None = None) -> bool:
    """Deletes a batch of each writer's records from before `cutoff`, and returns whether more are due."""
    now = now or datetime.now(UTC)
    batch = database.batch_bytes(_BATCH * _RECORD_BYTES) // _RECORD_BYTES
    ages = _Ages(cutoff, max(now, cutoff) + _AHEAD)
    with database.reading(_PATIENCE) as connection:
        holding = select(writers.c.id, writers.c.key_id).where(writers.c.checkpoint < writers.c.head)
        candidates = [Writer(*row) for row in connection.execute(holding) if row.key_id in keys.by_id]
    more = False
    for writer in candidates:
        with database.writing(_PATIENCE) as connection:
            more |= _expire_batch(connection, keys, writer, ages, batch)
            _expire_marks(connection, keys, writer, cutoff)
    with database.writing(_PATIENCE) as connection:
        more |= _delete_attached(connection, ages, batch * _ATTACHED_PER_RECORD)
        if not more:
            _note_postdated(database, connection, keys, ages, now)
            for width in WIDTHS:
                _delete_rollups(connection, width, cutoff)
            # Kept as long as the sums of their day, which would otherwise pass for answered.
            connection.execute(delete(unanswered).where(unanswered.c.decision < first_id(cutoff - timedelta(days=1))))
            _delete_postdated_rollups(connection, ages)
    return more


def has_expired(database: Database, cutoff: datetime) -> bool:
    with database.reading() as connection:
        return connection.scalar(select(decisions.c.id).where(decisions.c.id < first_id(cutoff)).limit(1)) is not None


def thin_rollups(database: Database, now: datetime) -> None:
    """Old minutes are never read: their hours and days hold the same sums."""
    with database.writing(_PATIENCE) as connection:
        _delete_rollups(connection, MINUTE, now - MINUTES_KEPT)


def _delete_rollups(connection: Connection, width: int, before: datetime) -> None:
    for table in (rollups, spending):
        ended = table.c.start <= int(before.timestamp()) - width
        connection.execute(delete(table).where(table.c.width == width, ended))


def _delete_postdated_rollups(connection: Connection, ages: _Ages) -> None:
    """Deletes the sums that are dated in the future, once no record is."""
    if connection.scalar(select(decisions.c.id).where(decisions.c.id >= first_id(ages.future)).limit(1)) is None:
        for table in (rollups, spending):
            connection.execute(delete(table).where(table.c.start > int(ages.future.timestamp())))
        connection.execute(delete(unanswered).where(unanswered.c.decision >= first_id(ages.future)))


def _delete_attached(connection: Connection, ages: _Ages, batch: int) -> bool:
    """Deletes the feedback and outcomes of records that have expired, and returns whether there are more."""
    more = False
    for table in (feedback, outcomes):
        of = table.c.decision
        undated_or_old = or_(of < first_id(ages.cutoff), of >= first_id(ages.future))
        due = select(of).where(undated_or_old, ~exists().where(decisions.c.id == of)).limit(batch).correlate(None)
        more |= connection.execute(delete(table).where(of.in_(due))).rowcount >= batch
    return more


def _note_postdated(database: Database, connection: Connection, keys: Keyring, ages: _Ages, now: datetime) -> None:
    """Notes when records dated in the future were first seen. Their age is counted from then."""
    # Adding 0 keeps the planner from reading every record through the index of the chains.
    writer_id, noticed = (decisions.c.writer + 0).label("owner"), int(now.timestamp())
    ahead = select(writer_id, func.max(decisions.c.sequence)).where(decisions.c.id >= first_id(ages.future))
    for writer, sequence in connection.execute(ahead.group_by("owner").order_by("owner")).all():
        seal = keys.signing.sign("postdated", _postdated_message(writer, sequence, noticed))
        values = {"sequence": sequence, "noticed": noticed, "seal": seal}
        insert, later = database.insert(postdated).values(writer=writer, **values), postdated.c.sequence < sequence
        connection.execute(insert.on_conflict_do_update(index_elements=postdated.primary_key, set_=values, where=later))


def _postdated_message(writer: int, sequence: int, noticed: int) -> bytes:
    return f"{writer} {sequence} {noticed}".encode()


def _expire_batch(connection: Connection, keys: Keyring, writer: Writer, ages: _Ages, batch: int) -> bool:
    """Deletes a batch of one writer's expired records, and signs a checkpoint. Returns whether the batch was full."""
    own, old, future = decisions.c.writer == writer.id, first_id(ages.cutoff), first_id(ages.future)
    connection.execute(select(writers.c.id).where(writers.c.id == writer.id).with_for_update())
    oldest = select(decisions.c.id).where(own).order_by(decisions.c.sequence)
    if old <= (connection.scalar(oldest.limit(1)) or old) < future:
        return False
    due = list(takewhile(lambda each: not old <= each < future, connection.scalars(oldest.limit(batch)).all()))
    if due[-1] >= future and not _was_written_before(connection, keys, writer, _row(connection, due[-1]), ages):
        while due and due[-1] >= future:
            due.pop()
        if not due:
            return False
    last = _row(connection, due[-1])
    # Check the signed time. Otherwise one backdated id would make us sign for the removal of all records before it.
    time = _signed_time(keys, writer, last)
    if time is None or (time < ages.future if last.id >= future else time >= ages.cutoff):
        _log.error("retention stops at a record that fails the audit", extra={"decisionId": last.id})
        return False
    _cut(connection, keys, writer, last)
    return len(due) == batch


def _expire_marks(connection: Connection, keys: Keyring, writer: Writer, cutoff: datetime) -> None:
    """The mark of an erased record expires when that record would have."""
    due = select(erasures).where(erasures.c.writer == writer.id, erasures.c.decision + "" < first_id(cutoff))
    if oldest := connection.scalar(select(func.min(decisions.c.sequence)).where(decisions.c.writer == writer.id)):
        due = due.where(erasures.c.sequence < oldest)
    last = connection.execute(due.order_by(erasures.c.sequence.desc()).limit(1)).first()
    if last and Erasure(*last).is_sealed(keys):
        _cut(connection, keys, writer, last)


def _cut(connection: Connection, keys: Keyring, writer: Writer, last: Row[Any]) -> None:
    """Deletes the chain up to `last`, and signs a checkpoint there."""
    for table in (decisions, erasures):
        connection.execute(delete(table).where(table.c.writer == writer.id, table.c.sequence <= last.sequence))
    seal = keys.signing.sign("checkpoint", chain_end(writer, last.sequence, last.mac))
    checkpoint = {"checkpoint": last.sequence, "checkpoint_mac": last.mac, "checkpoint_seal": seal}
    connection.execute(update(writers).where(writers.c.id == writer.id), checkpoint)


def _was_written_before(connection: Connection, keys: Keyring, writer: Writer, row: Row[Any], ages: _Ages) -> bool:
    """Whether a postdated record has expired: it was seen before the cutoff, or the next well-dated one has expired."""
    note = connection.execute(select(postdated).where(postdated.c.writer == writer.id)).first()
    if (
        note
        and keys.accepts("postdated", _postdated_message(writer.id, note.sequence, note.noticed), note.seal)
        and note.sequence >= row.sequence
        and note.noticed < ages.cutoff.timestamp()
    ):
        return True
    later = (decisions.c.writer == writer.id, decisions.c.sequence > row.sequence)
    rightly_dated = select(decisions).where(*later, decisions.c.id + "" < first_id(ages.future))
    following = connection.execute(rightly_dated.order_by(decisions.c.sequence).limit(1)).first()
    time = _signed_time(keys, writer, following) if following else None
    return time is not None and time < ages.cutoff


def _row(connection: Connection, decision_id: str) -> Row[Any]:
    return connection.execute(select(decisions).where(decisions.c.id == decision_id)).one()


def _signed_time(keys: Keyring, writer: Writer, row: Row[Any]) -> datetime | None:
    link = Link(row.sequence, row.previous, row.mac, row.body.encode())
    return decode_record(link.body).time if is_authentic(keys.by_id[writer.key_id], writer.id, link) else None
