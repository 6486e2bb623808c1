"""Decides a request that names its model. It is never rewritten, but it is no way round the constraints."""

from decision.document import Candidate, euros
from decision.engine.blocks import UNCHECKED, block_for, blocked, too_risky
from decision.engine.case import Case, Conclusion, by_tier, eliminated
from decision.engine.constraints import first_named_failure, limits_risk
from decision.engine.residency import needs_known_tier
from decision.snapshot import Policy, Tier
from decision.vocabulary import Outcome, Reason
from decision.walk import Block, Exclusion


def pass_through(case: Case, policy: Policy | None, model: str, reason: str) -> Conclusion:
    tiers = case.snapshot.tiers_by_model.get(model, [])
    if policy and not policy.enforce_named_models:
        return _passed(case, f"{reason}; namedModels: passThrough skips every check", tiers, ())
    if refusal := too_risky(case, policy, (tier.name for tier in tiers)):
        return refusal
    if not tiers:
        return _undeclared(case, policy, model) or _risk_unknown(case, policy, []) or _passed(case, reason, [], ())
    failures = {tier.name: first_named_failure(case, policy, tier) for tier in tiers}
    exclusions = tuple(filter(None, failures.values()))
    if permitted := [tier for tier in tiers if not failures[tier.name]]:
        return _risk_unknown(case, policy, permitted) or _passed(case, reason, permitted, exclusions)
    block = block_for(case, exclusions, f"Name another model{_or_alias(policy)}.")
    return blocked(f"model {model!r} may not take this request: {exclusions[0]}", block, exclusions)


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
    for name in case.classes.enforced:
        if needs_known_tier(case.snapshot, case.snapshot.data_classes[name]):
            advice = advice if model else "Without a model, its destination is unknown."
            block = block_for(case, (), advice, "undeclaredModel")
            return blocked(f"{subject}, so it may not receive data of class {name}", block)
    return None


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
