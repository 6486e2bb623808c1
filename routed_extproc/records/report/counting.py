"""Counts a month's traffic from the indexes of the records, which the audit covers, and from what is still spooled."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, func, or_, select, true

from routed_extproc.records.archive import Archive
from routed_extproc.records.database import in_batches
from routed_extproc.records.delivery import Delivery
from routed_extproc.records.facets import Facet, facet_id, facet_of, restore_facet, snapshot_id
from routed_extproc.records.ids import id_range, is_id
from routed_extproc.records.listing import of_tenant
from routed_extproc.records.outcome import Answer
from routed_extproc.records.record import Kind, Record
from routed_extproc.records.report.month import Month
from routed_extproc.records.schema import decisions, facets, outcomes
from routed_extproc.records.segments import OutcomesEntry, RecordEntry

_KEY = decisions.c.tenant, decisions.c.agent, decisions.c.snapshot, decisions.c.facet


class Key(NamedTuple):
    tenant: str
    agent: str
    snapshot: int
    facet: int


@dataclass
class Group:
    """The attempts that share a `Key`."""

    facet: Facet
    attempts: int
    # Decision ids.
    first: str
    last: str
    not_sent: int = 0

    @property
    def requests(self) -> int:
        return 0 if self.facet.after else self.attempts


class Traffic:
    def __init__(self, archive: Archive, month: Month, tenant: str | None) -> None:
        self.archive, self.month, self.tenant = archive, month, tenant
        self._low, self._high = id_range(*month)
        self.groups: dict[Key, Group] = {}
        # Decisions whose index is damaged, so that nothing can be said of them.
        self.undescribed = 0
        self.spooled: dict[str, Key] = {}
        self.spooled_answers: list[Answer] = []
        self.spooled_snapshots: set[str] = set()
        self._count_stored()
        for entry in archive.unloaded():
            if isinstance(entry, RecordEntry):
                self._add_spooled(entry.record)
            elif isinstance(entry, OutcomesEntry):
                self.spooled_answers += (each for each in entry.answers if self._holds(each.decision, each.tenant))
        self._count_not_sent()

    @property
    def scope(self) -> ColumnElement[bool]:
        """For a query that an index which begins with the tenant answers by itself."""
        # Appending "" keeps SQLite from going through the primary key, and so through every record's body.
        ids = decisions.c.id + "" if self.archive.connection.dialect.name == "sqlite" else decisions.c.id
        own = true() if self.tenant is None else decisions.c.tenant == self.tenant
        return and_(own, ids >= self._low, ids < self._high)

    def ids(self, wanted: Collection[int]) -> dict[tuple[str, int], list[str]]:
        """By tenant and facet, in no order."""
        found: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        if wanted:
            columns = decisions.c.tenant, decisions.c.facet
            joined = func.aggregate_strings(decisions.c.id, " ")
            query = select(*columns, joined).where(self.scope, (decisions.c.facet + 0).in_(wanted)).group_by(*columns)
            found.update(((tenant, facet), ids.split()) for tenant, facet, ids in self.rows(query))
        for decision, key in self.spooled.items():
            found[key.tenant, key.facet].append(decision)
        return found

    def keys_of(self, answers: list[Answer]) -> Iterator[tuple[Answer, Key]]:
        """Each answer whose decision is at hand."""
        for batch in in_batches(answers):
            query = select(decisions.c.id, *_KEY).where(decisions.c.id.in_([each.decision for each in batch]))
            stored = {row[0]: _key(*row[1:]) for row in self.rows(query)}
            for each in batch:
                if key := stored.get(each.decision) or self.spooled.get(each.decision):
                    yield each, key

    def rows(self, query: Any) -> Any:
        return self.archive.connection.execute(query)

    def _holds(self, decision_id: str, tenant: str) -> bool:
        return self._low <= decision_id < self._high and self.tenant in (None, tenant)

    def _count_stored(self) -> None:
        known, ids = {row.id: restore_facet(*row) for row in self.rows(select(facets))}, decisions.c.id
        query = select(*_KEY, func.count(), func.min(ids), func.max(ids)).where(self.scope).group_by(*_KEY)
        for *names, count, first, last in self.rows(query):
            facet = known.get((key := _key(*names)).facet)
            if not (facet and is_id(first) and is_id(last)):
                self.undescribed += count
            elif facet.kind is Kind.TRAFFIC:
                self.groups[key] = Group(facet, count, first, last)

    def _add_spooled(self, record: Record) -> None:
        if record.kind is Kind.TRAFFIC and self._holds(record.id, record.tenant):
            name = record.decision.snapshot_hash
            facet = facet_of(record, self.archive.snapshot(name))
            key = self.spooled[record.id] = Key(record.tenant, record.agent, snapshot_id(name), facet_id(facet))
            group = self.groups.setdefault(key, Group(facet, 0, record.id, record.id))
            group.attempts += 1
            group.first, group.last = min(group.first, record.id), max(group.last, record.id)
            self.spooled_snapshots.add(name)

    def _count_not_sent(self) -> None:
        """An attempt whose outcome is not known counts as sent."""
        of = outcomes.c.decision
        unsent = or_(outcomes.c.ending == Delivery.UNREACHABLE.value, outcomes.c.sent.is_(False))
        failed = select(of).where(of >= self._low, of < self._high, unsent)
        query = select(*_KEY, func.count()).where(decisions.c.id.in_(failed), of_tenant(self.tenant)).group_by(*_KEY)
        counts = Counter({_key(*names): count for *names, count in self.rows(query)})
        spooled = [
            each for each in self.spooled_answers if each.ending == Delivery.UNREACHABLE.value or each.sent is False
        ]
        counts.update(key for _, key in self.keys_of(spooled))
        for key in counts.keys() & self.groups.keys():
            self.groups[key].not_sent = counts[key]


def _key(tenant: str, agent: str | None, snapshot: int, facet: int) -> Key:
    return Key(tenant, agent or "", snapshot, facet)
