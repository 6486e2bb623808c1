"""The engine: a total function from a snapshot, facts and findings to a decision and its reasons."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from decision import globs
from decision.engine.appraisal import appraise
from decision.engine.blocks import out_of_attempts
from decision.engine.case import Case, Conclusion
from decision.engine.constraints import over_budget
from decision.engine.masking import masked_for, objections
from decision.engine.named import pass_bodiless, pass_through
from decision.engine.observing import observation
from decision.engine.onward import refuse_onward
from decision.engine.policies import Governance, budgets_for, govern
from decision.engine.routed import route
from decision.engine.stand_ins import answer_to, answering, reroute, why_not_kept
from decision.engine.verdict import Verdict, verdict_of
from decision.facts import NO_SIGNALS, Facts, RequestFacts
from decision.findings import Findings
from decision.snapshot import NO_POLICY, DataClass, Snapshot, Tier
from decision.vocabulary import Reason

__all__ = ["Verdict", "case_of", "decide", "liftable"]


def decide(snapshot: Snapshot, facts: Facts, findings: Findings) -> Verdict:
    """Reads nothing but its arguments. The decision has `OFFLINE_ID` and no latency until a router stamps it."""
    governance = govern(snapshot, facts)
    case, enforced = _decided(snapshot, governance, facts, findings)
    if not governance.observes:
        return verdict_of(case, governance, enforced)
    lenient, done = _decided(snapshot, governance, facts, findings, observing=True)
    # The classes are reported all the same, so that the conversation and delegated calls keep them.
    reported = replace(lenient, classes=case.classes, degraded=case.degraded)
    observed = replace(observation(done, enforced, facts.failover), masked=masked_for(case, enforced.tier))
    return verdict_of(reported, governance, done, observed)


def liftable(snapshot: Snapshot, facts: Facts, findings: Findings) -> tuple[DataClass, ...]:
    """The classes that `Facts.masking` must speak of: masking their matches would open a tier.

    Each is cut down to its maskable entities and patterns. Its `min_confidence` and `ignore` say which matches count.
    """
    if not (snapshot.has_masking and (checks := govern(snapshot, facts).checks) and checks.masking):
        return ()
    case = appraise(snapshot, checks, facts, findings, budgets=(), any_size=False, observing=False, tiers=[])
    found = objections(snapshot, facts, case.live, case.classes)
    return tuple(_cut_to_maskable(snapshot.data_classes[name]) for name, why in found.items() if why is None)


def _cut_to_maskable(data: DataClass) -> DataClass:
    entities = frozenset(entity for entity in data.pii_entities if entity in data.maskable)
    return replace(data, pii_entities=entities, patterns=data.patterns.intersection(data.maskable))


def case_of(snapshot: Snapshot, facts: Facts, findings: Findings) -> Case:
    """The request as the constraints see it."""
    governance = govern(snapshot, facts)
    return _decided(snapshot, governance, facts, findings, governance.observes)[0]


def _decided(
    snapshot: Snapshot,
    governance: Governance,
    facts: Facts,
    findings: Findings,
    observing: bool = False,
    budgeted: bool = True,
) -> tuple[Case, Conclusion]:
    """A block is tried again: with the tiers of last resort, and without the budget to see if that is its cause."""
    request, live = facts.request, facts.live or NO_SIGNALS
    budgets = budgets_for(snapshot, facts, governance.observes and not observing) if budgeted else ()
    # A token count goes where its prompt would. If the prompt fits nowhere, the caller must still learn its size.
    for any_size in (False, True) if request.counts_tokens else (False,):
        case_among = partial(appraise, snapshot, governance.checks, facts, findings, budgets, any_size, observing)
        case, conclusion = _conclude(snapshot, governance, request, case_among)
        if not (conclusion.block or request.bodiless):
            conclusion = refuse_onward(case, conclusion) or conclusion
        if not conclusion.block:
            break
    if facts.failover and not conclusion.block:
        conclusion = out_of_attempts(case.policy or NO_POLICY, facts.failover) or conclusion
    if conclusion.block and live.last_resort:
        down = tuple(each for each in live.unhealthy if each not in live.last_resort)
        hopeful = replace(facts, live=replace(live, unhealthy=down, last_resort=()))
        second_case, second = _decided(snapshot, governance, hopeful, findings, observing, budgeted)
        if second.tier:
            why = f"{second.tier.name} failed recent requests, but no other tier can take this one"
            return second_case, replace(second, reason="; ".join(filter(None, (second.reason, why))))
    if conclusion.block and not conclusion.block.transient and over_budget(case, None):
        # The budget is named only if it is all that stands in the way: a reset would not help otherwise.
        unlimited_case, unlimited = _decided(snapshot, governance, facts, findings, observing, budgeted=False)
        if unlimited.block and not unlimited.block.transient:
            return unlimited_case, unlimited
        causes = tuple(dict.fromkeys((*conclusion.block.causes, Reason.BUDGET.value)))
        conclusion = replace(conclusion, block=replace(conclusion.block, causes=causes))
    return case, conclusion


def _conclude(
    snapshot: Snapshot, governance: Governance, request: RequestFacts, case_among: Callable[[list[Tier]], Case]
) -> tuple[Case, Conclusion]:
    """A name is an alias first, then one that tiers answer to, then just a `gatewayModel`, and else undeclared."""
    policy, model = governance.policy, request.model
    if request.bodiless:
        case = case_among([])
        return case, pass_bodiless(case)
    if policy and request.routable and globs.any_matches(policy.scope.model_aliases, model):
        case = case_among(candidates := snapshot.candidates[policy.key])
        return case, route(case, policy, candidates)
    if tiers := answering(snapshot, governance.checks, request):
        case = case_among(tiers)
        named = answer_to(case, tiers)
    else:
        case = case_among(tiers := snapshot.tiers_by_model.get(model, []))
        reason = f"model {model!r} is not an alias of {policy.key}" if policy else "no policy matches"
        named = pass_through(case, model, "named", reason)
    if policy and policy.reroute_named_models and request.routable and (why := why_not_kept(case, tiers, named)):
        as_alias = case_among(snapshot.candidates[policy.key])
        if rerouted := reroute(as_alias, policy, tiers, named, why):
            return as_alias, rerouted
    return case, named
