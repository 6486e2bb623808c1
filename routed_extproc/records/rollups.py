"""Traffic summed as it is loaded, so that an overview costs the same however many records there are."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, select

from decision.document import euros
from decision.vocabulary import Outcome
from routed_extproc.records.database import Database
from routed_extproc.records.facets import Facet, facet_id
from routed_extproc.records.record import Kind, Record, micro_eur
from routed_extproc.records.schema import rollups
from routed_extproc.records.spending import read_spending, scope_of
from routed_extproc.records.views import Bucket, Overview

MINUTE, HOUR, DAY = 60, 3600, 86400
MINUTES_KEPT = timedelta(days=2)
_MOST_BUCKETS = 200
_SUMS = ("requests", "cost", "savings")


class _Sum(NamedTuple):
    facet: Facet
    requests: int
    cost: int
    savings: int


# One request: its tenant, minute and facet, then its cost and its savings.
Usage = tuple[tuple[str, int, int], int, int]


def usage_of(record: Record, facet: Facet) -> Usage | None:
    if record.kind is not Kind.TRAFFIC:
        return None
    decision, key = record.decision, (record.tenant, int(record.time.timestamp()) // MINUTE * MINUTE, facet_id(facet))
    return key, micro_eur(decision.estimated_cost_eur), micro_eur(decision.estimated_savings_eur)


def add_traffic(database: Database, connection: Connection, requests: Iterable[Usage]) -> None:
    minutes: defaultdict[tuple[str, int, int], list[int]] = defaultdict(lambda: [0, 0, 0])
    for key, cost, savings in requests:
        sums = minutes[key]
        sums[0] += 1
        sums[1] += cost
        sums[2] += savings
    if rows := _widened(minutes):
        insert = database.insert(rollups)
        added = {name: rollups.c[name] + insert.excluded[name] for name in _SUMS}
        connection.execute(insert.on_conflict_do_update(index_elements=rollups.primary_key, set_=added), rows)


def _widened(minutes: Mapping[tuple[str, int, int], list[int]]) -> list[dict[str, object]]:
    totals: dict[tuple[int, str, int, int], tuple[int, int, int]] = {}
    for (tenant, start, facet), (requests, cost, savings) in minutes.items():
        for scope in (scope_of(None), scope_of(tenant)):
            for width in (MINUTE, HOUR, DAY):
                key = (width, scope, start - start % width, facet)
                so_far = totals.get(key, (0, 0, 0))
                totals[key] = (so_far[0] + requests, so_far[1] + cost, so_far[2] + savings)
    columns = rollups.c.keys()
    # Sorted, so that routers which share the database lock rows in the same order.
    return [dict(zip(columns, key + sums, strict=True)) for key, sums in sorted(totals.items())]


def read_overview(
    connection: Connection, facets: Mapping[int, Facet], tenant: str | None, since: datetime, until: datetime
) -> Overview:
    stored, width = _widths(since, until)
    first = max(0, int(since.timestamp())) // width * width
    end = max(first + width, math.ceil(min(until.timestamp(), 2**36) / width) * width)
    query = select(rollups.c.start, rollups.c.facet, *(rollups.c[name] for name in _SUMS)).where(
        rollups.c.width == stored, rollups.c.scope == scope_of(tenant), rollups.c.start >= first, rollups.c.start < end
    )
    by_start: dict[int, list[_Sum]] = {start: [] for start in range(first, end, width)}
    for start, facet, *sums in connection.execute(query):
        if facet in facets:
            by_start[start - start % width].append(_Sum(facets[facet], *sums))
    total = _bucket(first, [each for sums in by_start.values() for each in sums])
    buckets = tuple(_bucket(start, sums) for start, sums in by_start.items())
    spend = read_spending(connection, tenant, stored, first, end)
    return Overview(total.start, datetime.fromtimestamp(end, UTC), width, total, buckets, spend)


def _widths(since: datetime, until: datetime) -> tuple[int, int]:
    """The width to read, and the multiple of it to show."""
    least = (until - since).total_seconds() / _MOST_BUCKETS
    if least <= MINUTE and since > datetime.now(UTC) - MINUTES_KEPT:
        return MINUTE, MINUTE
    return (HOUR, HOUR) if least <= HOUR else (DAY, DAY * math.ceil(least / DAY))


def _bucket(start: int, sums: list[_Sum]) -> Bucket:
    outcomes, tiers, classes, costs, causes = (Counter[str]() for _ in range(5))
    tiers_by_class: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for facet, requests, cost, _ in sums:
        outcomes[facet.outcome.value] += requests
        classes[facet.data_class or ""] += requests
        for cause in facet.block_causes:
            causes[cause] += requests
        if facet.outcome is not Outcome.BLOCK:
            tiers[facet.tier or ""] += requests
            costs[facet.tier or ""] += cost
            for name in facet.classes or ("",):
                tiers_by_class[name][facet.tier or ""] += requests
    return Bucket(
        start=datetime.fromtimestamp(start, UTC),
        requests=outcomes.total(),
        blocked=outcomes[Outcome.BLOCK.value],
        cost_eur=euros(costs.total()),
        savings_eur=euros(sum(each.savings for each in sums)),
        by_outcome=dict(outcomes.most_common()),
        by_tier=dict(tiers.most_common()),
        by_class=dict(classes.most_common()),
        tiers_by_class={name: dict(counts.most_common()) for name, counts in sorted(tiers_by_class.items())},
        cost_by_tier={name: euros(cost) for name, cost in costs.most_common()},
        blocks_by_cause=dict(causes.most_common()),
    )
