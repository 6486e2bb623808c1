"""Decides a request for an alias: constraints, then the fallback if need be, and only then scores."""

from decision.document import Candidate, euros
from decision.engine.blocks import block_for, blocked, too_risky
from decision.engine.case import Case, Conclusion, by_tier, eliminated
from decision.engine.constraints import first_failure
from decision.engine.residency import listed
from decision.engine.scoring import choose
from decision.engine.screening import screen
from decision.snapshot import Policy
from decision.vocabulary import Api, Capability, Outcome
from decision.walk import Block, Exclusion


def route(case: Case, policy: Policy) -> Conclusion:
    if refusal := too_risky(case, policy, policy.candidates) or _mixed_embedding_spaces(case, policy):
        return refusal
    if case.degraded:
        return _fall_back(case, policy, "classification degraded", ())
    screened = screen(case, policy)
    if screened.survivors:
        return choose(case, policy, screened.survivors, screened.exclusions)
    return _fall_back(case, policy, "no candidate satisfies the hard constraints", screened.exclusions)


def _mixed_embedding_spaces(case: Case, policy: Policy) -> Conclusion | None:
    """Vectors from two spaces in one index would be silently wrong."""
    if case.facts.request.api is not Api.EMBEDDINGS:
        return None
    tiers = (case.snapshot.tiers[name] for name in (*policy.candidates, policy.fallback_tier) if name)
    spaces = {tier.embedding_space for tier in tiers if Capability.EMBEDDINGS in tier.capabilities}
    if len(spaces) < 2:
        return None
    advice = "Name an embedding model, or give the policy's embedding tiers one embeddingSpace."
    return blocked(f"the candidates' embedding spaces differ ({listed(spaces)})", Block(("embeddingSpace",), advice))


def _fall_back(case: Case, policy: Policy, why: str, exclusions: tuple[Exclusion, ...]) -> Conclusion:
    if policy.fallback_tier is None:
        return _nowhere(case, f"{why}, and the policy has no fallbackDecision.tier", exclusions)
    tier = case.snapshot.tiers[policy.fallback_tier]
    if failure := first_failure(case, policy, tier, cap_cost=not case.degraded):
        exclusions = exclusions if failure in exclusions else (*exclusions, failure)
        return _nowhere(case, f"{why}, and fallbackDecision.tier fails {failure.rule}", exclusions)
    selected = Candidate(tier.name, None, tier.quality_for(case.findings.task), euros(case.cost(tier)), selected=True)
    candidates = by_tier([*eliminated(exclusions), selected])
    reason = f"{why}; using fallbackDecision.tier"
    return Conclusion(Outcome.ROUTE, reason, tier, candidates, exclusions, savings=0, fallback=True)


def _nowhere(case: Case, reason: str, exclusions: tuple[Exclusion, ...]) -> Conclusion:
    advice = "Change the request, or ask the operator for a tier that can take it."
    block = block_for(case, exclusions, advice, "degraded" if case.degraded else None)
    return blocked(reason, block, exclusions, fallback=True)
