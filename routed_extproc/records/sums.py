"""Running sums by minute, hour and day, for each tenant and for all. `rollups` and `spending` are such tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from operator import add, neg

from sqlalchemy import ColumnElement, Connection, Table, and_, false, or_

from routed_extproc.records.database import Database
from routed_extproc.records.facets import Facet, facet_id
from routed_extproc.records.ids import seconds_of
from routed_extproc.records.record import Kind, Record, micro_eur

MINUTE, HOUR, DAY = WIDTHS = 60, 3600, 86400
# After that, only the sums by hour and by day are left.
MINUTES_KEPT = timedelta(days=2)

# One event: (tenant, minute, facet id or tier), then an amount for each sum.
Event = tuple[tuple[str, int, int | str], *tuple[int, ...]]


def usage_of(record: Record, facet: Facet) -> Event | None:
    """What the record adds to the rollups: its cost and savings under its facet. None unless it is traffic."""
    if record.kind is not Kind.TRAFFIC:
        return None
    decision, time, cost = record.decision, record.time.timestamp(), micro_eur(record.decision.estimated_cost_eur)
    savings = micro_eur(decision.estimated_savings_eur)
    if first := record.first_attempt:
        # It corrects the figures of the attempt before it, so it counts in the same minute and saves the difference.
        time, savings = seconds_of(first), micro_eur(decision.superseded_cost_eur) - cost
    return (record.tenant, int(time) // MINUTE * MINUTE, facet_id(facet)), cost, savings


def scope_of(tenant: str | None) -> str:
    return "all" if tenant is None else f"tenant:{tenant}"


def within(table: Table, whose: ColumnElement[bool], widest: int, first: int, end: int) -> ColumnElement[bool]:
    """The rows that cover the time from `first` to `end` once: the widest that fit, and narrower ones at the edges."""
    row, widths = table.c, [width for width in WIDTHS if width <= widest]
    pieces = (
        and_(row.width == width, whose, row.start >= low, row.start < high)
        for width, low, high in _pieces(first, end, widths)
    )
    return or_(false(), *pieces)


def _pieces(first: int, end: int, widths: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    if not widths:
        return
    *narrower, width = widths
    low, high = first + -first % width, end - end % width
    if low < high:
        yield width, low, high
    for edge in ((first, low), (high, end)) if low < high else ((first, end),):
        yield from _pieces(*edge, narrower)


def add_events(
    database: Database, connection: Connection, table: Table, events: Iterable[Event], taken_back: Iterable[Event] = ()
) -> None:
    """Adds to a table whose key is (width, scope, start, facet or tier). Its other columns are a count and sums."""
    minutes: defaultdict[tuple[str, int, int | str], list[tuple[int, ...]]] = defaultdict(list)
    for event in events:
        minutes[event[0]].append((1, *event[1:]))
    for event in taken_back:
        minutes[event[0]].append((-1, *map(neg, event[1:])))
    totals: dict[tuple[int, str, int, int | str], tuple[int, ...]] = {}
    for (tenant, start, counted), amounts in minutes.items():
        sums = tuple(map(sum, zip(*amounts, strict=True)))
        for scope in (scope_of(None), scope_of(tenant)):
            for width in WIDTHS:
                so_far = totals.get(place := (width, scope, start - start % width, counted))
                totals[place] = tuple(map(add, so_far, sums)) if so_far else sums
    columns = table.c.keys()
    # Sorted, so that routers which share the database lock rows in the same order.
    if rows := [dict(zip(columns, place + total, strict=True)) for place, total in sorted(totals.items())]:
        insert = database.insert(table)
        added = {each.name: each + insert.excluded[each.name] for each in table.c if not each.primary_key}
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=added), rows)
