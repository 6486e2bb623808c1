"""Outcomes in the database: a row for each, and running sums of their actual and estimated cost."""

from collections.abc import Sequence

from msgspec.structs import astuple
from sqlalchemy import Connection, func, select

from decision.document import euros
from routed_extproc.records.database import Database
from routed_extproc.records.outcome import Answer
from routed_extproc.records.schema import outcomes, spending
from routed_extproc.records.sums import MINUTE, add_events, scope_of
from routed_extproc.records.views import Actual, Spend

_IDS_AT_ONCE = 900
_SUMS = ("answers", "estimated", "actual")


def add_outcomes(database: Database, connection: Connection, answers: Sequence[Answer]) -> None:
    """Stores the outcomes and adds up their cost. An outcome that is already stored is skipped."""
    fresh = {each.decision: each for each in answers}
    ids = list(fresh)
    for start in range(0, len(ids), _IDS_AT_ONCE):
        known = select(outcomes.c.decision).where(outcomes.c.decision.in_(ids[start : start + _IDS_AT_ONCE]))
        for each in connection.scalars(known).all():
            del fresh[each]
    if fresh:
        database.insert_rows(connection, outcomes, list(map(astuple, fresh.values())))
        costs = (
            ((each.tenant, each.time // MINUTE * MINUTE, each.tier), each.estimate, each.cost)
            for each in fresh.values()
            if each.cost is not None
        )
        add_events(database, connection, spending, costs)


def read_actual(connection: Connection, decision_id: str, tenant: str) -> Actual | None:
    query = select(outcomes).where(outcomes.c.decision == decision_id, outcomes.c.tenant == tenant)
    if (row := connection.execute(query).first()) is None:
        return None
    cost = None if row.cost is None else euros(row.cost)
    return Actual(row.ending, row.status, row.first_byte_ms, row.duration_ms, row.input_tokens, row.output_tokens, cost)


def read_spending(connection: Connection, tenant: str | None, width: int, first: int, end: int) -> dict[str, Spend]:
    columns = spending.c
    query = (
        select(columns.tier, *(func.sum(columns[name]) for name in _SUMS))
        .where(columns.width == width, columns.scope == scope_of(tenant), columns.start >= first, columns.start < end)
        .group_by(columns.tier)
        .order_by(columns.tier)
    )
    return {
        tier: Spend(int(answers), euros(int(estimated)), euros(int(actual)))
        for tier, answers, estimated, actual in connection.execute(query)
    }
