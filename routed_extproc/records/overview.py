"""Reads the overview from the running sums, so that only unanswered attempts are looked up one by one."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from decision.document import euros
from decision.snapshot import Snapshot
from decision.vocabulary import DEFAULT_UPSTREAM, Outcome, Would
from routed_extproc.records.delivery import count_unanswered, failed_for_good, is_let_through
from routed_extproc.records.destinations import reach_of, with_deliveries
from routed_extproc.records.facets import Facet, read_facets
from routed_extproc.records.record import micro_eur
from routed_extproc.records.schema import rollups
from routed_extproc.records.spending import read_spending
from routed_extproc.records.sums import DAY, HOUR, MINUTE, MINUTES_KEPT, scope_of, within
from routed_extproc.records.views import ONLY_ASSUMED, Bucket, Observed, Overview

_MOST_BUCKETS = 200
_SUMS = ("requests", "cost", "savings")


class _Sum(NamedTuple):
    facet: Facet
    requests: int
    cost: int
    savings: int


class _Unspent(NamedTuple):
    """What the sums hold for a request that then failed, and so neither cost nor saved anything."""

    tier: str
    cost: int
    savings: int


def read_overview(
    connection: Connection,
    tenant: str | None,
    since: datetime,
    until: datetime,
    today: Snapshot | None,
) -> Overview:
    facets = read_facets(connection)
    stored, width = _widths(since, until)
    first = max(0, int(since.timestamp())) // _grain(since) * _grain(since)
    end = max(first, math.ceil(min(until.timestamp(), 2**36) / _grain(until)) * _grain(until))
    query = select(rollups.c.start, rollups.c.facet, *(rollups.c[name] for name in _SUMS)).where(
        within(rollups, rollups.c.scope == scope_of(tenant), stored, first, end)
    )
    by_start: dict[int, list[_Sum]] = {start: [] for start in range(first - first % width, max(end, first + 1), width)}
    let_through = Counter[int]()
    for start, facet, *sums in connection.execute(query):
        if facet in facets:
            by_start[start - start % width].append(_Sum(facets[facet], *sums))
            if is_let_through(facets[facet]):
                let_through[facet] += sums[0]
    unspent: dict[int, list[_Unspent]] = {start: [] for start in by_start}
    for minute, opening, last in failed_for_good(connection, tenant, first, end, list(let_through)):
        # By `usage_of`, its savings are counted from the dearest tier that its first attempt scored.
        cost = micro_eur(last.estimated_cost_eur)
        dearest = micro_eur(opening.estimated_cost_eur) + micro_eur(opening.estimated_savings_eur)
        unspent[minute - minute % width].append(_Unspent(last.selected_tier or "", cost, dearest - cost))
    total = _bucket(first, list(chain(*by_start.values())), list(chain(*unspent.values())))
    buckets = tuple(_bucket(start, sums, unspent[start]) for start, sums in by_start.items())
    spend = read_spending(connection, tenant, stored, first, end)
    observed = _observed(connection, facets, tenant, stored, first, end)
    counted = with_deliveries(facets, let_through, count_unanswered(connection, tenant, first, end))
    return Overview(
        total.start, datetime.fromtimestamp(end, UTC), width, total, buckets, spend, observed, reach_of(counted, today)
    )


def _grain(time: datetime) -> int:
    """The narrowest sums that are kept for the whole hour around a time."""
    return MINUTE if time > datetime.now(UTC) - MINUTES_KEPT + timedelta(hours=1) else HOUR


def _widths(since: datetime, until: datetime) -> tuple[int, int]:
    """Returns the widest stored sums to read, and the width of the buckets to show, in seconds."""
    least = (until - since).total_seconds() / _MOST_BUCKETS
    if least <= MINUTE and _grain(since) == MINUTE:
        return MINUTE, MINUTE
    return (HOUR, HOUR) if least <= HOUR else (DAY, DAY * math.ceil(least / DAY))


def _bucket(start: int, sums: list[_Sum], unspent: list[_Unspent]) -> Bucket:
    outcomes, tiers, classes, costs, causes, failovers = (Counter[str]() for _ in range(6))
    jurisdictions, saved = Counter[str](), 0
    for facet, requests, cost, savings in sums:
        if facet.after:
            failed = "" if facet.after == DEFAULT_UPSTREAM else facet.after
            failovers[failed] += requests
            if facet.outcome is not Outcome.BLOCK:
                costs[failed] -= cost + savings  # its own estimate, by `usage_of`
        else:
            outcomes[facet.outcome.value] += requests
            classes[facet.data_class or (ONLY_ASSUMED if facet.assumed else "")] += requests
            for cause in facet.block_causes:
                causes[cause] += requests
        if facet.outcome is not Outcome.BLOCK:
            tiers[facet.tier or ""] += requests
            costs[facet.tier or ""] += cost
            saved += savings
            jurisdictions[facet.place.jurisdiction if facet.place else ""] += requests
    for tier, cost, savings in unspent:
        costs[tier] -= cost
        saved -= savings
    # A later attempt may be loaded before the one that it corrects.
    costs = Counter({name: max(cost, 0) for name, cost in costs.items() if name in tiers})
    return Bucket(
        start=datetime.fromtimestamp(start, UTC),
        requests=outcomes.total(),
        blocked=outcomes[Outcome.BLOCK.value],
        cost_eur=euros(costs.total()),
        savings_eur=euros(max(saved, 0)),
        by_outcome=dict(outcomes.most_common()),
        by_tier=dict(tiers.most_common()),
        by_class=dict(classes.most_common()),
        by_jurisdiction=dict(jurisdictions.most_common()),
        cost_by_tier={name: euros(cost) for name, cost in costs.most_common()},
        blocks_by_cause=dict(causes.most_common()),
        failovers_by_tier=dict(failovers.most_common()),
    )


def _observed(
    connection: Connection, facets: Mapping[int, Facet], tenant: str | None, width: int, first: int, end: int
) -> dict[str, Observed]:
    """By tenant, the requests that were only observed. Those whom enforcing would affect most come first."""
    if not (wanted := [identity for identity, facet in facets.items() if facet.would]):
        return {}
    row = rollups.c
    whose = row.scope != scope_of(None) if tenant is None else row.scope == scope_of(tenant)
    query = select(row.scope, row.facet, func.sum(row.requests)).group_by(row.scope, row.facet)
    query = query.where(within(rollups, whose, width, first, end), row.facet.in_(wanted))
    requests = Counter[str]()
    would: defaultdict[str, Counter[Would | None]] = defaultdict(Counter)
    for scope, identity, count in connection.execute(query):
        name, facet = scope.removeprefix(scope_of("")), facets[identity]
        requests[name] += 0 if facet.after else int(count)
        would[name][facet.counted_would] += int(count)
    found = [
        (name, Observed(count, would[name][Would.BLOCK], would[name][Would.MOVE]))
        for name, count in requests.items()
        if count
    ]
    return dict(sorted(found, key=lambda each: (-each[1].would_block, -each[1].would_move, each[0])))
