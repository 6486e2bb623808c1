"""The metrics that the supervisor reads off its own state when it is scraped."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import msgspec

from routed_extproc.live.view import TierState
from routed_extproc.runtime.status import SnapshotStatus


class Reading(msgspec.Struct, frozen=True):
    """A gauge or, if its name ends in `_total`, a counter."""

    name: str
    help: str
    # Called in a thread. Gives the value, a value for each tuple of label values, or None if there is none now.
    read: Callable[[], float | Mapping[tuple[str, ...], float] | None]
    labels: tuple[str, ...] = ()


def snapshot_readings(status: Callable[[], SnapshotStatus]) -> list[Reading]:
    def age() -> float | None:
        lease = status().lease
        since = datetime.fromtimestamp(lease.issued_at, UTC) if lease else status().installed_at
        return max(0.0, (datetime.now(UTC) - since).total_seconds()) if since else None

    def info() -> dict[tuple[str, ...], float]:
        snapshot = status().snapshot
        return {(snapshot.hash,): 1} if snapshot else {}

    return [
        Reading("routed_snapshot_age_seconds", "Age of the snapshot in use.", age),
        Reading("routed_snapshot_info", "The snapshot in use.", info, ("hash",)),
        Reading("routed_snapshot_reload_errors_total", "Reloads that were refused.", lambda: status().rejections),
        Reading(
            "routed_snapshot_rejected",
            "1 while the newest resources are refused, or open for writing.",
            lambda: _refused(status()),
        ),
    ]


def spool_readings(backlog_bytes: Callable[[], float]) -> list[Reading]:
    return [Reading("routed_spool_backlog_bytes", "Records that are not yet in the database.", backlog_bytes)]


def live_readings(tiers: Callable[[], Mapping[str, TierState] | None]) -> list[Reading]:
    def by_tier(name: str, text: str, value: Callable[[TierState], float | None]) -> Reading:
        def read() -> dict[tuple[str, ...], float]:
            values = {tier: value(state) for tier, state in (tiers() or {}).items()}
            return {(tier,): float(each) for tier, each in values.items() if each is not None}

        return Reading(name, text, read, ("tier",))

    return [
        Reading("routed_live_store_up", "0 while live state cannot be read.", lambda: float(tiers() is not None)),
        by_tier("routed_tier_healthy", "0 while the tier is down.", lambda each: each.health == "healthy"),
        by_tier("routed_tier_down_tenants", "Tenants for which it is down.", lambda each: each.down_for_tenants),
        by_tier("routed_tier_in_flight", "Requests in flight, in all routers.", lambda each: each.in_flight),
        by_tier("routed_tier_max_concurrent", "The tier's ceiling.", lambda each: each.max_concurrent),
    ]


def _refused(status: SnapshotStatus) -> float:
    return float(bool(status.rejection or status.waiting_for))
