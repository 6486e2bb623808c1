"""Picks among tiers that have passed every constraint. It can reorder them and nothing else."""

import math
from collections.abc import Sequence

from decision.document import Candidate, euros
from decision.engine.case import Case, Conclusion, by_tier, eliminated
from decision.snapshot import Policy, Tier
from decision.vocabulary import Outcome, Reason
from decision.walk import Exclusion

_SLACK = 1e-9
# The negated score, the cost, the name and the quality of a tier, so that the best sorts first.
_Rank = tuple[float, int, str, float]


def choose(case: Case, policy: Policy, survivors: list[Tier], exclusions: tuple[Exclusion, ...]) -> Conclusion:
    qualities = _qualities(case, policy, survivors)
    floor, reason = _floor(policy, max(qualities))
    candidates, below, required = eliminated(exclusions), [], f"the floor is {floor:g}"
    contenders: list[tuple[Tier, int, float]] = []
    for tier, cost, quality in zip(survivors, case.costs(survivors), qualities, strict=True):
        if quality + _SLACK >= floor:
            contenders.append((tier, cost, quality))
        else:
            candidates.append(Candidate(tier.name, Reason.QUALITY_FLOOR, quality, euros(cost)))
            below.append(Exclusion(tier.name, Reason.QUALITY_FLOOR, required, f"it has {quality:g}"))

    scored = _scored(case, policy, contenders)
    _, costs, ranking, _ = zip(*sorted(scored), strict=True)
    kept = _kept_tier(case, policy, ranking)
    winner = kept or ranking[0]
    candidates += [
        Candidate(name, None, quality, euros(cost), -negated, name == winner) for negated, cost, name, quality in scored
    ]
    return Conclusion(
        Outcome.ROUTE,
        "the conversation keeps its tier" if winner != ranking[0] else reason,
        case.snapshot.tiers[winner],
        by_tier(candidates),
        (*exclusions, *below),
        savings=max(costs) - costs[ranking.index(winner)],
        quality_floor=policy.quality_floor,
        kept_by_affinity=kept is not None,
        weights=policy.weights,
        ranking=ranking,
    )


def _qualities(case: Case, policy: Policy, tiers: list[Tier]) -> list[float]:
    priors, least = case.prior_qualities(tiers), policy.learned_min_confidence
    if least is None:
        return priors
    sure = {name: each.quality for name, each in case.facts.predictions.items() if each.confidence >= least}
    return [sure.get(tier.name, prior) for tier, prior in zip(tiers, priors, strict=True)]


def _floor(policy: Policy, best: float) -> tuple[float, str | None]:
    floor = policy.quality_floor or 0.0
    if best + _SLACK < floor:
        return best, f"no candidate meets qualityFloor {floor:g}; the best available quality is kept"
    return floor, None


def _kept_tier(case: Case, policy: Policy, ranking: tuple[str, ...]) -> str | None:
    previous = case.live.previous_tier
    return previous if policy.affinity and case.facts.request.has_assistant_turn and previous in ranking else None


def _scored(case: Case, policy: Policy, contenders: list[tuple[Tier, int, float]]) -> list[_Rank]:
    draws = case.live.draws if policy.thompson else {}
    rows = [
        (tier.name, cost, quality, cost * draw.cost_factor, draw.latency_ms, draw.success)
        if draws and (draw := draws.get(tier.name))
        else (tier.name, cost, quality, cost, tier.p50_ms, 1.0)
        for tier, cost, quality in contenders
    ]
    _, _, qualities, prices, latencies, _ = zip(*rows, strict=True)
    (cheapest, price_span), (worst, quality_span), (fastest, latency_span) = map(_range, (prices, qualities, latencies))
    weights, ranks = policy.weights, []
    for name, cost, quality, price, latency, success in rows:
        merit = (
            weights.cost * (1.0 - (price - cheapest) / price_span)
            + weights.quality * ((quality - worst) / quality_span)
            + weights.latency * (1.0 - (latency - fastest) / latency_span)
        )
        # Six decimals, halves rounded up, so that every machine ranks alike.
        score = math.floor(merit * success * 1e6 + 0.5) / 1e6
        ranks.append((-score, cost, name, quality))
    return ranks


def _range(values: Sequence[float]) -> tuple[float, float]:
    """The lowest, and the span to divide by. Equal values all become 0."""
    low = min(values)
    return low, max(values) - low or 1
