"""Writes a conclusion out as the decision document and its walk."""

from typing import NamedTuple

from decision.document import OFFLINE_ID, Classification, Decision, Observation, RequestSummary, euros
from decision.engine.appraisal import uninspected_in
from decision.engine.case import Case, Conclusion
from decision.engine.classes import reported
from decision.engine.fitting import parameters_for
from decision.engine.masking import masked_for
from decision.engine.moves import in_words, move_of
from decision.engine.policies import Governance
from decision.walk import Walk


class Verdict(NamedTuple):
    decision: Decision
    walk: Walk


def verdict_of(
    case: Case, governance: Governance, conclusion: Conclusion, observed: Observation | None = None
) -> Verdict:
    facts, findings, classes, tier = case.facts, case.findings, case.classes, conclusion.tier
    request, policy = facts.request, governance.policy
    notes = [f"ignored header {name}: not an input header" for name in facts.caller.ignored_headers]
    if facts.parent_unknown:
        notes.append("the token in X-Routed-Parent failed verification")
    if case.live.unknown_signature:
        notes.append("the request carries provider state whose issuer is unknown")
    if moved := move_of(case, conclusion):
        notes.append(in_words(moved))
    if masked := masked_for(case, tier):
        notes.append(f"sent with {masked}")
    if refused := case.lifts.refused:
        notes += [f"{name} cannot be masked: {why}" for name, why in refused.items()]
    entities, uncounted = reported(case.snapshot, findings)
    failed = case.snapshot.tiers.get(facts.failover.tried[-1]) if facts.failover else None
    uninspected = uninspected_in(facts)
    decision = Decision(
        id=OFFLINE_ID,
        outcome=conclusion.outcome,
        policy=policy.key if policy else None,
        requested_model=request.model,
        selected_tier=tier.name if tier else None,
        gateway_model=tier.gateway_model if tier else None,
        parameters=parameters_for(case, policy, conclusion),
        data_class=classes.found[0] if classes.found else None,
        assumed_data_classes=classes.assumed,
        classification=Classification(findings.task, findings.complexity, findings.risk_score, entities),
        request=RequestSummary(request.api, request.needs, request.input_tokens, case.output_tokens, uninspected),
        candidates=conclusion.candidates,
        estimated_cost_eur=euros(case.cost(tier)) if tier and not request.bodiless else None,
        estimated_savings_eur=None if conclusion.savings is None else euros(conclusion.savings),
        latency_ms=0,
        snapshot_hash=case.snapshot.hash,
        snapshot=facts.snapshot,
        reason=conclusion.reason,
        fallback=conclusion.fallback,
        failover=facts.failover,
        superseded_cost_eur=euros(case.cost(failed)) if failed else None,
        moved=moved,
        masked=masked,
        observed=observed,
        degraded=case.degraded,
        notes=(*notes, *governance.notes, *classes.notes, *uncounted),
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
        by_name=conclusion.by_name,
        rerouted=conclusion.rerouted,
        maskable=classes.maskable,
        not_masked=refused,
    )
    return Verdict(decision, walk)
