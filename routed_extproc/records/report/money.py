"""What a month cost, and how much of each budget that was."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from operator import add
from typing import Any, NamedTuple

from sqlalchemy import case, func, select

from decision.document import euros
from decision.engine.policies import budget_holder
from decision.snapshot import Budget
from routed_extproc.records.ids import seconds_of
from routed_extproc.records.outcome import Answer, CostKind
from routed_extproc.records.report.counting import Traffic
from routed_extproc.records.report.value import BudgetUse, Spending
from routed_extproc.records.schema import decisions, outcomes, spending
from routed_extproc.records.spending import ESTIMATES
from routed_extproc.records.sums import DAY, scope_of


class Cost(NamedTuple):
    answers: int = 0
    micro_eur: int = 0
    # How many of the answers have a cost of these kinds.
    upper_bounds: int = 0
    estimates: int = 0

    @property
    def kind(self) -> CostKind:
        return CostKind.of_sum(self.upper_bounds, self.estimates)


# By tenant and agent, then by day since the epoch. An agent of None stands for the whole tenant.
Costs = defaultdict[tuple[str, str | None], dict[int, Cost]]


class _Held(NamedTuple):
    tenant: str
    agent: str | None
    policy: str
    enforced: bool
    budget: Budget


def money_of(traffic: Traffic, hashes: Mapping[int, str]) -> tuple[list[Spending], list[BudgetUse]]:
    held, costs = _budgets_held(traffic, hashes), Costs(dict)
    for tenant, agent, day, *sums in (*_by_tenant(traffic), *_by_agent(traffic, held)):
        days = costs[tenant, agent]
        days[day] = _total([days.get(day, Cost()), Cost(*map(int, sums))])
    totals = sorted((tenant, _total(days.values())) for (tenant, agent), days in costs.items() if agent is None)
    spend = [
        Spending(tenant, euros(cost.micro_eur), cost.kind, cost.answers, cost.upper_bounds, cost.estimates)
        for tenant, cost in totals
    ]
    uses = [use for each, days in held.items() for use in _uses(traffic, each, days, costs[each.tenant, each.agent])]
    return spend, sorted(uses, key=lambda use: (use.tenant, use.agent or "", use.start, use.policy, use.budget_eur))


def _total(costs: Iterable[Cost]) -> Cost:
    total = Cost()
    for each in costs:
        total = Cost(*map(add, total, each))
    return total


def _budgets_held(traffic: Traffic, hashes: Mapping[int, str]) -> dict[_Held, set[int]]:
    """Each budget that a snapshot held a caller to, and the days on which it did."""
    held: defaultdict[_Held, set[int]] = defaultdict(set)
    # In the order of the snapshots, of which the archive keeps only a few at hand.
    for key, group in sorted(traffic.groups.items(), key=lambda item: item[0].snapshot):
        snapshot = traffic.archive.snapshot(hashes.get(key.snapshot, ""))
        if not (snapshot and snapshot.has_budget):
            continue
        usual = (budget_holder(snapshot, key.tenant, key.agent, enforcing) for enforcing in (False, True))
        days = range(int(seconds_of(group.first)) // DAY, int(seconds_of(group.last)) // DAY + 1)
        for policy in (*usual, *(each for each in snapshot.policies if each.key == group.facet.policy)):
            if policy and (budget := policy.budget):
                agent = key.agent if budget.per == "agent" else None
                held[_Held(key.tenant, agent, policy.key, not policy.observes, budget)].update(days)
    return held


def _uses(traffic: Traffic, held: _Held, in_force: set[int], costs: dict[int, Cost]) -> Iterator[BudgetUse]:
    amount, period = held.budget.amount, held.budget.period
    if period == "month":
        periods = [(traffic.month.since, _total(costs.values()))]
    else:
        days = sorted(in_force & costs.keys() or in_force)
        periods = [(datetime.fromtimestamp(day * DAY, UTC), costs.get(day, Cost())) for day in days]
    for start, cost in periods:
        spent = cost.micro_eur
        yield BudgetUse(*held[:4], period, start.date(), euros(amount), euros(spent), cost.kind, spent >= amount)


def _by_tenant(traffic: Traffic) -> Iterator[tuple[Any, ...]]:
    """From the running sums, which keep what erased records cost."""
    of, (since, until) = spending.c, (int(each.timestamp()) for each in traffic.month)
    whose = of.scope != scope_of(None) if traffic.tenant is None else of.scope == scope_of(traffic.tenant)
    query = select(of.scope, of.start, of.answers, of.actual, of.upper_bounds, ESTIMATES)
    for scope, start, *sums in traffic.rows(query.where(of.width == DAY, whose, of.start >= since, of.start < until)):
        yield scope.removeprefix(scope_of("")), None, start // DAY, *sums
    yield from ((each.tenant, None, *_sums(each)) for each in traffic.spooled_answers if each.is_priced)


def _by_agent(traffic: Traffic, held: Iterable[_Held]) -> Iterator[tuple[Any, ...]]:
    """Only for the tenants that have a budget for each agent, since it reads their outcomes."""
    if not (tenants := {each.tenant for each in held if each.agent is not None}):
        return
    of = outcomes.c
    caller = decisions.c.tenant, decisions.c.agent, (of.time // DAY).label("day")
    kinds = (func.count(case((of.cost_kind == kind, 1))) for kind in (CostKind.UPPER_BOUND, CostKind.ESTIMATE))
    query = (
        select(*caller, func.count(), func.sum(of.cost), *kinds)
        .join_from(decisions, outcomes, of.decision == decisions.c.id + "")
        .where(traffic.scope, decisions.c.tenant.in_(tenants), of.cost.is_not(None), of.input_tokens.is_not(None))
        .group_by(*caller[:2], "day")
    )
    yield from ((tenant, agent or "", *rest) for tenant, agent, *rest in traffic.rows(query))
    priced = [each for each in traffic.spooled_answers if each.is_priced]
    yield from ((key.tenant, key.agent, *_sums(each)) for each, key in traffic.keys_of(priced))


def _sums(answer: Answer) -> tuple[int, ...]:
    kinds = answer.cost_kind == CostKind.UPPER_BOUND, answer.cost_kind == CostKind.ESTIMATE
    return answer.time // DAY, 1, answer.cost or 0, *kinds
