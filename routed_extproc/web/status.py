"""What the router is serving now, for `routedctl routing show` and the overview."""

import time
from collections.abc import Callable

from fastapi import APIRouter, Response
from msgspec.structs import asdict

from decision import globs
from decision.snapshot import Policy, Snapshot, Tier
from routed_extproc.live.view import BudgetState, TierState
from routed_extproc.records.errors import StoreUnavailable
from routed_extproc.records.reader import Reader
from routed_extproc.snapshots.status import SnapshotStatus, Widening
from routed_extproc.web.auth import Caller
from routed_extproc.web.queries import scope
from routed_extproc.web.records import ROUTING, Org
from routed_extproc.web.schemas import json_response, responses
from routed_extproc.web.views import PolicyView, ReloadError, RoutingStatus, Rules, TierView, WideningView

RECENT = 10

_ERRORS = {"4XX": "The caller is refused"}

# The state of every tier as a tenant meets it, or None if it cannot be read. It is called from threads.
LiveTiers = Callable[[str | None], dict[str, TierState] | None]
# Likewise the spend against each budget.
LiveBudgets = Callable[[str | None], list[BudgetState] | None]


def routes(reader: Reader, status: Callable[[], SnapshotStatus], tiers: LiveTiers, budgets: LiveBudgets) -> APIRouter:
    """For `create_app`'s `guarded`. `status` is called from threads: pass `lambda: rollout.status`."""
    router = APIRouter(tags=["status"])

    @router.get(ROUTING, summary="Read the routing status", responses=responses(RoutingStatus, "Now", 200, _ERRORS))
    def routing_status(caller: Caller, org: Org, tenant: str = "") -> Response:
        """The snapshot in force and the latest decisions. A tenant sees only the policies that can match it."""
        whose = scope(caller, org, tenant)
        try:
            recent = reader.list(whose, limit=RECENT).decisions
        except StoreUnavailable:
            # Answer without the decisions: the rest of the status matters most during an outage.
            recent = None
        rules = rules_for(whose, status())
        return json_response(
            RoutingStatus(
                **asdict(rules), recent_decisions=recent, live=live_for(whose, rules, tiers), budgets=budgets(whose)
            )
        )

    return router


def rules_for(tenant: str | None, status: SnapshotStatus) -> Rules:
    """Diagnostics quote resources of any tenant, so only the view of all tenants has them."""
    snapshot, rejection = status.snapshot, status.rejection if tenant is None else None
    policies, tiers = _visible(snapshot, tenant) if snapshot else ([], [])
    lease, now = status.lease, time.time()
    return Rules(
        snapshot_hash=snapshot.hash if snapshot and (lease is None or lease.holds(now)) else None,
        installed_at=status.installed_at,
        snapshot=lease.freshness(now) if lease else None,
        tiers=tuple(map(TierView.of, tiers)),
        policies=tuple(map(PolicyView.of, policies)),
        warnings=status.warnings if tenant is None else (),
        last_reload_error=ReloadError(rejection.at, rejection.errors) if rejection else None,
        waiting_for=status.waiting_for if tenant is None else (),
        widenings=tuple(map(_widening_view, status.widenings)) if tenant is None else (),
    )


def _widening_view(found: Widening) -> WideningView:
    return WideningView(found.at, found.previous_hash, found.snapshot_hash, **asdict(found.comparison))


def live_for(tenant: str | None, rules: Rules, tiers: LiveTiers) -> dict[str, TierState] | None:
    states = tiers(tenant)
    return None if states is None else {each.name: states[each.name] for each in rules.tiers if each.name in states}


def _visible(snapshot: Snapshot, tenant: str | None) -> tuple[list[Policy], list[Tier]]:
    if tenant is None:
        return list(snapshot.policies), list(snapshot.tiers.values())
    policies = [policy for policy in snapshot.policies if globs.admits(policy.scope.tenants, tenant)]
    names = {name for policy in policies for name in (*policy.candidates, policy.fallback_tier)}
    return policies, [tier for tier in snapshot.tiers.values() if tier.name in names]
