"""Builds the `Case` of a request: which checks failed, which classes apply, and which tiers those forbid."""

from decision.engine.case import NO_LIFTS, Case
from decision.engine.classes import Classes, resolve
from decision.engine.constraints import forbidden_tiers
from decision.engine.masking import lifts
from decision.engine.named import limits_risk
from decision.facts import NO_SIGNALS, Facts, Live
from decision.findings import Findings
from decision.snapshot import Budget, Policy, Snapshot, Tier
from decision.vocabulary import Uninspected


def uninspected_in(facts: Facts) -> tuple[Uninspected, ...]:
    """What the reader could not read, and history at a provider unless we know which tier holds all of it."""
    request, live = facts.request, facts.live or NO_SIGNALS
    if request.server_history and (live.partly_unknown or not (live.bound_tier or live.holders)):
        return tuple(dict.fromkeys((*request.uninspected, Uninspected.SERVER_HISTORY)))
    return request.uninspected


def appraise(
    snapshot: Snapshot,
    checks: Policy | None,
    facts: Facts,
    findings: Findings,
    budgets: tuple[Budget, ...],
    any_size: bool,
    observing: bool,
    tiers: list[Tier],
) -> Case:
    """`tiers` are those that the request's model could mean. `Case` explains the other arguments."""
    request, live = facts.request, facts.live or NO_SIGNALS
    degraded: tuple[str, ...] = ()
    classes = Classes()
    if not observing:
        degraded = _degraded(checks, tiers, facts, findings)
        classes = resolve(snapshot, checks, facts, live, findings, _doubt(checks, facts, live, degraded))
    output_tokens = snapshot.profile.default_output_tokens if request.output_tokens is None else request.output_tokens
    masks, unmasked = NO_LIFTS, classes.enforced
    if unmasked and checks and checks.masking:
        masks = lifts(snapshot, facts, live, classes)
        unmasked = tuple(name for name in unmasked if name not in masks.lifted)
    forbidden = forbidden_tiers(snapshot, unmasked)
    return Case(
        snapshot,
        checks,
        facts,
        live,
        findings,
        classes,
        forbidden,
        output_tokens,
        degraded,
        any_size,
        budgets,
        observing,
        masks,
    )


def _degraded(policy: Policy | None, tiers: list[Tier], facts: Facts, findings: Findings) -> tuple[str, ...]:
    """The checks that failed. A missing risk score is one, if the policy or a tier in question limits the risk."""
    if findings.risk_score is not None or facts.request.bodiless:
        return findings.degraded
    return (
        tuple(dict.fromkeys((*findings.degraded, "risk:missing"))) if limits_risk(policy, tiers) else findings.degraded
    )


def _doubt(policy: Policy | None, facts: Facts, live: Live, degraded: tuple[str, ...]) -> str | None:
    """Why the request may hold data that nobody found, if it may. It is then treated as if it did."""
    if degraded:
        return "detection failed"
    if facts.parent_unknown:
        return "the parent's classes are unknown"
    if live.conversation_unknown:
        return "the conversation's classes are unknown"
    if (uninspected := uninspected_in(facts)) and (policy is None or policy.restrict_uninspected):
        return f"uninspected {', '.join(uninspected)}"
    return None
