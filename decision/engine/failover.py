"""Whether a request that fails at its tier could be decided again. Each attempt is an ordinary decision."""

from msgspec.structs import replace

from decision.engine import Verdict, decide
from decision.engine.stand_ins import answering
from decision.facts import NO_SIGNALS, Facts, Failover
from decision.findings import Findings
from decision.snapshot import NO_POLICY, Policy, Snapshot
from decision.vocabulary import DEFAULT_UPSTREAM, Outcome, Reason, Would


def next_attempt(snapshot: Snapshot, facts: Facts, findings: Findings, verdict: Verdict) -> Failover | None:
    """The fact for the attempt after this one. None if none is allowed, or it would find no tier as things stand."""
    (decision, walk), earlier = verdict, facts.failover
    policy = snapshot.policy_by_key.get(walk.checked_by or "", NO_POLICY)
    tried = (*(earlier.tried if earlier else ()), decision.selected_tier or DEFAULT_UPSTREAM)
    if walk.block or len(tried) >= policy.attempts or _belongs_to_its_tier(facts):
        return None
    differs = bool(decision.observed and decision.observed.would is not Would.SAME)
    following = Failover(
        tried, earlier.first if earlier else decision.id, differs or bool(earlier and earlier.would_differ)
    )
    # This runs for every request, so the walk answers where it can.
    ruled_out = [each.tier for each in walk.exclusions if each.rule is not Reason.QUALITY_FLOOR]
    has_runner_up = len(walk.ranking) > 1 or len(ruled_out) < len(walk.exclusions)
    if has_runner_up and not (facts.request.further_models or facts.request.steering):
        return following
    last_resort = (facts.live or NO_SIGNALS).last_resort
    if not _in_question(snapshot, policy, facts, verdict).difference(ruled_out).union(last_resort).difference(tried):
        return None
    return following if decide(snapshot, replace(facts, failover=following), findings).decision.selected_tier else None


def _belongs_to_its_tier(facts: Facts) -> bool:
    """Another provider would not find what the request names, or would store what the caller then looks for here."""
    request, live = facts.request, facts.live or NO_SIGNALS
    has_history = request.server_history and (live.partly_unknown or not live.holders)
    return request.bodiless or request.beyond_inference or has_history or live.bound_tier is not None


def _in_question(snapshot: Snapshot, policy: Policy, facts: Facts, verdict: Verdict) -> set[str]:
    names: set[str] = set()
    if verdict.walk.by_name:
        names = {tier.name for tier in answering(snapshot, policy if policy.key else None, facts.request)}
    elif verdict.decision.outcome is Outcome.PASS_THROUGH:
        names = {tier.name for tier in snapshot.tiers_by_model.get(facts.request.model, ())}
    if policy.reroute_named_models or (verdict.decision.outcome is Outcome.ROUTE and not verdict.walk.by_name):
        names.update(policy.candidates, [policy.fallback_tier] if policy.fallback_tier else [])
    return names
