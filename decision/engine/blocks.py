"""Conclusions that forward nothing, each with advice that its reader can act on."""

from collections.abc import Iterable

from decision.engine.case import Case, Conclusion, by_tier, eliminated
from decision.snapshot import Policy
from decision.vocabulary import Outcome, Reason
from decision.walk import Block, Exclusion

_PASSING = {Reason.UNHEALTHY, Reason.FULL}
_LATER = "Try again shortly."
UNCHECKED = f"The request could not be fully checked. {_LATER}"


def blocked(reason: str, block: Block, exclusions: tuple[Exclusion, ...] = (), *, fallback: bool = False) -> Conclusion:
    candidates = by_tier(eliminated(exclusions))
    return Conclusion(Outcome.BLOCK, reason, None, candidates, exclusions, fallback=fallback, block=block)


def too_risky(case: Case, policy: Policy | None, tiers: Iterable[str]) -> Conclusion | None:
    risk, limit = case.findings.risk_score, policy.deny_risk_above if policy else None
    if risk is None or limit is None or risk <= limit:
        return None
    required, actual = f"the policy accepts a risk of {limit:g}", f"the request has {risk:g}"
    return blocked(
        f"risk score {risk:g} exceeds denyIfRiskScoreAbove {limit:g}",
        Block((Reason.DENY_RISK.value,), "Remove the text that reads as a prompt injection."),
        tuple(Exclusion(name, Reason.DENY_RISK, required, actual) for name in tiers),
    )


def block_for(case: Case, exclusions: tuple[Exclusion, ...], advice: str, cause: str | None = None) -> Block:
    """Why every tier failed. `advice` stands unless the state of the router or the conversation gives better."""
    rules = {exclusion.rule for exclusion in exclusions}
    causes = (*([cause] if cause else []), *(rule.value for rule in Reason if rule in rules))
    if rules & _PASSING:
        return Block(causes, _LATER, transient=True)
    if case.degraded or case.live.conversation_unknown:
        return Block(causes, UNCHECKED, transient=True)
    if Reason.FOREIGN_STATE in rules:
        advice = "Send the content itself, or ask the operator to declare the id in the tier's providerState."
    elif Reason.OPERATION in rules:
        advice = f"Ask the operator to add {case.facts.request.operation} to the tier's upstream.operations."
    elif Reason.BOUND_STATE in rules and case.live.holders:
        advice = f"What it names is held for {', '.join(case.live.holders)}, which cannot take it. Leave that out."
    elif Reason.BOUND_STATE in rules:
        advice = f"This conversation is tied to {case.live.bound_tier}, which cannot take it. Start a new conversation."
    elif case.classes.assumed and (cause or any(exclusion.tier in case.forbidden for exclusion in exclusions)):
        advice += " Content that cannot be inspected counts as sensitive, unless the policy sets uninspected: allow."
    return Block(causes, advice)
