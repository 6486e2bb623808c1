"""Reads records for the API and the pages.

Every method blocks, is safe in any thread, and takes first the tenant whose records may be seen: None for all, and ""
for callers without a tenant. Another tenant's record is treated as one that does not exist. A database that does not
answer raises `StoreUnavailable`, which is a 503 `Refusal`. Cursors are decision ids.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec
from sqlalchemy import Connection, exists, or_, select

from decision.snapshot import Snapshot
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.records import schema
from routed_extproc.records.archive import Archive
from routed_extproc.records.database import PATIENCE, Database
from routed_extproc.records.delegation import ancestors_of, descendants_of
from routed_extproc.records.ids import first_id, is_id, new_id
from routed_extproc.records.keys import Keyring
from routed_extproc.records.listing import of_tenant, page_ids
from routed_extproc.records.lookup import Lookup, could_be_stored
from routed_extproc.records.overview import read_overview
from routed_extproc.records.record import Record
from routed_extproc.records.report.gather import gather
from routed_extproc.records.report.month import Month
from routed_extproc.records.report.value import Report
from routed_extproc.records.schema import decisions
from routed_extproc.records.views import DecisionPage, Feedback, Filters, Overview, Relative, Reported, Run, Trace

DEFAULT_LIMIT = 50
MAX_LIMIT = 500
# How long another router may plausibly hold a decision in its spool.
_SPOOLED_FOR = timedelta(days=1)
_CLOCK_SKEW = timedelta(minutes=5)
_REPORT_PATIENCE = 60
_NO_FILTERS = Filters()


class Reader:
    def __init__(
        self, database: Database, catch_up: Callable[[], object] = lambda: None, keys: Keyring | None = None
    ) -> None:
        """`catch_up` loads this router's spool, so that a decision can be read as soon as it is answered."""
        self._database = database
        self._catch_up = catch_up
        # The snapshot in force, by which old decisions are judged too. Whoever serves the reader sets it.
        self.today: Callable[[], Snapshot | None] = lambda: None
        self._keys = keys
        self._reporting = threading.Lock()

    def list(
        self, tenant: str | None, filters: Filters = _NO_FILTERS, before: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> DecisionPage:
        """Newest first. Pass a page's `next` as `before`."""
        _check_paging(before, limit)
        if not could_be_stored(tenant, filters.session, filters.instance, filters.step):
            return DecisionPage((), None)
        with self._reading() as lookup:
            ids = page_ids(lookup.connection, tenant, filters, before, limit + 1, lookup.today)
            summaries = tuple(each.summary for each in lookup.steps(lookup.newest_first(ids[:limit])))
        return DecisionPage(summaries, ids[limit - 1] if len(ids) > limit else None)

    def trace(
        self, tenant: str | None, decision_id: str, children_after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Trace | None:
        """Children come oldest first, `limit` at a time. Pass their `next` as `children_after`."""
        _check_paging(children_after, limit)
        with self._reading() as lookup:
            if (record := lookup.record(tenant, decision_id)) is None:
                return None
            (step,) = lookup.steps([record])
            return Trace(
                record,
                lookup.snapshot(record),
                next(iter(ancestors_of(lookup, record, 1)), None),
                descendants_of(lookup, record, children_after, limit),
                _feedback(lookup.connection, record),
                step.summary,
                step.actual,
                lookup.attempts(record),
            )

    def ancestors(self, tenant: str | None, decision_id: str, limit: int = DEFAULT_LIMIT) -> tuple[Relative, ...]:
        """The parent, its parent and so on. For more, ask again with the last one's id."""
        _check_paging(None, limit)
        with self._reading() as lookup:
            return ancestors_of(lookup, lookup.record(tenant, decision_id), limit)

    def steps(
        self,
        tenant: str | None,
        of: Literal["session", "instance"],
        name: str,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Run:
        """A session's or an instance's decisions, oldest first. Pass a page's `next` as `after`."""
        _check_paging(after, limit)
        if not could_be_stored(tenant, name):
            return Run()
        with self._reading() as lookup:
            records, cursor = lookup.oldest_first(tenant, decisions.c[of] == name, after, limit)
            return Run(lookup.steps(records), cursor, *lookup.place(tenant, decisions.c[of] == name, after, limit))

    def first_known(self, tenant: str | None, of: Literal["session", "instance"], names: Iterable[str]) -> str | None:
        """The first of these names that a decision has."""
        with self._reading() as lookup:
            for name in names:
                named = exists().where(decisions.c[of] == name, of_tenant(tenant))
                if could_be_stored(tenant, name) and lookup.connection.scalar(select(named)):
                    return name
        return None

    def overview(self, tenant: str | None, since: datetime, until: datetime | None = None) -> Overview:
        """Traffic only, by minute, hour or days: the finest that gives at most about 200 buckets."""
        if not could_be_stored(tenant):
            raise Refusal(Problem.INVALID_REQUEST, "A tenant's name is printable text.")
        with self._reading() as lookup:
            return read_overview(lookup.connection, tenant, since, until or datetime.now(UTC), lookup.today)

    def report(self, tenant: str | None, month: Month, *, names_others: bool = False) -> Report:
        """One at a time, since its audit takes seconds."""
        if not could_be_stored(tenant):
            raise Refusal(Problem.INVALID_REQUEST, "A tenant's name is printable text.")
        if not self._reporting.acquire(timeout=PATIENCE):
            raise Refusal(Problem.UNAVAILABLE, "Other reports are being made. Try again in a moment.")
        try:
            self._catch_up()
            with self._database.reading(_REPORT_PATIENCE) as connection:
                return gather(Archive(connection, []), self._keys, month, tenant, names_others=names_others)
        finally:
            self._reporting.release()

    def add_feedback(self, tenant: str | None, decision_id: str, outcome: Reported, source: str = "") -> bool:
        """Returns False if there is no such decision.

        In a fleet, a recent decision may still be in another router's spool. So every recent id is accepted, which
        also hides which ids other tenants have. A trace shows only the feedback of its own tenant and the operator.
        """
        now = datetime.now(UTC)
        if not (is_id(decision_id) and could_be_stored(tenant)):
            return False
        self._catch_up()
        with self._database.writing() as connection:
            owner = connection.scalar(select(decisions.c.tenant).where(decisions.c.id == decision_id))
            recent = first_id(now - _SPOOLED_FOR) < decision_id < first_id(now + _CLOCK_SKEW)
            accepted = (owner is not None and tenant in (None, owner)) or (self._database.shared and recent)
            if accepted and not connection.scalar(select(exists().where(schema.erasures.c.decision == decision_id))):
                body = msgspec.json.encode(Feedback(now, outcome, source)).decode()
                connection.execute(schema.feedback.insert().values((decision_id, new_id(now), tenant, body)))
        return accepted

    @contextmanager
    def _reading(self) -> Iterator[Lookup]:
        self._catch_up()
        with self._database.reading() as connection:
            yield Lookup(connection, self.today())


def _check_paging(cursor: str | None, limit: int) -> None:
    if cursor is not None and not is_id(cursor):
        raise Refusal(Problem.INVALID_REQUEST, "The cursor must be the `next` of an earlier page, or a decision id.")
    if not 1 <= limit <= MAX_LIMIT:
        raise Refusal(Problem.INVALID_REQUEST, f"limit must be from 1 to {MAX_LIMIT}.", "limit")


def _feedback(connection: Connection, record: Record) -> tuple[Feedback, ...]:
    """Returns the latest `MAX_LIMIT` reports on the record, oldest first."""
    given = schema.feedback.c
    query = select(given.body).where(
        given.decision == record.id, or_(given.tenant.is_(None), given.tenant == record.tenant)
    )
    bodies = connection.scalars(query.order_by(given.id.desc()).limit(MAX_LIMIT)).all()
    return tuple(msgspec.json.decode(body, type=Feedback) for body in reversed(bodies))
