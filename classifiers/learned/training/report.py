"""Measures a router on held-out examples, beside the tier priors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifiers.learned.calibration import EDGE
from classifiers.learned.features import Prompt
from classifiers.learned.predictor import Predictor
from classifiers.learned.training.examples import Array, Example
from decision.snapshot import Snapshot, Tier
from decision.value import Value

_DEFAULT_MIN_CONFIDENCE = 0.6
_BINS = 10


class Errors(Value, frozen=True):
    """How far predicted qualities are from outcomes. Lower is better."""

    brier: float
    log_loss: float
    calibration_error: float


class Point(Value, frozen=True):
    """What a `qualityFloor` gives, when each request goes to the cheapest tier that meets it."""

    floor: float
    cost_eur: float  # of 1,000 requests
    quality: float


class Apgr(Value, frozen=True):
    router: float
    longest_first: float
    random: float


class Report(Value, frozen=True):
    held_out: int
    # The share of predictions that clear `minConfidence`. The others count as the prior, as they do in the engine.
    confident: float
    router: Errors
    priors: Errors
    # False if some tier's outcome is missing for some request: the curves then show predicted quality.
    measured: bool
    curve: tuple[Point, ...]
    prior_curve: tuple[Point, ...]
    # Each tier alone.
    tiers: dict[str, Point]
    apgr: Apgr | None


class _Table(NamedTuple):
    """A row per request, a column per tier."""

    costs: Array
    priors: Array
    predicted: Array
    confident: Array
    outcomes: Array  # NaN where not known


def evaluate(predictor: Predictor, snapshot: Snapshot, examples: Sequence[Example], tiers: Sequence[Tier]) -> Report:
    table = _table(predictor, snapshot, examples, tiers)
    known = ~np.isnan(table.outcomes)
    quality = table.outcomes if known.all() else table.predicted
    return Report(
        held_out=len(examples),
        confident=float(table.confident[known].mean()),
        router=_errors(table.predicted[known], table.outcomes[known]),
        priors=_errors(table.priors[known], table.outcomes[known]),
        measured=bool(known.all()),
        curve=_curve(table.predicted, table.costs, quality),
        prior_curve=_curve(table.priors, table.costs, quality),
        tiers={tier.name: _point(0, table.costs[:, at], quality[:, at]) for at, tier in enumerate(tiers)},
        apgr=_apgr(table, examples) if known.all() and len(tiers) == 2 else None,
    )


def apgr(urgency: Array, gains: Array) -> float:
    """The area under the share of the quality gap recovered, as requests move to the strong tier, most urgent first.

    Requests of equal urgency move together, so their order in the file does not count.
    """
    _, group, sizes = np.unique(-urgency, return_inverse=True, return_counts=True)
    recovered = np.cumsum(np.bincount(group, gains)) / gains.sum()
    return float(np.trapezoid(np.append(0, recovered), np.append(0, np.cumsum(sizes) / len(gains))))


def _apgr(table: _Table, examples: Sequence[Example]) -> Apgr | None:
    weak, strong = np.argsort(table.costs.mean(axis=0), kind="stable")
    gains = table.outcomes[:, strong] - table.outcomes[:, weak]
    if gains.sum() <= 0:
        return None
    # A rising floor moves a request when it passes the weak tier's quality, and never to a tier that seems worse.
    helps = table.predicted[:, strong] > table.predicted[:, weak]
    urgency = np.where(helps, 1 - table.predicted[:, weak], -1)
    lengths = np.array([each.prompt.input_tokens for each in examples], np.float64)
    return Apgr(apgr(urgency, gains), apgr(lengths, gains), apgr(np.random.default_rng(0).random(len(gains)), gains))


def _table(predictor: Predictor, snapshot: Snapshot, examples: Sequence[Example], tiers: Sequence[Tier]) -> _Table:
    thresholds = [each.learned_min_confidence for each in snapshot.policies if each.learned_min_confidence is not None]
    threshold, output_tokens = min(thresholds, default=_DEFAULT_MIN_CONFIDENCE), snapshot.profile.default_output_tokens
    cells = []
    for example in examples:
        prompt = _scored(predictor, example)
        predictions = predictor.predict(prompt, tiers)
        for tier in tiers:
            prediction, prior = predictions.get(tier.name), prompt.prior(tier)
            trusted = prediction.quality if prediction and prediction.confidence >= threshold else None
            cost, outcome = tier.cost(prompt.input_tokens, output_tokens), example.outcomes.get(tier.name, np.nan)
            cells.append((cost, prior, prior if trusted is None else trusted, trusted is not None, outcome))
    return _Table(*np.array(cells, np.float64).T.reshape(-1, len(examples), len(tiers)))


def _scored(predictor: Predictor, example: Example) -> Prompt:
    if predictor.head and example.encoded:
        return example.prompt._replace(difficulty=predictor.head.score(example.encoded))
    return example.prompt


def _errors(predicted: Array, outcomes: Array) -> Errors:
    clipped = np.clip(predicted, EDGE, 1 - EDGE)
    log_loss = -np.mean(outcomes * np.log(clipped) + (1 - outcomes) * np.log(1 - clipped))
    drift = np.abs(np.bincount((clipped * _BINS).astype(int), predicted - outcomes)).sum() / len(outcomes)
    return Errors(float(np.mean((predicted - outcomes) ** 2)), float(log_loss), float(drift))


def _curve(believed: Array, costs: Array, quality: Array) -> tuple[Point, ...]:
    """Of floors that route alike, only the highest is kept."""
    requests, points = np.arange(len(costs)), {}
    for floor in np.arange(101) / 100:
        eligible = believed >= np.minimum(floor, believed.max(axis=1, keepdims=True))
        chosen = np.where(eligible, costs, np.inf).argmin(axis=1)
        points[chosen.tobytes()] = _point(float(floor), costs[requests, chosen], quality[requests, chosen])
    return tuple(points.values())


def _point(floor: float, micro_euros: Array, qualities: Array) -> Point:
    return Point(floor, float(micro_euros.mean()) / 1000, float(qualities.mean()))
