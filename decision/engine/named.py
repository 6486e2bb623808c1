"""Decides a request that names its model. It is never rewritten, but it is no way round the constraints."""

from collections.abc import Callable
from functools import partial

from decision.document import Candidate, euros
from decision.engine.blocks import UNCHECKED, block_for, blocked, too_risky
from decision.engine.case import Case, Conclusion, by_tier, eliminated
from decision.engine.constraints import first_named_failure, key_failure, limits_risk
from decision.engine.residency import needs_known_tier
from decision.snapshot import Policy, Tier
from decision.vocabulary import Outcome, Reason
from decision.walk import Block, Exclusion


def pass_through(case: Case, policy: Policy | None, model: str, reason: str) -> Conclusion:
    tiers = case.snapshot.tiers_by_model.get(model, []) if model else tiers_listing_operation(case)
    if policy and not policy.enforce_named_models:
        permitted, exclusions = sift(tiers, partial(key_failure, case))
        if permitted or not tiers:
            return _passed(case, f"{reason}; namedModels: passThrough skips every check", permitted, exclusions)
        return refuse_model(case, policy, model, exclusions)
    if refusal := too_risky(case, policy, (tier.name for tier in tiers)):
        return refusal
    if not tiers:
        return _undeclared(case, policy, model) or _risk_unknown(case, policy, []) or _passed(case, reason, [], ())
    permitted, exclusions = sift(tiers, partial(first_named_failure, case, policy))
    if permitted:
        return _risk_unknown(case, policy, permitted) or _passed(case, reason, permitted, exclusions)
    return refuse_model(case, policy, model, exclusions)


def tiers_listing_operation(case: Case) -> list[Tier]:
    """Where a request that names no model can go."""
    return [tier for tier in case.snapshot.tiers.values() if tier.lists(case.facts.request.operation)]


def sift(tiers: list[Tier], check: Callable[[Tier], Exclusion | None]) -> tuple[list[Tier], tuple[Exclusion, ...]]:
    """The tiers that pass, and the failures of the others."""
    failures = list(map(check, tiers))
    return [tier for tier, failure in zip(tiers, failures, strict=True) if not failure], tuple(filter(None, failures))


def refuse_model(case: Case, policy: Policy | None, model: str, exclusions: tuple[Exclusion, ...]) -> Conclusion:
    subject = f"model {model!r}" if model else f"tier {exclusions[0].tier}"
    block = block_for(case, exclusions, f"Name another model{_or_alias(policy)}." if model else "Change the request.")
    return blocked(f"{subject} may not take this request: {exclusions[0]}", block, exclusions)


def _passed(case: Case, reason: str, tiers: list[Tier], exclusions: tuple[Exclusion, ...]) -> Conclusion:
    if not tiers:
        return Conclusion(Outcome.PASS_THROUGH, reason)
    # Of tiers with one model: the holder of the conversation's state, else the first healthy one by name.
    tier = min(tiers, key=lambda each: (each.name != case.live.bound_tier, each.name in case.live.unhealthy))
    selected = Candidate(tier.name, estimated_cost_eur=euros(case.cost(tier)), selected=True)
    return Conclusion(Outcome.PASS_THROUGH, reason, tier, by_tier([*eliminated(exclusions), selected]), exclusions)


def _undeclared(case: Case, policy: Policy | None, model: str) -> Conclusion | None:
    subject = f"no ModelTier declares model {model!r}" if model else "the request names no model that can be read"
    advice = f"Declare it as a ModelTier, or name a declared model{_or_alias(policy)}."
    if tier := case.snapshot.tiers.get(model):
        advice = f"That is a tier's name. Name its model, {tier.gateway_model!r}{_or_alias(policy)}."
    if policy and policy.narrows_candidates:
        return blocked(f"{subject}, and {policy.key} permits only its candidates", Block((Reason.CANDIDATES,), advice))
    if name := confining_class(case):
        advice = advice if model else "Without a model, its destination is unknown."
        block = block_for(case, (), advice, "undeclaredModel")
        return blocked(f"{subject}, so it may not receive data of class {name}", block)
    if holders := case.live.holders:
        reason = f"{subject}, and the request names state that is held for {', '.join(holders)}"
        return blocked(reason, Block((Reason.BOUND_STATE,), advice))
    return None


def confining_class(case: Case) -> str | None:
    """The highest class that applies and may not go just anywhere."""
    snapshot = case.snapshot
    return next(
        (name for name in case.classes.enforced if needs_known_tier(snapshot, snapshot.data_classes[name])), None
    )


def _risk_unknown(case: Case, policy: Policy | None, tiers: list[Tier]) -> Conclusion | None:
    """A missing score is not a low one. As for an alias, only the fallback tier serves without it."""
    is_fallback = policy and [tier.name for tier in tiers] == [policy.fallback_tier]
    if case.findings.risk_score is None and limits_risk(policy, tiers) and not is_fallback:
        block = Block(("degraded",), UNCHECKED, transient=True)
        return blocked("classification degraded, so the risk is unknown", block)
    return None


def _or_alias(policy: Policy | None) -> str:
    aliases = [alias for alias in policy.scope.model_aliases if "*" not in alias] if policy else []
    return f", or use {aliases[0]!r} and let the router choose" if aliases else ""
