"""Erases the records of an agent or a session. Each step can be repeated, so a run that was cut short is run again."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Row, select

from routed_extproc.records.chain import Erasure, Link, is_authentic
from routed_extproc.records.database import Database, in_batches
from routed_extproc.records.errors import RecordsError, StoreUnavailable
from routed_extproc.records.keys import KEY_VARIABLE, Keyring
from routed_extproc.records.loader import Loader
from routed_extproc.records.marks import latest_erasure, put_marks
from routed_extproc.records.record import decode_record
from routed_extproc.records.schema import decisions, key_ids, writers
from routed_extproc.records.scrubbing import Scrubber
from routed_extproc.records.segments import list_segments
from routed_extproc.records.state import StateDir

# The other routers of a fleet load their spools once a second.
DELIVERY_SECONDS = 2.0


class Subject(NamedTuple):
    """Whose records go. With both an agent and a session, only those that have both."""

    tenant: str
    agent: str | None = None
    session: str | None = None

    def traces(self) -> list[str]:
        """What the JSON of each such record contains."""
        return [f'"{field}":{msgspec.json.encode(name).decode()}' for field, name in self._asdict().items() if name]


class Erased(msgspec.Struct):
    erased: int = 0
    # The ids of records that match, but are not what was signed. A mark for them would hide that from the audit.
    left: list[str] = []


def erase(state: StateDir, database: Database, keys: Keyring, subject: Subject) -> Erased:
    """Raises `RecordsError`, `StoreUnavailable` or `OSError`."""
    _load_spool(state, database, keys)
    result, ids = Erased(), _candidates(database, keys, subject)
    # Purging rewrites the database. This file tells a second run, which finds no records, that it is still due.
    purge_due = state.path / "purge-due"
    if ids:
        state.create()
        purge_due.touch(0o600)
    for batch in in_batches(ids):
        _erase_batch(database, keys, subject, batch, result)
    try:
        Scrubber(database, keys, state.spool).catch_up()
        _drop_rejected(state.rejected, subject)
        if purge_due.exists():
            database.purge()
            purge_due.unlink(missing_ok=True)
    except (StoreUnavailable, OSError) as error:
        cause = error.cause if isinstance(error, StoreUnavailable) else f"{error.filename}: {error.strerror}"
        raise RecordsError(
            f"{result.erased:,} record(s) were erased, but the files may still hold their text ({cause}). "
            "Run this command again."
        ) from None
    return result


def _load_spool(state: StateDir, database: Database, keys: Keyring) -> None:
    with database.reading() as connection:
        known = set(connection.scalars(select(key_ids.c.id)))
    if any(each.writer.key_id not in known for each in list_segments(state.spool)):
        raise RecordsError(f"the spool in {state.path} is not of this database. Pass a --state-dir of its routers.")
    if database.shared:
        time.sleep(DELIVERY_SECONDS)
    Loader(database, keys, state.spool, state.rejected).drain()


def _candidates(database: Database, keys: Keyring, subject: Subject) -> list[str]:
    named = (decisions.c[column] == name for column, name in subject._asdict().items() if name is not None)
    query = select(decisions.c.id, writers.c.key_id).outerjoin(writers, writers.c.id == decisions.c.writer)
    with database.reading(math.inf) as connection:
        found = connection.execute(query.where(*named)).all()
    if lacking := {row.key_id for row in found if row.key_id} - keys.by_id.keys():
        raise RecordsError(
            f"nothing was erased: the records are signed with key {', '.join(sorted(lacking))}, which was not given. "
            f"Set {KEY_VARIABLE} or pass --record-key-file."
        )
    return sorted(row.id for row in found)


def _erase_batch(database: Database, keys: Keyring, subject: Subject, ids: Sequence[str], result: Erased) -> None:
    # One erasure at a time, each dated later than the last: that is how routers notice them.
    with database.setting_up() as connection:
        now = max(time.time_ns() // 1000, (latest_erasure(connection) or 0) + 1)
        # Retention takes the same locks, so it cannot pass a record between our reading and marking it.
        owning = writers.c.id.in_(select(decisions.c.writer).where(decisions.c.id.in_(ids)))
        locked = select(writers.c.id, writers.c.key_id).where(owning).order_by(writers.c.id).with_for_update()
        signers = {row.id: keys.by_id.get(row.key_id) for row in connection.execute(locked)}
        marks = []
        for row in connection.execute(select(decisions).where(decisions.c.id.in_(ids))).all():
            link, key = Link(row.sequence, row.previous, row.mac, row.body.encode()), signers.get(row.writer)
            if key and isinstance(link.sequence, int) and is_authentic(key, row.writer, link) and _is_of(subject, row):
                marks.append(Erasure(row.id, subject.tenant, now, row.writer, *link[:3]).sealed(key))
            else:
                result.left.append(row.id)
        put_marks(database, connection, marks)
    result.erased += len(marks)


def _is_of(subject: Subject, row: Row[Any]) -> bool:
    """By what was signed, since the columns that found it may have been edited."""
    try:
        record = decode_record(row.body)
    except ValueError:
        return False
    named = subject.agent in (None, record.agent) and subject.session in (None, record.session)
    return named and (record.tenant, record.id) == (subject.tenant, row.id)


def _drop_rejected(folder: Path, subject: Subject) -> None:
    with suppress(FileNotFoundError):
        for path in folder.iterdir():
            line = path.read_bytes()
            of_another = not subject.tenant and b'"tenant":' in line
            if not of_another and all(each.encode() in line for each in subject.traces()):
                path.unlink()
