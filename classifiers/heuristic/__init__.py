"""The built-in classifier: rules and checksums, no model."""

from classifiers.heuristic.confidence import HIGHEST_CONFIDENCE
from classifiers.heuristic.heuristics import Heuristics
from classifiers.heuristic.warming import warm_up

__all__ = ["HIGHEST_CONFIDENCE", "Heuristics", "warm_up"]
