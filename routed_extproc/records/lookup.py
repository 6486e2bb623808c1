"""Fetches records by id or by index, and summarises them with the tier that their own snapshot describes."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, case, func, select

from decision.snapshot import Snapshot
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.records.ids import is_id
from routed_extproc.records.listing import of_tenant
from routed_extproc.records.record import Record, decode_record
from routed_extproc.records.schema import decisions, snapshots
from routed_extproc.records.segments import restore_snapshot
from routed_extproc.records.spending import read_actual
from routed_extproc.records.views import DecisionSummary, Step


class Lookup:
    """Make one for each read transaction. A tenant of None stands for all tenants."""

    def __init__(self, connection: Connection, today: Snapshot | None = None) -> None:
        self.connection = connection
        self.today = today
        self._snapshots: dict[str, Snapshot | None] = {}

    def record(self, tenant: str | None, decision_id: str) -> Record | None:
        if not (is_id(decision_id) and could_be_stored(tenant)):
            return None
        body = self.connection.scalar(select(decisions.c.body).where(decisions.c.id == decision_id, of_tenant(tenant)))
        return None if body is None else _decoded(body)

    def newest_first(self, ids: list[str]) -> list[Record]:
        query = select(decisions.c.body).where(decisions.c.id.in_(ids)).order_by(decisions.c.id.desc())
        return [_decoded(body) for body in self.connection.scalars(query)]

    def oldest_first(
        self, tenant: str | None, condition: ColumnElement[bool], after: str | None, limit: int
    ) -> tuple[list[Record], str | None]:
        """A page, and the cursor of the next if there is one."""
        query = select(decisions.c.body).where(condition, of_tenant(tenant), decisions.c.id > (after or ""))
        records = [_decoded(body) for body in self.connection.scalars(query.order_by(decisions.c.id).limit(limit + 1))]
        return records[:limit], records[limit - 1].id if len(records) > limit else None

    def place(
        self, tenant: str | None, condition: ColumnElement[bool], after: str | None, limit: int
    ) -> tuple[int, int, str | None, str | None]:
        """For a page of `oldest_first`: the records before it and in all, and the previous and last pages' cursors."""
        ids, among = decisions.c.id, (condition, of_tenant(tenant))
        counts = select(func.count(case((ids <= (after or ""), 1))), func.count()).where(*among)
        skipped, total = self.connection.execute(counts).one()

        def cursor(before: int) -> str | None:
            query = select(ids).where(*among).order_by(ids).offset(before - 1).limit(1)
            return self.connection.scalar(query) if before > 0 else None

        return skipped, total, cursor(skipped - limit), cursor((total - 1) // limit * limit)

    def snapshot(self, record: Record) -> Snapshot | None:
        """The record's snapshot. It is None only in a damaged store."""
        name = record.decision.snapshot_hash
        if name not in self._snapshots:
            self._snapshots[name] = stored_snapshot(self.connection, name)
        return self._snapshots[name]

    def step(self, record: Record, *, failed_over: bool = False) -> Step:
        snapshot, actual = self.snapshot(record), read_actual(self.connection, record.id, record.tenant)
        tier = snapshot.tiers.get(record.decision.selected_tier or "") if snapshot else None
        return Step(record, tier, DecisionSummary.of(record, snapshot, self.today, actual, failed_over), actual)

    def steps(self, records: Sequence[Record]) -> tuple[Step, ...]:
        """Also finds out which of them a further attempt followed."""
        first = decisions.c.first_attempt
        query = select(first, func.count()).where(first.in_({each.first_attempt or each.id for each in records}))
        later = {row[0]: row[1] for row in self.connection.execute(query.group_by(first))}
        return tuple(
            self.step(each, failed_over=each.attempt <= later.get(each.first_attempt or each.id, 0)) for each in records
        )

    def attempts(self, record: Record) -> tuple[Step, ...]:
        """All of the record's request, in order, or none if it had only one. Some may have expired or not be loaded."""
        first = record.first_attempt or record.id
        later = select(decisions.c.id).where(decisions.c.first_attempt == first)
        found = self.newest_first([first, *self.connection.scalars(later)])
        # Routers' clocks differ, so ids need not be in the order of the attempts.
        chain = sorted((each for each in found if each.tenant == record.tenant), key=lambda each: each.attempt)
        if record.attempt == 1 and len(chain) < 2:
            return ()
        return tuple(self.step(each, failed_over=each is not chain[-1]) for each in chain)


def stored_snapshot(connection: Connection, name: str) -> Snapshot | None:
    canonical = connection.scalar(select(snapshots.c.canonical).where(snapshots.c.hash == name))
    return None if canonical is None else restore_snapshot(name, canonical)


def could_be_stored(*names: str | None) -> bool:
    """Only printable names are ever recorded, and PostgreSQL refuses to compare some others."""
    return all(name is None or name.isprintable() for name in names)


def _decoded(body: str) -> Record:
    try:
        return decode_record(body)
    except ValueError:
        raise Refusal(
            Problem.UNAVAILABLE, "A stored record is damaged or of a newer format. Run `routedctl audit verify`."
        ) from None
