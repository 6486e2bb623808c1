"""Finds people's names with fitted weights, where no cue presents them. docs/detection.md has the method."""

from classifiers.heuristic.names.detector import names_in

__all__ = ["names_in"]
