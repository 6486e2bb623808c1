"""Refuses a request that its upstream could hand on to somewhere that it may not go."""

from functools import partial

from decision.engine.blocks import block_for, blocked
from decision.engine.case import Case, Conclusion
from decision.engine.constraints import first_named_failure, serves_operation
from decision.engine.named import confining_class, pass_through, refuse_model, sift
from decision.snapshot import Policy, Tier
from decision.vocabulary import PLACE_IN_PATH, Outcome


def refuse_onward(case: Case, policy: Policy | None, decided: Conclusion) -> Conclusion | None:
    """`decided` would forward the request."""
    checks_names = policy is None or policy.enforce_named_models
    for model in case.facts.request.further_models if checks_names else ():
        if (anywhere := pass_through(case, policy, model, "")).block:
            return anywhere
        if case.facts.request.further_at_upstream and (refusal := _further_model(case, policy, decided.tier, model)):
            return refusal
    if checks_names or decided.outcome is Outcome.ROUTE:
        return _steering(case, policy, decided.tier) or _unknown_operation(case, policy, decided.tier)
    return None


def _further_model(case: Case, policy: Policy | None, first: Tier | None, model: str) -> Conclusion | None:
    """The upstream looks the name up, not we. So only the tiers there count, and each of them must pass."""
    url = first.url if first else None
    there = [tier for tier in case.snapshot.tiers_by_model.get(model, []) if tier.url == url]
    if not there:
        where = f"the upstream of {first.name}" if first else "the default upstream"
        advice = "Leave it out, or declare it as a ModelTier with that upstream."
        return _unknown_place(
            case, policy, f"no ModelTier declares model {model!r} at {where}", advice, "undeclaredModel"
        )
    # One address can serve a model from another region for each key.
    same_key = [tier for tier in there if first and first.upstream and tier.account == first.account]
    _, exclusions = sift(same_key or there, partial(first_named_failure, case, policy))
    return refuse_model(case, policy, model, exclusions) if exclusions else None


def _steering(case: Case, policy: Policy | None, tier: Tier | None) -> Conclusion | None:
    # The request's path goes below the tier's, so it cannot leave a location that the tier's URL names.
    is_pinned = tier is not None and "/locations/" in (tier.url or "")
    fields = ", ".join(each for each in case.facts.request.steering if not (is_pinned and each == PLACE_IN_PATH))
    if not fields:
        return None
    return _unknown_place(
        case, policy, f"{fields} could send the request elsewhere", f"Leave out {fields}.", "steering"
    )


def _unknown_operation(case: Case, policy: Policy | None, tier: Tier | None) -> Conclusion | None:
    """A gateway passes such a path on to a provider of its own choice, whatever the model."""
    if tier is None or serves_operation(case, tier):
        return None
    # A tier's own address is one of the policy's candidates whatever the path. It is doubted only for protected data.
    policy = None if tier.upstream else policy
    subject = f"{case.facts.request.operation} is not known to go to the model that it names"
    advice = "If it does, give the tier its own upstream.url and add it to upstream.operations."
    return _unknown_place(case, policy, subject, advice, "steering")


def _unknown_place(case: Case, policy: Policy | None, subject: str, advice: str, cause: str) -> Conclusion | None:
    """Only a request that may go anywhere may go where nobody has described."""
    if name := confining_class(case):
        limit = f"data of class {name} may go only to the tiers that allow it"
    elif policy and policy.narrows_candidates:
        limit = f"{policy.key} permits only its candidates"
    elif case.live.holders:
        limit = f"it names state that is held for {', '.join(case.live.holders)}"
    else:
        return None
    return blocked(f"{subject}, and {limit}", block_for(case, (), advice, cause))
