"""Outcomes in the database: a row for each, and running sums of their actual and estimated cost."""

from collections.abc import Sequence

from msgspec.structs import astuple
from sqlalchemy import Connection, func, select

from decision.document import euros
from routed_extproc.records.database import Database, in_batches
from routed_extproc.records.outcome import Answer, CostKind
from routed_extproc.records.schema import outcomes, spending
from routed_extproc.records.sums import MINUTE, Event, add_events, scope_of, within
from routed_extproc.records.views import Actual, Spend

ESTIMATES = spending.c.answers - spending.c.upper_bounds - spending.c.exact
_SUMS = (*spending.c["answers", "estimated", "actual", "upper_bounds"], ESTIMATES)


def add_outcomes(database: Database, connection: Connection, answers: Sequence[Answer]) -> None:
    """Stores the outcomes and adds up their cost. An outcome that is already stored is skipped."""
    fresh = {each.decision: each for each in answers}
    for ids in in_batches(list(fresh)):
        known = select(outcomes.c.decision).where(outcomes.c.decision.in_(ids))
        for each in connection.scalars(known).all():
            del fresh[each]
    if fresh:
        database.insert_rows(connection, outcomes, list(map(astuple, fresh.values())))
        add_events(database, connection, spending, (_spent(each) for each in fresh.values() if each.is_priced))


def _spent(answer: Answer) -> Event:
    kinds = answer.cost_kind == CostKind.UPPER_BOUND, answer.cost_kind == CostKind.EXACT
    return (answer.tenant, answer.time // MINUTE * MINUTE, answer.tier), answer.estimate, answer.cost or 0, *kinds


def read_actual(connection: Connection, decision_id: str, tenant: str) -> Actual | None:
    query = select(outcomes).where(outcomes.c.decision == decision_id, outcomes.c.tenant == tenant)
    if (row := connection.execute(query).first()) is None:
        return None
    cost = None if row.cost is None else euros(row.cost)
    return Actual(
        row.ending,
        row.status,
        row.first_byte_ms,
        row.duration_ms,
        row.input_tokens,
        row.output_tokens,
        cost,
        None if cost is None else CostKind(row.cost_kind),
        row.cached_tokens,
        row.cache_write_tokens,
    )


def read_spending(connection: Connection, tenant: str | None, width: int, first: int, end: int) -> dict[str, Spend]:
    columns = spending.c
    query = (
        select(columns.tier, *map(func.sum, _SUMS))
        .where(within(spending, columns.scope == scope_of(tenant), width, first, end))
        .group_by(columns.tier)
        .order_by(columns.tier)
    )
    return {tier: _spend(*map(int, sums)) for tier, *sums in connection.execute(query)}


def _spend(answers: int, estimated: int, actual: int, upper_bounds: int, estimates: int) -> Spend:
    kind = CostKind.of_sum(upper_bounds, estimates)
    return Spend(answers, euros(estimated), euros(actual), kind, upper_bounds, estimates)
