"""Beliefs about a tier's latency, cost and success, for Thompson sampling.

Latency and cost are log-normal and success is a beta. Evidence fades with each newer observation, so that a change
shows soon, and with time, so that a tier which lost its traffic is tried again.
"""

import math
from collections.abc import Iterable
from random import Random
from typing import Self

import msgspec

from decision.facts import Draw

HALF_LIFE_SECONDS = 300
# The weight that old evidence keeps at each observation: about the last 25 count for latency, and 100 for the rest.
_KEEP_LATENCY, _KEEP = 0.96, 0.99
# A declared latency is worth a quarter of an observation, so it may well be wrong by a factor of e.
_LATENCY_PRIOR_WEIGHT = 0.25
_COST_PRIOR_WEIGHT = 4.0
_PRIOR_VARIANCE, _VARIANCE_WEIGHT = 0.25, 2.0
_PRIOR_SUCCESSES, _PRIOR_FAILURES = 10.0, 0.2
# One absurd answer must not outweigh the rest.
_COST_FACTORS = (0.01, 100.0)
# Scoring stretches any gap in cost to the full weight, so noise alone would decide between tiers of one price.
# A tier therefore gets its own cost factor only once that differs from the usual one by both of these margins.
_COST_GAP, _COST_GAP_DEVIATIONS = math.log(1.1), 2.5


class Logs(msgspec.Struct, array_like=True):
    """Weighted moments of the logarithms of some values."""

    weight: float = 0
    total: float = 0
    squares: float = 0

    def add(self, value: float, keep: float) -> None:
        log = math.log(value)
        self.weight, self.total = self.weight * keep + 1, self.total * keep + log
        self.squares = self.squares * keep + log * log

    def faded(self, keep: float) -> Self:
        return type(self)(self.weight * keep, self.total * keep, self.squares * keep)

    def belief(self, prior: float, prior_weight: float) -> tuple[float, float]:
        """The mean of the logarithm, and the standard deviation of that mean."""
        weight = self.weight + prior_weight
        scatter = max(0.0, self.squares - self.total**2 / self.weight) if self.weight > 1e-9 else 0.0
        variance = (scatter + _PRIOR_VARIANCE * _VARIANCE_WEIGHT) / (self.weight + _VARIANCE_WEIGHT)
        return (self.total + prior_weight * math.log(prior)) / weight, math.sqrt(variance / weight)


class Posterior(msgspec.Struct, array_like=True):
    at: float = 0
    latency: Logs = msgspec.field(default_factory=Logs)
    cost: Logs = msgspec.field(default_factory=Logs)
    successes: float = 0
    failures: float = 0

    def as_of(self, now: float) -> Self:
        keep = 0.5 ** (max(0.0, now - self.at) / HALF_LIFE_SECONDS)
        latency, cost = self.latency.faded(keep), self.cost.faded(keep)
        return type(self)(now, latency, cost, self.successes * keep, self.failures * keep)

    def observe(self, success: bool, latency_ms: float | None = None, cost_factor: float | None = None) -> None:
        self.successes, self.failures = self.successes * _KEEP + success, self.failures * _KEEP + (not success)
        if latency_ms is not None:
            self.latency.add(max(latency_ms, 1.0), _KEEP_LATENCY)
        if cost_factor is not None:
            self.cost.add(min(max(cost_factor, _COST_FACTORS[0]), _COST_FACTORS[1]), _KEEP)

    def draw(self, p50_ms: float, usual_cost_factor: float, random: Random) -> Draw:
        latency, cost, success = self._beliefs(p50_ms, usual_cost_factor)
        return _rounded(random.gauss(*latency), random.gauss(*cost), random.betavariate(*success))

    def expected(self, p50_ms: float, usual_cost_factor: float) -> Draw:
        latency, cost, success = self._beliefs(p50_ms, usual_cost_factor)
        return _rounded(latency[0], cost[0], success[0] / sum(success))

    def _beliefs(self, p50_ms: float, usual_cost_factor: float) -> tuple[tuple[float, float], ...]:
        usual, (cost, doubt) = math.log(usual_cost_factor), self.cost.belief(usual_cost_factor, _COST_PRIOR_WEIGHT)
        stands_out = abs(cost - usual) > max(_COST_GAP, _COST_GAP_DEVIATIONS * doubt)
        return (
            self.latency.belief(max(p50_ms, 1), _LATENCY_PRIOR_WEIGHT),
            (cost, doubt) if stands_out else (usual, 0.0),
            (self.successes + _PRIOR_SUCCESSES, self.failures + _PRIOR_FAILURES),
        )


def usual_cost_factor(posteriors: Iterable[Posterior]) -> float:
    """The mean cost factor of all tiers, used as each one's prior so that an untried tier is not misjudged."""
    costs = [each.cost for each in posteriors]
    weight = sum(each.weight for each in costs)
    return math.exp(sum(each.total for each in costs) / weight) if weight > 1e-9 else 1.0


def _rounded(log_latency: float, log_cost: float, success: float) -> Draw:
    return Draw(round(math.exp(log_latency), 1), round(math.exp(log_cost), 4), round(success, 4))
