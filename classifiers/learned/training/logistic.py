"""The quality model: Bayesian logistic regression, which starts from each tier's prior and moves as evidence allows."""

from typing import NamedTuple

import numpy as np

from classifiers.learned.calibration import EDGE, Calibration
from classifiers.learned.features import LAYOUT_1, Layout
from classifiers.learned.training.examples import Array

# A prior of 0 or 1 would be one that no evidence can move.
PRIOR_RANGE = (0.02, 0.98)
# Before any evidence: by how many log-odds one unit of a feature may plausibly move a tier's quality.
_CONSTANT_EFFECT = 1.5
_REQUEST_EFFECTS = {"task": 1.0, "complexity": 0.3, "risk": 0.5, "length": 1.0, "difficulty": 0.5}
_TIER_EFFECTS = {"prior": 3.0, "price": 1.5, "latency": 0.5}
# Calibration stays near the identity unless the evidence is strong.
_CALIBRATION_EFFECT = 0.2
_MIN_SLOPE = 0.05
_MAX_STEPS = 50


class Factor(NamedTuple):
    """Picks, centres and scales some of the features: `rows @ matrix + offset`."""

    matrix: Array
    offset: Array

    def __call__(self, rows: Array) -> Array:
        return rows @ self.matrix + self.offset


class Terms(NamedTuple):
    """The regressors: each product of something about the request and something about the tier."""

    request: Factor
    tier: Factor
    prior_column: int

    @classmethod
    def for_layout(cls, layout: Layout, rows: Array) -> "Terms":
        request = _factor(layout, rows, _REQUEST_EFFECTS, _CONSTANT_EFFECT)
        if layout.name == LAYOUT_1:
            tier = _factor(layout, rows, _TIER_EFFECTS, 1.0)
        else:
            tier = _factor(layout, rows, {"tier": 1.0}, None)
        return cls(request, tier, layout.columns.index("prior"))

    def design(self, rows: Array) -> Array:
        return (self.request(rows)[:, :, None] * self.tier(rows)[:, None, :]).reshape(len(rows), -1)

    def prior_log_odds(self, rows: Array) -> Array:
        return _log_odds(np.clip(rows[:, self.prior_column], *PRIOR_RANGE))


class Posterior(NamedTuple):
    weights: Array
    covariance: Array


def fit_logistic(design: Array, offset: Array, outcomes: Array) -> Posterior:
    """Newton's method, with a standard normal prior on each weight."""

    def loss(weights: Array) -> float:
        log_odds = design @ weights + offset
        return float(np.sum(np.logaddexp(0, log_odds) - outcomes * log_odds) + weights @ weights / 2)

    weights = np.zeros(design.shape[1])
    for _ in range(_MAX_STEPS):
        quality = (1 + np.tanh((design @ weights + offset) / 2)) / 2
        curvature = (design.T * (quality * (1 - quality))) @ design + np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (outcomes - quality) - weights)
        current = loss(weights)
        while loss(weights + step) > current:  # a full step overshoots when a prior is far off
            step /= 2
        weights = weights + step
        if np.abs(step).max() < 1e-6:
            break
    return Posterior(weights, np.linalg.inv(curvature))


def fit_calibration(log_odds: Array, outcomes: Array) -> Calibration:
    """`log_odds` come from models that did not see these outcomes."""
    log_odds = np.clip(log_odds, *_log_odds(np.array([EDGE, 1 - EDGE])))
    design = np.column_stack([log_odds, np.ones_like(log_odds)]) * _CALIBRATION_EFFECT
    steeper, intercept = fit_logistic(design, log_odds, outcomes).weights * _CALIBRATION_EFFECT
    return Calibration(round(max(1 + float(steeper), _MIN_SLOPE), 4), round(float(intercept), 4))


def _factor(layout: Layout, rows: Array, effects: dict[str, float], constant: float | None) -> Factor:
    kinds = [column.partition(":") for column in layout.columns]
    chosen = [index for index, (kind, _, _) in enumerate(kinds) if kind in effects]
    matrix = np.eye(len(kinds))[:, chosen] * [effects[kinds[index][0]] for index in chosen]
    # A one-hot column stays uncentred, so that a task that was never seen stays uncertain.
    centre = np.where([not one_hot for _, one_hot, _ in kinds], rows.mean(axis=0), 0)
    offset = -centre @ matrix
    if constant is None:
        return Factor(matrix, offset)
    return Factor(np.column_stack([matrix, np.zeros(len(kinds))]), np.append(offset, constant))


def _log_odds(quality: Array) -> Array:
    return np.log(quality / (1 - quality))
