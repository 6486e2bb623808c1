"""The engine: a total function from a snapshot, facts and findings to a decision and its reasons."""

from typing import NamedTuple

from decision import globs
from decision.document import OFFLINE_ID, Classification, Decision, Parameters, RequestSummary, euros
from decision.engine.case import Case, Conclusion
from decision.engine.classes import resolve
from decision.engine.named import pass_through
from decision.engine.policies import Governance, govern
from decision.engine.residency import forbidden_tiers
from decision.engine.routed import route
from decision.facts import Facts, Live
from decision.findings import Findings
from decision.snapshot import Policy, Snapshot
from decision.vocabulary import Capability, Effort, Outcome, Uninspected
from decision.walk import Walk

__all__ = ["Verdict", "decide"]

_NO_SIGNALS = Live()


class Verdict(NamedTuple):
    decision: Decision
    walk: Walk


def decide(snapshot: Snapshot, facts: Facts, findings: Findings) -> Verdict:
    """Reads nothing but its arguments. The decision has `OFFLINE_ID` and no latency until a router stamps it."""
    request, live = facts.request, facts.live or _NO_SIGNALS
    governance = govern(snapshot, facts)
    policy, checks = governance.policy, governance.checks
    is_alias = policy is not None and request.routable and globs.any_matches(policy.scope.model_aliases, request.model)
    degraded = _degraded(snapshot, checks, is_alias, facts, findings)
    uninspected = request.uninspected
    if request.server_history and live.bound_tier is None:
        uninspected = tuple(dict.fromkeys((*uninspected, Uninspected.SERVER_HISTORY)))
    classes = resolve(snapshot, checks, facts, live, findings, _doubt(checks, facts, live, degraded, uninspected))
    output_tokens = snapshot.profile.default_output_tokens if request.output_tokens is None else request.output_tokens
    forbidden = forbidden_tiers(snapshot, classes.enforced)
    case = Case(snapshot, facts, live, findings, classes, forbidden, output_tokens, degraded)
    return _verdict(case, governance, _conclude(case, governance, is_alias), uninspected)


def _degraded(
    snapshot: Snapshot, policy: Policy | None, is_alias: bool, facts: Facts, findings: Findings
) -> tuple[str, ...]:
    if findings.risk_score is not None or facts.request.bodiless:
        return findings.degraded
    named = snapshot.tiers_by_model.get(facts.request.model, [])
    tiers = [snapshot.tiers[name] for name in policy.candidates] if policy and is_alias else named
    required = (policy and policy.deny_risk_above is not None) or any(tier.max_risk_score < 1 for tier in tiers)
    return tuple(dict.fromkeys((*findings.degraded, "risk:missing"))) if required else findings.degraded


def _doubt(
    policy: Policy | None, facts: Facts, live: Live, degraded: tuple[str, ...], uninspected: tuple[Uninspected, ...]
) -> str | None:
    """Unknown is not clean."""
    if degraded:
        return "detection failed"
    if facts.parent_unknown:
        return "the parent's classes are unknown"
    if live.conversation_unknown:
        return "the conversation's classes are unknown"
    if uninspected and (policy is None or policy.restrict_uninspected):
        return f"uninspected {', '.join(uninspected)}"
    return None


def _conclude(case: Case, governance: Governance, is_alias: bool) -> Conclusion:
    request, policy = case.facts.request, governance.policy
    if request.bodiless:
        # Reads and deletes of a stored response must reach the tier that holds it.
        holder = case.snapshot.tiers.get(case.live.bound_tier or "")
        return Conclusion(Outcome.PASS_THROUGH, "the request has no body", holder)
    if policy and is_alias:
        conclusion = route(case, policy)
    else:
        reason = f"model {request.model!r} is not an alias of {policy.key}" if policy else "no policy matches"
        conclusion = pass_through(case, governance.checks, request.model, reason)
    if conclusion.block:
        return conclusion
    further = (pass_through(case, governance.checks, model, "") for model in request.further_models)
    return next((refusal for refusal in further if refusal.block), conclusion)


def _reasoning(case: Case, policy: Policy | None, conclusion: Conclusion) -> Effort | None:
    tier, complexity = conclusion.tier, case.findings.complexity
    if not (policy and policy.reasoning_budget and tier and complexity) or conclusion.outcome is not Outcome.ROUTE:
        return None
    if Capability.REASONING not in tier.capabilities or case.facts.request.reasoning_fixed:
        return None
    effort = policy.reasoning_budget.get(complexity)
    return None if effort is Effort.NONE else effort


def _verdict(
    case: Case, governance: Governance, conclusion: Conclusion, uninspected: tuple[Uninspected, ...]
) -> Verdict:
    facts, findings, classes, tier = case.facts, case.findings, case.classes, conclusion.tier
    request, policy = facts.request, governance.policy
    notes = [f"ignored header {name}: not an input header" for name in facts.caller.ignored_headers]
    if facts.parent_unknown:
        notes.append("the token in X-Routed-Parent failed verification")
    if case.live.unknown_signature:
        notes.append("the request carries provider state whose issuer is unknown")
    decision = Decision(
        id=OFFLINE_ID,
        outcome=conclusion.outcome,
        policy=policy.key if policy else None,
        requested_model=request.model,
        selected_tier=tier.name if tier else None,
        gateway_model=tier.gateway_model if tier else None,
        parameters=Parameters(_reasoning(case, policy, conclusion)),
        data_class=classes.found[0] if classes.found else None,
        assumed_data_classes=classes.assumed,
        classification=Classification(findings.task, findings.complexity, findings.risk_score, findings.pii_entities),
        request=RequestSummary(request.api, request.needs, request.input_tokens, case.output_tokens, uninspected),
        candidates=conclusion.candidates,
        estimated_cost_eur=euros(case.cost(tier)) if tier and not request.bodiless else None,
        estimated_savings_eur=None if conclusion.savings is None else euros(conclusion.savings),
        latency_ms=0,
        snapshot_hash=case.snapshot.hash,
        snapshot=facts.snapshot,
        reason=conclusion.reason,
        fallback=conclusion.fallback,
        degraded=case.degraded,
        notes=(*notes, *governance.notes, *classes.notes),
        dry_run=facts.caller.dry_run,
    )
    walk = Walk(
        policy_reason=governance.why,
        checked_by=governance.checks.key if governance.checks else None,
        classes=classes.sources,
        exclusions=conclusion.exclusions,
        quality_floor=conclusion.quality_floor,
        kept_by_affinity=conclusion.kept_by_affinity,
        weights=conclusion.weights,
        ranking=conclusion.ranking,
        block=conclusion.block,
    )
    return Verdict(decision, walk)
