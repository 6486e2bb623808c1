"""Reads records for the API and the pages.

Every method blocks, is safe in any thread, and takes first the tenant whose records may be seen: None for all, and ""
for callers without a tenant. Another tenant's record is treated as one that does not exist. A database that does not
answer raises `StoreUnavailable`, which is a 503 `Refusal`. Cursors are decision ids.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec
from sqlalchemy import ColumnElement, Connection, or_, select

from decision.snapshot import Snapshot
from routed_extproc.errors import Problem, Refusal
from routed_extproc.records import schema
from routed_extproc.records.database import Database
from routed_extproc.records.ids import first_id, is_id, new_id
from routed_extproc.records.listing import of_tenant, page_ids, read_facets
from routed_extproc.records.record import Attestation, Record, decode_record
from routed_extproc.records.rollups import read_overview
from routed_extproc.records.schema import decisions
from routed_extproc.records.segments import restore_snapshot
from routed_extproc.records.spending import read_actual
from routed_extproc.records.views import Children, Feedback, Filters, Overview, Page, Relative, Reported, Summary, Trace

DEFAULT_LIMIT = 50
MAX_LIMIT = 500
# How long another router may plausibly hold a decision in its spool.
_SPOOLED_FOR = timedelta(days=1)
_CLOCK_SKEW = timedelta(minutes=5)
_NO_PARENT = Relative(Attestation.NONE)
_NO_FILTERS = Filters()


class Reader:
    def __init__(self, database: Database, catch_up: Callable[[], object] = lambda: None) -> None:
        """`catch_up` loads this router's spool, so that a decision can be read as soon as it is answered."""
        self._database = database
        self._catch_up = catch_up

    def list(
        self, tenant: str | None, filters: Filters = _NO_FILTERS, before: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page:
        """Newest first. Pass a page's `next` as `before`."""
        _check_paging(before, limit)
        if not _could_be_stored(tenant, filters.session, filters.instance, filters.step):
            return Page()
        with self._reading() as connection:
            ids = page_ids(connection, tenant, filters, before, limit + 1)
            bodies = select(decisions.c.body).where(decisions.c.id.in_(ids[:limit])).order_by(decisions.c.id.desc())
            summaries = tuple(Summary.of(_decoded(body)) for body in connection.scalars(bodies))
        return Page(summaries, ids[limit - 1] if len(ids) > limit else None)

    def trace(self, tenant: str | None, decision_id: str) -> Trace | None:
        with self._reading() as connection:
            if (record := _record(connection, tenant, decision_id)) is None:
                return None
            snapshot = _snapshot(connection, record.decision.snapshot_hash)
            children = _children(connection, record, None, DEFAULT_LIMIT)
            feedback, actual = _feedback(connection, record), read_actual(connection, record.id, record.tenant)
            return Trace(record, snapshot, _parent(connection, record), children, feedback, actual)

    def ancestors(self, tenant: str | None, decision_id: str, limit: int = DEFAULT_LIMIT) -> tuple[Relative, ...]:
        """The parent, its parent and so on. For more, ask again with the last one's id."""
        _check_paging(None, limit)
        chain: dict[str, Relative] = {}
        with self._reading() as connection:
            record = _record(connection, tenant, decision_id)
            while record and len(chain) < limit:
                parent = _parent(connection, record)
                if parent.id is None or parent.id in chain:
                    break
                chain[parent.id] = parent
                record = _record(connection, record.tenant, parent.id)
        return tuple(chain.values())

    def children(
        self, tenant: str | None, decision_id: str, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Children | None:
        """Oldest first. Pass a page's `next` as `after`."""
        _check_paging(after, limit)
        with self._reading() as connection:
            record = _record(connection, tenant, decision_id)
            return _children(connection, record, after, limit) if record else None

    def steps(
        self,
        tenant: str | None,
        of: Literal["session", "instance"],
        name: str,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page:
        """A session's or an instance's decisions, oldest first. Pass a page's `next` as `after`."""
        _check_paging(after, limit)
        if not _could_be_stored(tenant, name):
            return Page()
        with self._reading() as connection:
            records, cursor = _oldest_first(connection, tenant, decisions.c[of] == name, after, limit)
        return Page(tuple(map(Summary.of, records)), cursor)

    def overview(self, tenant: str | None, since: datetime, until: datetime | None = None) -> Overview:
        """Traffic only, by minute, hour or days: the finest that gives at most about 200 buckets."""
        if not _could_be_stored(tenant):
            raise Refusal(Problem.INVALID_REQUEST, "A tenant's name is printable text.")
        with self._reading() as connection:
            return read_overview(connection, read_facets(connection), tenant, since, until or datetime.now(UTC))

    def add_feedback(self, tenant: str | None, decision_id: str, outcome: Reported, source: str = "") -> bool:
        """False if there is no such decision. In a fleet, a recent one that is not stored yet is taken on trust:
        its feedback shows once it is loaded, and only if it is this tenant's.
        """
        now = datetime.now(UTC)
        if not (is_id(decision_id) and _could_be_stored(tenant)):
            return False
        self._catch_up()
        with self._database.writing() as connection:
            owner = connection.scalar(select(decisions.c.tenant).where(decisions.c.id == decision_id))
            recent = first_id(now - _SPOOLED_FOR) < decision_id < first_id(now + _CLOCK_SKEW)
            accepted = self._database.shared and recent if owner is None else tenant in (None, owner)
            if accepted:
                body = msgspec.json.encode(Feedback(now, outcome, source)).decode()
                connection.execute(schema.feedback.insert().values((decision_id, new_id(now), tenant, body)))
        return accepted

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        self._catch_up()
        with self._database.reading() as connection:
            yield connection


def _check_paging(cursor: str | None, limit: int) -> None:
    if cursor is not None and not is_id(cursor):
        raise Refusal(Problem.INVALID_REQUEST, "The cursor must be the `next` of an earlier page, or a decision id.")
    if not 1 <= limit <= MAX_LIMIT:
        raise Refusal(Problem.INVALID_REQUEST, f"limit must be from 1 to {MAX_LIMIT}.", "limit")


def _could_be_stored(*names: str | None) -> bool:
    """Only printable names are ever recorded, and PostgreSQL refuses to compare some others."""
    return all(name is None or name.isprintable() for name in names)


def _decoded(body: str) -> Record:
    try:
        return decode_record(body)
    except ValueError:
        raise Refusal(
            Problem.UNAVAILABLE, "A stored record is damaged or of a newer format. Run `routedctl audit verify`."
        ) from None


def _record(connection: Connection, tenant: str | None, decision_id: str) -> Record | None:
    if not (is_id(decision_id) and _could_be_stored(tenant)):
        return None
    body = connection.scalar(select(decisions.c.body).where(decisions.c.id == decision_id, of_tenant(tenant)))
    return None if body is None else _decoded(body)


def _snapshot(connection: Connection, name: str) -> Snapshot | None:
    canonical = connection.scalar(select(schema.snapshots.c.canonical).where(schema.snapshots.c.hash == name))
    return None if canonical is None else restore_snapshot(name, canonical)


def _parent(connection: Connection, record: Record) -> Relative:
    link = record.parent
    if link is None or link.id is None:
        return _NO_PARENT
    if parent := _record(connection, record.tenant, link.id):
        return Relative(link.attestation, link.id, Summary.of(parent))
    return Relative(link.attestation, link.id) if link.attestation is Attestation.VERIFIED else _NO_PARENT


def _children(connection: Connection, parent: Record, after: str | None, limit: int) -> Children:
    records, cursor = _oldest_first(connection, parent.tenant, decisions.c.parent == parent.id, after, limit)
    children = (Relative(each.parent.attestation, each.id, Summary.of(each)) for each in records if each.parent)
    return Children(tuple(children), cursor)


def _oldest_first(
    connection: Connection, tenant: str | None, condition: ColumnElement[bool], after: str | None, limit: int
) -> tuple[list[Record], str | None]:
    query = select(decisions.c.body).where(condition, of_tenant(tenant), decisions.c.id > (after or ""))
    records = [_decoded(body) for body in connection.scalars(query.order_by(decisions.c.id).limit(limit + 1))]
    return records[:limit], records[limit - 1].id if len(records) > limit else None


def _feedback(connection: Connection, record: Record) -> tuple[Feedback, ...]:
    """The latest, oldest first."""
    given = schema.feedback.c
    query = select(given.body).where(
        given.decision == record.id, or_(given.tenant.is_(None), given.tenant == record.tenant)
    )
    bodies = connection.scalars(query.order_by(given.id.desc()).limit(MAX_LIMIT)).all()
    return tuple(msgspec.json.decode(body, type=Feedback) for body in reversed(bodies))
