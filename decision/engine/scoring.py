"""Picks among tiers that have passed every constraint. It can reorder them and nothing else."""

import math
from collections.abc import Sequence

from decision.document import Candidate, euros
from decision.engine.case import Case, Conclusion, by_tier, eliminated
from decision.snapshot import Policy, Tier
from decision.vocabulary import Outcome, Reason
from decision.walk import Exclusion

_SLACK = 1e-9


def choose(case: Case, policy: Policy, survivors: list[Tier], exclusions: tuple[Exclusion, ...]) -> Conclusion:
    qualities = [_quality(case, policy, tier) for tier in survivors]
    floor, reason = _floor(policy, max(qualities))
    candidates, below = eliminated(exclusions), []
    contenders: list[tuple[Tier, int, float]] = []
    for tier, quality in zip(survivors, qualities, strict=True):
        if quality + _SLACK >= floor:
            contenders.append((tier, case.cost(tier), quality))
        else:
            candidates.append(Candidate(tier.name, Reason.QUALITY_FLOOR, quality, euros(case.cost(tier))))
            below.append(Exclusion(tier.name, Reason.QUALITY_FLOOR, f"the floor is {floor:g}", f"it has {quality:g}"))

    scores = _scores(case, policy, contenders)
    ranked = sorted((-score, cost, tier.name) for (tier, cost, _), score in zip(contenders, scores, strict=True))
    ranking = tuple([name for _, _, name in ranked])
    kept = _kept_tier(case, policy, ranking)
    winner = case.snapshot.tiers[kept or ranking[0]]
    candidates += [
        Candidate(tier.name, None, quality, euros(cost), score, tier is winner)
        for (tier, cost, quality), score in zip(contenders, scores, strict=True)
    ]
    return Conclusion(
        Outcome.ROUTE,
        "the conversation keeps its tier" if winner.name != ranking[0] else reason,
        winner,
        by_tier(candidates),
        (*exclusions, *below),
        savings=max([cost for _, cost, _ in contenders]) - case.cost(winner),
        quality_floor=policy.quality_floor,
        kept_by_affinity=kept is not None,
        weights=policy.weights,
        ranking=ranking,
    )


def _quality(case: Case, policy: Policy, tier: Tier) -> float:
    if policy.learned_min_confidence is not None:
        prediction = case.facts.predictions.get(tier.name)
        if prediction and prediction.confidence >= policy.learned_min_confidence:
            return prediction.quality
    return case.prior_quality(tier)


def _floor(policy: Policy, best: float) -> tuple[float, str | None]:
    floor = policy.quality_floor or 0.0
    if best + _SLACK < floor:
        return best, f"no candidate meets qualityFloor {floor:g}; the best available quality is kept"
    return floor, None


def _kept_tier(case: Case, policy: Policy, ranking: tuple[str, ...]) -> str | None:
    previous = case.live.previous_tier
    return previous if policy.affinity and case.facts.request.has_assistant_turn and previous in ranking else None


def _scores(case: Case, policy: Policy, contenders: list[tuple[Tier, int, float]]) -> list[float]:
    draws = case.live.draws if policy.thompson else {}
    rows = [
        (cost * draw.cost_factor, quality, draw.latency_ms, draw.success)
        if (draw := draws.get(tier.name))
        else (cost, quality, tier.p50_ms, 1.0)
        for tier, cost, quality in contenders
    ]
    costs, qualities, latencies, successes = zip(*rows, strict=True)
    by_cost, by_quality, by_latency = policy.weights.cost, policy.weights.quality, policy.weights.latency
    # Six decimals, halves rounded up, so that every machine ranks alike.
    return [
        math.floor((by_cost * (1 - cost) + by_quality * quality + by_latency * (1 - latency)) * success * 1e6 + 0.5)
        / 1e6
        for cost, quality, latency, success in zip(
            _normalised(costs), _normalised(qualities), _normalised(latencies), successes, strict=True
        )
    ]


def _normalised(values: Sequence[float]) -> list[float]:
    low = min(values)
    spread = max(values) - low
    return [(value - low) / spread for value in values] if spread else [0.0] * len(values)
