"""Platt scaling: a straight line, in log-odds, from the model's output to the rate that was observed."""

import math
from collections.abc import Mapping
from typing import NamedTuple

EDGE = 1e-4


class Calibration(NamedTuple):
    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def of(cls, parameters: Mapping[str, float]) -> "Calibration":
        return cls(parameters.get("slope", 1.0), parameters.get("intercept", 0.0))

    def apply(self, quality: float) -> float:
        if self == (1, 0):
            return quality
        quality = min(max(quality, EDGE), 1 - EDGE)
        log_odds = self.slope * math.log(quality / (1 - quality)) + self.intercept
        return round((1 + math.tanh(log_odds / 2)) / 2, 4)
