"""The hard constraints. Each check gives a tier's first failure, or None.

A check that reads more of a request than its classes, API and needs must also be known to `screening`.
"""

from decision.document import euros
from decision.engine.case import Case
from decision.engine.residency import listed
from decision.snapshot import Policy, Tier
from decision.vocabulary import Capability, Reason
from decision.walk import Exclusion

_NEEDS = {need: Reason(f"capabilities.{need}") for need in Capability}
_TOOLS = Capability.TOOLS
# These belong to the Responses API, at the tier that is known to hold the response.
_ON_A_RESPONSE = (
    "GET /v1/responses/{id}",
    "DELETE /v1/responses/{id}",
    "POST /v1/responses/{id}/cancel",
    "GET /v1/responses/{id}/input_items",
)


def first_failure(case: Case, policy: Policy, tier: Tier, cap_cost: bool = True) -> Exclusion | None:
    """For a routed request. This is the order in which failures are reported."""
    elsewhere = _binding(case, tier) or _holding(case, tier)
    return (
        # State that is known to be at another tier is foreign here too, but that is not why this one is out.
        (None if elsewhere else key_failure(case, tier))
        or case.forbidden.get(tier.name)
        or _capabilities(case, policy, tier)
        or _security(case, tier)
        or (_cost(case, policy.max_cost, tier) if cap_cost and policy.max_cost is not None else None)
        or elsewhere
        or _health(case, tier)
        or _load(case, tier)
    )


def first_named_failure(case: Case, policy: Policy | None, tier: Tier) -> Exclusion | None:
    """For a model that the caller named: only whether it may, not whether it is a good choice."""
    return (
        _candidacy(policy, tier)
        or key_failure(case, tier)
        or case.forbidden.get(tier.name)
        or _security(case, tier)
        or _holding(case, tier)
        or _load(case, tier)
    )


def first_bodiless_failure(case: Case, policy: Policy | None, tier: Tier) -> Exclusion | None:
    """The tier that holds a response is asked for it, even if it has since ceased to be a candidate."""
    chosen = None if tier.name == case.live.bound_tier else _candidacy(policy, tier)
    return chosen or key_failure(case, tier) or case.forbidden.get(tier.name) or _holding(case, tier)


def key_failure(case: Case, tier: Tier) -> Exclusion | None:
    """Whether the tier's key may be used for this. No policy can switch it off."""
    return _ownership(case, tier) or _operation(case, tier)


def serves_operation(case: Case, tier: Tier) -> bool:
    request = case.facts.request
    return (
        not request.beyond_inference
        or tier.lists(request.operation)
        or (request.operation in _ON_A_RESPONSE and tier.name == case.live.bound_tier)
    )


def limits_risk(policy: Policy | None, tiers: list[Tier]) -> bool:
    return bool(policy and policy.deny_risk_above is not None) or any(tier.max_risk_score < 1 for tier in tiers)


def _candidacy(policy: Policy | None, tier: Tier) -> Exclusion | None:
    if policy and policy.narrows_candidates and tier.name not in (*policy.candidates, policy.fallback_tier):
        required = f"{policy.key} permits {listed(policy.candidates)}"
        return Exclusion(tier.name, Reason.CANDIDATES, required, "the tier is not among them")
    return None


def _ownership(case: Case, tier: Tier) -> Exclusion | None:
    if tier.name in case.live.foreign_at:
        required = "what the provider holds must have been issued to the tenant, or be declared for it"
        return Exclusion(tier.name, Reason.FOREIGN_STATE, required, "the request names an id that is neither")
    return None


def _operation(case: Case, tier: Tier) -> Exclusion | None:
    if tier.has_key and not serves_operation(case, tier):
        required = "the tier's key serves only inference and upstream.operations"
        return Exclusion(tier.name, Reason.OPERATION, required, f"the request is {case.facts.request.operation}")
    return None


def _capabilities(case: Case, policy: Policy, tier: Tier) -> Exclusion | None:
    request, offered = case.facts.request, tier.capabilities
    if not policy.require_capabilities <= offered:
        required = f"the policy requires {listed(policy.require_capabilities)}"
        return Exclusion(tier.name, Reason.REQUIRE_CAPABILITIES, required, f"the tier offers {listed(offered)}")
    if request.api not in tier.apis:
        required = f"the request uses {request.api}"
        return Exclusion(tier.name, Reason.API, required, f"the tier serves {listed(tier.apis)}")
    for need in request.needs:
        if need not in offered:
            return Exclusion(tier.name, _NEEDS[need], f"the request needs {need}", f"the tier offers {listed(offered)}")
    if (tokens := case.context_tokens) > tier.context_window:
        required = f"the request needs {tokens} tokens"
        return Exclusion(tier.name, Reason.CONTEXT_WINDOW, required, f"the tier holds {tier.context_window}")
    return None


def _security(case: Case, tier: Tier) -> Exclusion | None:
    risk = case.findings.risk_score
    if risk is not None and risk > tier.max_risk_score:
        required = f"the tier accepts a risk of {tier.max_risk_score:g}"
        return Exclusion(tier.name, Reason.MAX_RISK, required, f"the request has {risk:g}")
    if not tier.tool_calling_allowed and _TOOLS in case.facts.request.needs:
        return Exclusion(tier.name, Reason.TOOL_CALLING, "the tier forbids tool calls", "the request has tools")
    return None


def _cost(case: Case, limit: int, tier: Tier) -> Exclusion | None:
    if (cost := case.cost(tier)) > limit:
        required = f"the policy allows EUR {euros(limit):.6f}"
        return Exclusion(tier.name, Reason.MAX_COST, required, f"the estimate is EUR {euros(cost):.6f}")
    return None


def _binding(case: Case, tier: Tier) -> Exclusion | None:
    issuer = case.live.bound_tier
    if issuer is not None and issuer != tier.name:
        required = f"the conversation holds state issued by {issuer}"
        return Exclusion(tier.name, Reason.BOUND_STATE, required, "this tier cannot read it")
    return None


def _holding(case: Case, tier: Tier) -> Exclusion | None:
    if (holders := case.live.holders) and tier.name not in holders:
        required = f"the request names state that is held for {listed(holders)}"
        return Exclusion(tier.name, Reason.BOUND_STATE, required, "this tier cannot read it")
    return None


def _health(case: Case, tier: Tier) -> Exclusion | None:
    if tier.name in case.live.unhealthy:
        return Exclusion(tier.name, Reason.UNHEALTHY, "the tier must be healthy", "its recent requests failed")
    return None


def _load(case: Case, tier: Tier) -> Exclusion | None:
    if tier.name in case.live.full:
        return Exclusion(tier.name, Reason.FULL, "the tier must be below capacity.maxConcurrent", "it is full")
    return None
