"""The metrics that the supervisor reads off its own state when it is scraped."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from heapq import nlargest

import msgspec

from routed_extproc.live.view import BudgetState, TierState
from routed_extproc.snapshots.status import SnapshotStatus

# There can be one for each agent, and each makes three series. Those nearest to being spent are the ones to alert on.
MOST_BUDGETS = 1000


class Measure(msgspec.Struct, frozen=True):
    """A gauge or, if its name ends in `_total`, a counter."""

    name: str
    help: str
    # The value, a value for each tuple of label values, or None if there is none now.
    value: float | Mapping[tuple[str, ...], float] | None
    labels: tuple[str, ...] = ()


class MetricSource(msgspec.Struct, frozen=True):
    """Read once for a scrape, in a thread of its own, so it may block."""

    name: str
    read: Callable[[], Sequence[Measure]]
    # What is shown when it fails or is late.
    otherwise: Sequence[Measure] = ()


def snapshot_readings(status: SnapshotStatus) -> list[Measure]:
    since = datetime.fromtimestamp(status.lease.issued_at, UTC) if status.lease else status.installed_at
    age = max(0.0, (datetime.now(UTC) - since).total_seconds()) if since else None
    info: dict[tuple[str, ...], float] = {(status.snapshot.hash,): 1} if status.snapshot else {}
    return [
        Measure("routed_snapshot_age_seconds", "Age of the snapshot in use.", age),
        Measure("routed_snapshot_info", "The snapshot in use.", info, ("hash",)),
        Measure("routed_snapshot_reload_errors_total", "Reloads that were refused.", status.rejections),
        Measure(
            "routed_snapshot_rejected",
            "1 while the newest resources are refused, or open for writing.",
            bool(status.rejection or status.waiting_for),
        ),
    ]


def budget_readings(budgets: Sequence[BudgetState]) -> list[Measure]:
    budgets = nlargest(MOST_BUDGETS, budgets, key=lambda each: each.spent_eur / (each.amount_eur or 1))

    def by_budget(name: str, text: str, value: Callable[[BudgetState], float]) -> Measure:
        labels = ("policy", "tenant", "agent", "period")
        return Measure(name, text, {(b.policy, b.tenant, b.agent or "", b.period): value(b) for b in budgets}, labels)

    return [
        by_budget("routed_budget_eur", "The budget for the period.", lambda each: each.amount_eur),
        by_budget("routed_budget_spent_eur", "Spent in the period, in all routers.", lambda each: each.spent_eur),
        by_budget("routed_budget_reserved_eur", "Reserved for requests in flight.", lambda each: each.reserved_eur),
    ]


def live_readings(tiers: Mapping[str, TierState] | None) -> list[Measure]:
    def by_tier(name: str, text: str, value: Callable[[TierState], float | None]) -> Measure:
        values = {tier: value(state) for tier, state in (tiers or {}).items()}
        return Measure(name, text, {(tier,): each for tier, each in values.items() if each is not None}, ("tier",))

    return [
        Measure("routed_live_store_up", "0 while live state cannot be read.", tiers is not None),
        by_tier("routed_tier_healthy", "0 while the tier is down.", lambda each: each.health == "healthy"),
        by_tier("routed_tier_down_tenants", "Tenants for which it is down.", lambda each: each.down_for_tenants),
        by_tier("routed_tier_in_flight", "Requests in flight, in all routers.", lambda each: each.in_flight),
        by_tier("routed_tier_max_concurrent", "The tier's ceiling.", lambda each: each.max_concurrent),
    ]
