"""The built-in classifier: rules and checksums, no model. Importing it compiles every rule."""

from classifiers.heuristic.heuristics import Heuristics

__all__ = ["Heuristics"]
