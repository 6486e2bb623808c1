"""Who is left to be scored once the quality floor has been applied. None of it depends on a request's size."""

from collections.abc import Sequence

import msgspec

from decision.engine.case import Case
from decision.engine.memo import per_snapshot
from decision.snapshot import Policy, Snapshot, Tier
from decision.vocabulary import Reason
from decision.walk import Exclusion

_SLACK = 1e-9


class Contest(msgspec.Struct, frozen=True):
    """The first five run in step, with an entry for each contender."""

    tiers: tuple[Tier, ...]
    names: tuple[str, ...]
    qualities: tuple[float, ...]
    # From 0 to 1 among the contenders.
    relative_qualities: tuple[float, ...]
    relative_latencies: tuple[float, ...]
    # The tiers under the floor, with their quality.
    below: tuple[tuple[Tier, float], ...]
    exclusions: tuple[Exclusion, ...]
    # Set if the floor had to give way.
    reason: str | None


def contest_of(case: Case, policy: Policy, survivors: tuple[str, ...]) -> Contest:
    least, sure = policy.learned_min_confidence, {}
    if least is not None:
        sure = {name: each.quality for name, each in case.facts.predictions.items() if each.confidence >= least}
    if sure:
        return _contest(case.snapshot, survivors, case.findings.task, policy.quality_floor, sure)
    return _by_priors(case.snapshot, survivors, case.findings.task, policy.quality_floor)


def relative(values: Sequence[float]) -> tuple[float, ...]:
    """The lowest becomes 0 and the highest 1. Equal values all become 0."""
    low = min(values)
    span = max(values) - low or 1
    return tuple([(value - low) / span for value in values])


@per_snapshot
def _by_priors(snapshot: Snapshot, survivors: tuple[str, ...], task: str | None, floor: float | None) -> Contest:
    return _contest(snapshot, survivors, task, floor, {})


def _contest(
    snapshot: Snapshot, survivors: tuple[str, ...], task: str | None, asked: float | None, predicted: dict[str, float]
) -> Contest:
    rated = [(snapshot.tiers[name], predicted.get(name, snapshot.tiers[name].quality_for(task))) for name in survivors]
    floor, reason = _floor(asked or 0.0, max(quality for _, quality in rated))
    tiers, qualities = zip(*[(tier, quality) for tier, quality in rated if quality + _SLACK >= floor], strict=True)
    below = tuple((tier, quality) for tier, quality in rated if quality + _SLACK < floor)
    return Contest(
        tiers,
        tuple(tier.name for tier in tiers),
        qualities,
        relative(qualities),
        relative([tier.p50_ms for tier in tiers]),
        below,
        tuple(Exclusion(t.name, Reason.QUALITY_FLOOR, f"the floor is {floor:g}", f"it has {q:g}") for t, q in below),
        reason,
    )


def _floor(asked: float, best: float) -> tuple[float, str | None]:
    if best + _SLACK < asked:
        return best, f"no candidate meets qualityFloor {asked:g}; the best available quality is kept"
    return asked, None
