"""Puts each of a policy's candidates to the hard constraints."""

import msgspec

from decision.engine.case import Case
from decision.engine.classes import Classes
from decision.engine.constraints import first_failure
from decision.engine.memo import per_snapshot
from decision.engine.residency import forbidden_tiers
from decision.facts import Facts, Live, RequestFacts
from decision.findings import Findings
from decision.snapshot import Policy, Snapshot
from decision.vocabulary import Api, Capability
from decision.walk import Exclusion


class Screening(msgspec.Struct, frozen=True):
    survivors: tuple[str, ...]
    exclusions: tuple[Exclusion, ...]


def screen(case: Case, policy: Policy) -> Screening:
    request = case.facts.request
    if _is_within_every_limit(case, policy):
        return _screen_least_request(case.snapshot, policy.key, case.classes.enforced, request.api, request.needs)
    return _screen(case, policy)


def _screen(case: Case, policy: Policy) -> Screening:
    failures = {tier.name: first_failure(case, policy, tier) for tier in case.snapshot.candidates[policy.key]}
    survivors = tuple([name for name, failure in failures.items() if failure is None])
    return Screening(survivors, tuple(filter(None, failures.values())))


def _is_within_every_limit(case: Case, policy: Policy) -> bool:
    """Then it fares as the least request of its kind does. Each constraint that reads any other fact belongs here."""
    (tokens, risk), live = _tightest_limits(case.snapshot, policy.key), case.live
    return (
        case.context_tokens <= tokens
        and (case.findings.risk_score or 0) <= risk
        and policy.max_cost is None
        and live.bound_tier is None
        and not (live.unhealthy or live.full or live.holders or live.foreign_at)
        and not case.facts.request.beyond_inference
    )


@per_snapshot
def _tightest_limits(snapshot: Snapshot, policy_key: str) -> tuple[int, float]:
    tiers = snapshot.candidates[policy_key]
    return min((t.context_window for t in tiers), default=0), min((t.max_risk_score for t in tiers), default=0)


@per_snapshot
def _screen_least_request(
    snapshot: Snapshot, policy_key: str, classes: tuple[str, ...], api: Api, needs: tuple[Capability, ...]
) -> Screening:
    facts, forbidden = Facts(RequestFacts(api, (), needs=needs)), forbidden_tiers(snapshot, classes)
    least = Case(snapshot, facts, Live(), Findings(), Classes(enforced=classes), forbidden, 0, ())
    return _screen(least, snapshot.policy_by_key[policy_key])
