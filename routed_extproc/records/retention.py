"""Deletes the old end of each chain, and signs a checkpoint from which the rest can still be verified."""

import logging
from datetime import datetime
from itertools import takewhile

from sqlalchemy import Connection, delete, exists, select, update

from routed_extproc.records.chain import Link, Writer, is_authentic, mark
from routed_extproc.records.database import Database
from routed_extproc.records.ids import first_id
from routed_extproc.records.keys import Keyring
from routed_extproc.records.record import decode_record
from routed_extproc.records.rollups import MINUTES_KEPT
from routed_extproc.records.schema import decisions, feedback, outcomes, rollups, spending, writers
from routed_extproc.records.sums import MINUTE, WIDTHS

_BATCH = 5000

_log = logging.getLogger(__name__)


def expire(database: Database, keys: Keyring, cutoff: datetime) -> bool:
    """Deletes a batch of each writer's records from before `cutoff`, and returns whether more are due."""
    with database.reading() as connection:
        holding = select(writers.c.id, writers.c.key_id).where(writers.c.checkpoint < writers.c.head)
        candidates = [Writer(*row) for row in connection.execute(holding) if row.key_id in keys.by_id]
    more = False
    for writer in candidates:
        with database.writing() as connection:
            more |= _expire_batch(connection, keys, writer, cutoff) == _BATCH
    if not more:
        with database.writing() as connection:
            orphaned = ~exists().where(decisions.c.id == feedback.c.decision)
            connection.execute(delete(feedback).where(feedback.c.decision < first_id(cutoff), orphaned))
            connection.execute(delete(outcomes).where(outcomes.c.decision < first_id(cutoff)))
            for width in WIDTHS:
                _delete_rollups(connection, width, cutoff)
    return more


def thin_rollups(database: Database, now: datetime) -> None:
    """Old minutes are never read: their hours and days hold the same sums."""
    with database.writing() as connection:
        _delete_rollups(connection, MINUTE, now - MINUTES_KEPT)


def _delete_rollups(connection: Connection, width: int, before: datetime) -> None:
    for table in (rollups, spending):
        ended = table.c.start <= int(before.timestamp()) - width
        connection.execute(delete(table).where(table.c.width == width, ended))


def _expire_batch(connection: Connection, keys: Keyring, writer: Writer, cutoff: datetime) -> int:
    own, bound = decisions.c.writer == writer.id, first_id(cutoff)
    connection.execute(select(writers.c.id).where(writers.c.id == writer.id).with_for_update())
    oldest = select(decisions.c.id).where(own).order_by(decisions.c.sequence)
    if (connection.scalar(oldest.limit(1)) or bound) >= bound:
        return 0
    due = list(takewhile(lambda each: each < bound, connection.scalars(oldest.limit(_BATCH)).all()))
    last = connection.execute(select(decisions).where(decisions.c.id == due[-1])).one()
    link = Link(last.sequence, last.previous, last.mac, last.body.encode())
    # Or backdating one record would have us sign for the removal of all before it.
    if not (is_authentic(keys.by_id[writer.key_id], writer.id, link) and decode_record(link.body).time < cutoff):
        _log.error("retention stops at a record that fails the audit", extra={"decisionId": last.id})
        return 0
    connection.execute(delete(decisions).where(own, decisions.c.sequence <= link.sequence))
    seal = keys.signing.sign("checkpoint", mark(writer, link.sequence, link.mac))
    checkpoint = {"checkpoint": link.sequence, "checkpoint_mac": link.mac, "checkpoint_seal": seal}
    connection.execute(update(writers).where(writers.c.id == writer.id), checkpoint)
    return len(due)
