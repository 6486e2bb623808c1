"""Reads the state of tiers and budgets for people and for Prometheus."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from time import time
from typing import Any, TypeVar

from decision import globs
from decision.document import euros
from decision.engine.policies import reachable_policies
from decision.snapshot import Policy, Snapshot, Tier
from routed_extproc.live.conditions import Conditions
from routed_extproc.live.health import Health
from routed_extproc.live.posteriors import usual_cost_factor
from routed_extproc.live.spend import AGENT_SEPARATOR, day_of, period_of, resets_at
from routed_extproc.live.store import Store, StoreError
from routed_extproc.live.view import BudgetState, TierState

T = TypeVar("T")

_PATIENCE_SECONDS = 5


class Monitor:
    def __init__(self, store: Store, snapshot: Callable[[], Snapshot | None]) -> None:
        """Make it in the event loop that uses the store."""
        self._store = store
        self._snapshot = snapshot
        self._loop = asyncio.get_running_loop()

    def tiers(self, tenant: str | None = None) -> dict[str, TierState] | None:
        """Blocks, so call it from another thread. None while the store does not answer."""
        return self._wait_for(self._read(tenant))

    def budgets(self, tenant: str | None = None) -> list[BudgetState] | None:
        """Blocks as `tiers` does. Lists those who have spent in this period, and to whom a budget applies."""
        snapshot, day = self._snapshot(), day_of(time())
        if snapshot is None:
            return []
        states = {}
        for period in {policy.budget.period for policy in snapshot.policies if policy.budget}:
            if (totals := self._wait_for(self._store.totals_of(period_of(day, period)))) is None:
                return None
            for name, total in totals.items():
                whose, has_agent, agent = name.partition(AGENT_SEPARATOR)
                if tenant not in (None, whose):
                    continue
                per, who = ("agent", agent) if has_agent else ("tenant", None)
                for policy in reachable_policies(snapshot, whose, agent) if has_agent else _of_tenant(snapshot, whose):
                    if (budget := policy.budget) and (budget.per, budget.period) == (per, period):
                        amounts = euros(budget.amount), euros(total.settled), euros(total.reserved)
                        states[whose, who or "", policy.key] = BudgetState(
                            policy.key, whose, who, period, *amounts, resets_at(budget, day), not policy.observes
                        )
        return [state for _, state in sorted(states.items())]

    def _wait_for(self, call: Coroutine[Any, Any, T]) -> T | None:
        try:
            return asyncio.run_coroutine_threadsafe(call, self._loop).result(_PATIENCE_SECONDS)
        except (TimeoutError, StoreError):
            return None

    async def _read(self, tenant: str | None) -> dict[str, TierState] | None:
        snapshot, now = self._snapshot(), time()
        tiers = snapshot.tiers if snapshot else {}
        seen = await self._store.look((), list(tiers), now)
        if not seen.whole:
            return None
        conditions, loads = Conditions.decode(seen.conditions), zip(tiers.values(), seen.in_flight, strict=True)
        return {tier.name: _state(tier, in_flight, conditions, tenant, now) for tier, in_flight in loads}


def _state(tier: Tier, in_flight: int, conditions: Conditions, tenant: str | None, now: float) -> TierState:
    health, posterior = conditions.health.get(tier.name) or Health(), conditions.posterior(tier.name, now)
    served = conditions.successes(tier.name)
    # The operator sees the health that callers without a tenant meet. Often there are no other callers.
    outages = health.outages(tenant or "", "", now)
    # One endpoint or key speaks for the tier only while nothing else succeeds there.
    outages += [each for each in health.narrow_outages(tenant or "", now) if each.since > served.at]
    return TierState(
        "healthy" if not outages else "down" if any(now < streak.retry_at for streak in outages) else "testing",
        health.tenants_down(now) if tenant is None else 0,
        in_flight,
        tier.max_concurrent,
        posterior.expected(tier.p50_ms, usual_cost_factor(conditions.posteriors.values())),
        round(posterior.successes + posterior.failures, 1),
    )


def _of_tenant(snapshot: Snapshot, tenant: str) -> Iterator[Policy]:
    """The policies that can govern some agent of the tenant without a hint."""
    for policy in snapshot.policies:
        if globs.admits(policy.scope.tenants, tenant):
            yield policy
            if all(not each or "*" in each for each in (policy.scope.agents, policy.scope.paths)):
                break
