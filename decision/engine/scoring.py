"""Picks among tiers that have passed every constraint. It can reorder them and nothing else."""

from itertools import repeat
from math import floor
from operator import neg

from decision.document import Candidate, euros
from decision.engine.case import Case, Conclusion, by_tier, eliminated
from decision.engine.contest import Contest, contest_of, relative
from decision.facts import Draw
from decision.snapshot import Policy
from decision.vocabulary import Outcome, Reason
from decision.walk import Exclusion

_QUALITY_FLOOR = Reason.QUALITY_FLOOR


def choose(case: Case, policy: Policy, survivors: tuple[str, ...], exclusions: tuple[Exclusion, ...]) -> Conclusion:
    contest = contest_of(case, policy, survivors)
    names, costs = contest.names, case.costs(contest.tiers)
    scores = _scores(case, policy, contest, costs)
    # The best score first; of equals the cheaper, and then by name.
    _, ranked_costs, ranking = zip(*sorted(zip(map(neg, scores), costs, names, strict=True)), strict=True)
    kept = _kept_tier(case, policy, ranking)
    winner = kept or ranking[0]
    candidates = [
        *eliminated(exclusions),
        *[Candidate(tier.name, _QUALITY_FLOOR, quality, euros(case.cost(tier))) for tier, quality in contest.below],
        *map(Candidate, names, repeat(None), contest.qualities, map(euros, costs), scores, map(winner.__eq__, names)),
    ]
    return Conclusion(
        Outcome.ROUTE,
        "the conversation keeps its tier" if winner != ranking[0] else contest.reason,
        case.snapshot.tiers[winner],
        by_tier(candidates),
        exclusions + contest.exclusions,
        savings=max(costs) - ranked_costs[ranking.index(winner)],
        quality_floor=policy.quality_floor,
        kept_by_affinity=kept is not None,
        weights=policy.weights,
        ranking=ranking,
    )


def _kept_tier(case: Case, policy: Policy, ranking: tuple[str, ...]) -> str | None:
    previous = case.live.previous_tier
    return previous if policy.affinity and case.facts.request.has_assistant_turn and previous in ranking else None


def _scores(case: Case, policy: Policy, contest: Contest, costs: list[int]) -> list[float]:
    if policy.thompson and case.live.draws:
        draws = [case.live.draws.get(tier.name) or Draw(tier.p50_ms, 1, 1) for tier in contest.tiers]
        prices = relative([cost * draw.cost_factor for cost, draw in zip(costs, draws, strict=True)])
        latencies, successes = relative([draw.latency_ms for draw in draws]), [draw.success for draw in draws]
    else:
        prices, latencies, successes = relative(costs), contest.relative_latencies, [1.0] * len(costs)
    cheap, good, fast = policy.weights.cost, policy.weights.quality, policy.weights.latency
    # Six decimals, halves rounded up, so that every machine ranks alike.
    return [
        floor((cheap * (1.0 - price) + good * quality + fast * (1.0 - latency)) * success * 1e6 + 0.5) / 1e6
        for price, quality, latency, success in zip(
            prices, contest.relative_qualities, latencies, successes, strict=True
        )
    ]
