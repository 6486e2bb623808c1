"""The built-in classifier: rules and checksums, no model."""

from classifiers.heuristic.confidence import HIGHEST_CONFIDENCE
from classifiers.heuristic.heuristics import Heuristics

__all__ = ["HIGHEST_CONFIDENCE", "Heuristics"]
