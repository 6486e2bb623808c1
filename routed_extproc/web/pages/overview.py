"""The overview: where traffic went and what it cost, beside the snapshot in force."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from decision.vocabulary import DEFAULT_UPSTREAM, Jurisdiction
from routed_extproc.ground.refusals import Refusal
from routed_extproc.ground.times import read_range, until_as_meant
from routed_extproc.live.view import BudgetState
from routed_extproc.records.reader import Reader
from routed_extproc.records.record import Kind
from routed_extproc.records.sums import DAY, HOUR, MINUTE
from routed_extproc.records.views import NO_CLASS, ONLY_ASSUMED, UNKNOWN, Bucket, Filters, Overview
from routed_extproc.snapshots.status import SnapshotStatus
from routed_extproc.web.pages import formats
from routed_extproc.web.pages.charts import CLASS_COLOURS, TIER_COLOURS, Chart, Series, palette, stacked
from routed_extproc.web.pages.rendering import PageRoute, page
from routed_extproc.web.pages.signin import Viewer
from routed_extproc.web.queries import accept_only, scope
from routed_extproc.web.searching import why_empty
from routed_extproc.web.status import LiveBudgets, LiveTiers, live_for, rules_for

Period = Literal["15m", "1h", "24h", "7d", "30d", "1y"]

_PERIODS: dict[Period, tuple[str, timedelta]] = {
    "15m": ("15 minutes", timedelta(minutes=15)),
    "1h": ("hour", timedelta(hours=1)),
    "24h": ("24 hours", timedelta(days=1)),
    "7d": ("7 days", timedelta(days=7)),
    "30d": ("30 days", timedelta(days=30)),
    "1y": ("year", timedelta(days=365)),
}
_EPOCH = datetime.fromtimestamp(0, UTC)
# Not the first tiers' colours: beside their chart, the US would look like a tier in the EU.
_PLACE_COLOURS: dict[str, str] = dict(zip(Jurisdiction, ("s3", "s5", "s2"), strict=True))


def routes(reader: Reader, status: Callable[[], SnapshotStatus], tiers: LiveTiers, budgets: LiveBudgets) -> APIRouter:
    router = APIRouter(route_class=PageRoute)

    @router.get("/")
    def overview(
        request: Request,
        viewer: Viewer,
        period: Annotated[Period | None, Query()] = None,
        tenant: str = "",
        since: str = "",
        until: str = "",
    ) -> Response:
        accept_only(request, "period", "tenant", "since", "until")
        whose = scope(viewer, tenant=tenant.strip())
        rules = rules_for(whose, status())
        frame: dict[str, object] = {"budgets": sorted(budgets(whose) or (), key=_left)}
        frame |= {"rules": rules, "live": live_for(whose, rules, tiers), "periods": _PERIODS, "tenant": tenant.strip()}
        frame |= {"since": since.strip(), "until": until.strip()}
        try:
            start, end = read_range(since, until_as_meant(since, until))
            period, traffic = _chosen(reader, whose, period, start, end)
            asked = Filters(kind=Kind.TRAFFIC, since=start, until=end)
            notes = () if traffic.total.requests else why_empty(reader, viewer, whose, asked, rules)
        except Refusal as refusal:
            return page(
                request, "overview.html", refusal.problem.status, outage=refusal.message, period=period, **frame
            )
        span = {"since": f"{traffic.since:%Y-%m-%dT%H:%MZ}", "until": end and f"{traffic.until:%Y-%m-%dT%H:%MZ}"}
        listed = partial(formats.link, "/decisions", tenant=tenant, kind="traffic", **span)
        about = {"notes": notes, "widened": _is_wider(traffic, start, end)}
        figures = {"traffic": traffic, "listed": listed, "charts": _charts(traffic, listed), "each": _width(traffic)}
        return page(request, "overview.html", outage=None, period=period, **about, **figures, **frame)

    return router


def _left(budget: BudgetState) -> float:
    return 1 - (budget.spent_eur + budget.reserved_eur) / budget.amount_eur if budget.amount_eur else 0


def _chosen(
    reader: Reader, tenant: str | None, period: Period | None, since: datetime | None, until: datetime | None
) -> tuple[Period | None, Overview]:
    """`since` takes the place of the period, and `until` of now."""
    if since:
        return None, reader.overview(tenant, since, until)
    if until:
        period, until = period or "30d", max(until, _EPOCH)
        return period, reader.overview(tenant, until - _PERIODS[period][1], until)
    return (period, _read(reader, tenant, period)) if period else _fitting(reader, tenant)


def _read(reader: Reader, tenant: str | None, period: Period) -> Overview:
    return reader.overview(tenant, datetime.now(UTC) - _PERIODS[period][1])


def _fitting(reader: Reader, tenant: str | None) -> tuple[Period, Overview]:
    """The last day, unless a shorter period holds all of its traffic, or it has none."""
    day = _read(reader, tenant, "24h")
    if not day.total.requests:
        return "30d", _read(reader, tenant, "30d")
    shorter: tuple[Period, ...] = ("15m", "1h")
    for period in shorter:
        if (traffic := _read(reader, tenant, period)).total.requests >= day.total.requests:
            return period, traffic
    return "24h", day


def _is_wider(traffic: Overview, since: datetime | None, until: datetime | None) -> bool:
    """By a minute or more."""
    added = ((since or traffic.since) - traffic.since, traffic.until - (until or traffic.until))
    return max(added).total_seconds() >= MINUTE


def _width(traffic: Overview) -> str:
    seconds = traffic.bucket_seconds
    return {MINUTE: "minute", HOUR: "hour", DAY: "day"}.get(seconds, f"{seconds // DAY} days")


def _charts(traffic: Overview, listed: Callable[..., str]) -> dict[str, Chart]:
    total = traffic.total
    # A request counts by its first attempt.
    requests = partial(listed, firstAttempt="true")
    tiers = palette(_named(total.by_tier), TIER_COLOURS, lambda name: listed(tier=name))
    tiers[""] = Series("default upstream", "s-none", listed(tier=DEFAULT_UPSTREAM))
    places = {name: Series(name, colour, listed(jurisdiction=name)) for name, colour in _PLACE_COLOURS.items()}
    places[""] = Series(UNKNOWN, "s-none", listed(jurisdiction=UNKNOWN))
    classes = palette(_named(total.by_class), CLASS_COLOURS, lambda name: requests(highestClass=name))
    classes[""] = Series("no class", "s-none", requests(dataClass=NO_CLASS))
    classes[ONLY_ASSUMED] = Series("only assumed", "s-other", requests(highestClass=NO_CLASS, assumed="true"))
    blocked, saved = Series("blocked", "s-blocked", requests(outcome="BLOCK")), Series("saved", "s-none")
    span = (traffic.until - traffic.since).total_seconds()
    times = "%d %b %Y" if traffic.bucket_seconds >= DAY else "%d %b %H:%M" if span >= DAY else "%H:%M"

    def chart(values: Callable[[Bucket], Mapping[Series, float]], show: Callable[[float], str]) -> Chart:
        return stacked([(bucket.start, values(bucket)) for bucket in traffic.buckets], times, show)

    return {
        "tiers": chart(lambda each: _grouped(each.by_tier, tiers) | {blocked: each.blocked}, formats.count),
        "places": chart(lambda each: _grouped(each.by_jurisdiction, places), formats.count),
        "classes": chart(lambda each: _grouped(each.by_class, classes), formats.count),
        "cost": chart(lambda each: _grouped(each.cost_by_tier, tiers) | {saved: each.savings_eur}, formats.money),
    }


def _named(totals: Mapping[str, int]) -> dict[str, int]:
    return {name: total for name, total in totals.items() if name not in ("", ONLY_ASSUMED)}


def _grouped(values: Mapping[str, float], series: Mapping[str, Series]) -> dict[Series, float]:
    sums: defaultdict[Series, float] = defaultdict(float)
    for name, value in values.items():
        sums[series[name]] += value
    return dict(sums)
