"""Decides many captured requests, and adds the decisions up."""

from collections import Counter
from dataclasses import dataclass, field

from decision.document import euros
from decision.facts import Live
from decision.vocabulary import DEFAULT_UPSTREAM
from routed_extproc.ground.refusals import Refusal
from routed_extproc.offline.captured import Captured
from routed_extproc.offline.following import Follower
from routed_extproc.offline.inputs import InputError
from routed_extproc.offline.router import OfflineRouter
from routed_extproc.serving.pipeline import Ruling


def rule_on(router: OfflineRouter | Follower, captured: Captured) -> Ruling:
    """Raises `InputError` for a request that could not be read, or that the router would refuse undecided."""
    if captured.request is None:
        raise InputError(f"{captured}: {captured.problem}")
    try:
        if isinstance(router, Follower):
            return router.decide(captured.request, captured.answer, captured.tap.time if captured.tap else None)
        return router.decide(captured.request)
    except Refusal as refusal:
        raise InputError(f"{captured}: refused with {refusal.problem.status}: {refusal.message}") from None


@dataclass
class Totals:
    errors: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    tiers: Counter[str] = field(default_factory=Counter)
    data_classes: Counter[str] = field(default_factory=Counter)
    eliminations: Counter[str] = field(default_factory=Counter)
    blocks: Counter[str] = field(default_factory=Counter)
    # In micro-EUR, so that a long sum stays exact.
    cost_by_tier: Counter[str] = field(default_factory=Counter)
    savings: int = 0
    # Requests that refer to what a provider holds, where no earlier answer told which.
    untraced: int = 0
    # Under policies that only observe: what enforcing would have done.
    observed: Counter[str] = field(default_factory=Counter)

    def add(self, ruling: Ruling) -> None:
        decision, live = ruling.decision, ruling.facts.live or Live()
        self.untraced += ruling.facts.request.server_history and not (live.bound_tier or live.holders)
        self.outcomes[decision.outcome.value] += 1
        self.data_classes.update([decision.data_class] if decision.data_class else [])
        self.observed.update([decision.observed.would.label] if decision.observed else [])
        self.eliminations.update(exclusion.rule.value for exclusion in ruling.walk.exclusions)
        if block := ruling.walk.block:
            self.blocks.update(block.causes)
            return
        tier = decision.selected_tier or DEFAULT_UPSTREAM
        self.tiers[tier] += 1
        self.cost_by_tier[tier] += round((decision.estimated_cost_eur or 0) * 1e6)
        self.savings += round((decision.estimated_savings_eur or 0) * 1e6)

    def summary(self) -> dict[str, object]:
        return {
            "requests": self.outcomes.total() + self.errors,
            "errors": self.errors,
            "byOutcome": dict(self.outcomes.most_common()),
            "byTier": dict(self.tiers.most_common()),
            "byDataClass": dict(self.data_classes.most_common()),
            "byEliminationReason": dict(self.eliminations.most_common()),
            "byBlockReason": dict(self.blocks.most_common()),
            **({"byObservation": dict(self.observed.most_common())} if self.observed else {}),
            "estimatedCostEURByTier": {tier: euros(cost) for tier, cost in self.cost_by_tier.most_common()},
            "estimatedCostEUR": euros(self.cost_by_tier.total()),
            "estimatedSavingsEUR": euros(self.savings),
        }
