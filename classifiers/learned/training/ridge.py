"""Fits the difficulty head: ridge regression, on the gain of the strongest tier over the cheapest."""

from collections.abc import Sequence

import numpy as np

from classifiers.learned.difficulty import LIMIT, DifficultyHead
from classifiers.learned.encoder import BUCKETS, Encoded, EncoderFiles
from classifiers.learned.training.examples import Array, Mask, folds

# Labels of single answers are mostly noise, so all of these are strong. Cross-validation picks one.
_PENALTIES = (30.0, 10.0, 3.0)
_MAX_STEPS = 100
_TOLERANCE = 1e-3


class _Design:
    """A row per prompt: its dense values, centred, then its buckets as a sparse vector of length 1."""

    def __init__(self, encoded: Sequence[Encoded]) -> None:
        dense = np.array([each.dense for each in encoded], np.float64)
        self.centre = dense.mean(axis=0)
        self._dense = dense - self.centre
        self._sizes = np.array([len(each.buckets) for each in encoded])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._buckets = np.concatenate([each.buckets for each in encoded])

    def times(self, weights: Array) -> Array:
        sparse = np.add.reduceat(weights[-BUCKETS:][self._buckets], self._starts) / np.sqrt(self._sizes)
        return np.asarray(self._dense @ weights[:-BUCKETS] + sparse)

    def transposed_times(self, values: Array) -> Array:
        sparse = np.bincount(self._buckets, np.repeat(values / np.sqrt(self._sizes), self._sizes), BUCKETS)
        return np.concatenate([values @ self._dense, sparse])


def fit_head(files: EncoderFiles, encoded: Sequence[Encoded], gains: Array) -> tuple[DifficultyHead, Array]:
    """Also gives each prompt the score of a head that never saw it, which is what the next stage must learn from."""
    design = _Design(encoded)
    trials = {penalty: _cross_validated(design, gains, penalty) for penalty in _PENALTIES}
    penalty = min(trials, key=lambda each: float(np.mean((trials[each] - (gains - gains.mean())) ** 2)))
    spread = float(trials[penalty].std()) or 1.0
    weights = _solve(design, gains, np.ones(len(gains), np.bool_), penalty) / spread
    bias = -float(design.times(weights).mean() + design.centre @ weights[:-BUCKETS])
    head = DifficultyHead(files, weights.astype("<f4").tobytes(), bias)
    return head, np.clip(trials[penalty] / spread, -LIMIT, LIMIT)


def _cross_validated(design: _Design, gains: Array, penalty: float) -> Array:
    scores = np.zeros(len(gains))
    for left_out in folds(len(gains)):
        predicted = design.times(_solve(design, gains, ~left_out, penalty))
        scores[left_out] = predicted[left_out] - predicted[~left_out].mean()
    return scores


def _solve(design: _Design, gains: Array, used: Mask, penalty: float) -> Array:
    """Conjugate gradients: the normal equations have too many columns to write down."""

    def pulled_back(values: Array) -> Array:
        return design.transposed_times((values - values[used].mean()) * used)  # centring stands in for an intercept

    residual = pulled_back(gains)
    weights, direction = np.zeros_like(residual), residual
    size = first_size = residual @ residual
    for _ in range(_MAX_STEPS):
        if size <= first_size * _TOLERANCE**2:
            break
        image = pulled_back(design.times(direction)) + penalty * direction
        step = size / (direction @ image)
        weights, residual = weights + step * direction, residual - step * image
        previous, size = size, residual @ residual
        direction = residual + size / previous * direction
    return weights
