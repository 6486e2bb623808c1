"""Trains a head with numpy. A head reads every token, weighs the tokens that matter, and classifies their mean."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifiers.building.graph import Floats

# A text as the encoder sees it: `[tokens, features]`.
States = NDArray[np.float16]


class HeadWeights(NamedTuple):
    token: Floats  # [features, hidden]
    token_bias: Floats  # [hidden]
    attention: Floats  # [hidden, 1]
    label: Floats  # [hidden, labels]
    label_bias: Floats  # [labels]


class Recipe(NamedTuple):
    hidden: int = 96
    epochs: int = 8
    min_steps: int = 200
    batch: int = 32
    rate: float = 1e-3
    decay: float = 0.1
    dropout: float = 0.45
    smoothing: float = 0.04


class _Pass(NamedTuple):
    hidden: Floats
    shares: Floats
    pooled: Floats
    logits: Floats


def logits_of(weights: HeadWeights, text: States) -> Floats:
    logits: Floats = _forward(weights, text.astype(np.float32), np.array([len(text)])).logits[0]
    return logits


def fit(
    texts: Sequence[States], labels: Sequence[int], recipe: Recipe, start: HeadWeights | None = None
) -> HeadWeights:
    """AdamW on cross-entropy. `labels` run from 0, and each occurs."""
    chance = np.random.default_rng(0)
    counts = np.bincount(labels)
    targets = (np.eye(len(counts)) * (1 - recipe.smoothing) + recipe.smoothing / len(counts))[list(labels)]
    importance = (counts**-0.5)[list(labels)]
    importance /= importance.mean()
    sample = np.concatenate(texts[:: max(1, len(texts) // 500)]).astype(np.float32)
    # Training sees features of one scale. The scaling is folded into the weights afterwards.
    mean, spread = sample.mean(0), sample.std(0) + np.float32(0.05)
    weights = _unfolded(start, mean, spread) if start else _random(chance, len(mean), recipe.hidden, len(counts))
    steps = max(recipe.min_steps, recipe.epochs * len(texts) // recipe.batch)
    order = np.concatenate([chance.permutation(len(texts)) for _ in range(steps * recipe.batch // len(texts) + 1)])
    optimiser = _AdamW(weights, recipe.decay)
    for step, batch in enumerate(order[: steps * recipe.batch].reshape(steps, -1)):
        kept = (chance.random((len(batch), len(mean))) >= recipe.dropout) / (spread * (1 - recipe.dropout))
        tokens = np.concatenate(
            [(texts[row] - mean) * mask for row, mask in zip(batch, kept.astype(np.float32), strict=True)]
        )
        sizes = np.array([len(texts[row]) for row in batch])
        gradients = _gradients(weights, tokens, sizes, targets[batch], importance[batch])
        optimiser.step(gradients, recipe.rate * min((step + 1) / 20, 1 - step / steps))
    token = weights.token / spread[:, None]
    return weights._replace(token=token, token_bias=weights.token_bias - mean @ token)


def _random(chance: np.random.Generator, features: int, hidden: int, labels: int) -> HeadWeights:
    def drawn(rows: int, columns: int) -> Floats:
        return chance.normal(0, 0.3 * rows**-0.5, (rows, columns)).astype(np.float32)

    biases = np.zeros(hidden, np.float32), np.zeros(labels, np.float32)
    return HeadWeights(drawn(features, hidden), biases[0], drawn(hidden, 1), drawn(hidden, labels), biases[1])


def _unfolded(weights: HeadWeights, mean: Floats, spread: Floats) -> HeadWeights:
    copy = HeadWeights(*(each.copy() for each in weights))
    return copy._replace(token=copy.token * spread[:, None], token_bias=copy.token_bias + mean @ copy.token)


def _forward(weights: HeadWeights, tokens: Floats, sizes: NDArray[np.int64]) -> _Pass:
    """`tokens` holds the texts of a batch one after another."""
    starts = np.cumsum(sizes) - sizes
    hidden = np.maximum(tokens @ weights.token + weights.token_bias, 0)
    scores = hidden @ weights.attention
    shares = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes, 0))
    shares /= np.add.reduceat(shares, starts).repeat(sizes, 0)
    pooled = np.add.reduceat(shares * hidden, starts)
    return _Pass(hidden, shares, pooled, pooled @ weights.label + weights.label_bias)


def _gradients(
    weights: HeadWeights, tokens: Floats, sizes: NDArray[np.int64], targets: Floats, importance: Floats
) -> HeadWeights:
    hidden, shares, pooled, logits = _forward(weights, tokens, sizes)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    of_logits = ((odds / odds.sum(1, keepdims=True) - targets) * importance[:, None] / len(sizes)).astype(tokens.dtype)
    of_pooled = (of_logits @ weights.label.T).repeat(sizes, 0)
    of_scores = shares * ((hidden - pooled.repeat(sizes, 0)) * of_pooled).sum(1, keepdims=True)
    of_hidden = (shares * of_pooled + of_scores * weights.attention.T) * (hidden > 0)
    return HeadWeights(
        tokens.T @ of_hidden, of_hidden.sum(0), hidden.T @ of_scores, pooled.T @ of_logits, of_logits.sum(0)
    )


class _AdamW:
    """Changes the weights in place."""

    def __init__(self, weights: HeadWeights, decay: float) -> None:
        self._state = [(each, np.zeros_like(each), np.zeros_like(each)) for each in weights]
        self._decay = decay
        self._steps = 0

    def step(self, gradients: HeadWeights, rate: float) -> None:
        self._steps += 1
        corrected = rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for (weight, mean, square), gradient in zip(self._state, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            weight *= 1 - rate * self._decay
            weight -= corrected * mean / (np.sqrt(square) + 1e-8)
