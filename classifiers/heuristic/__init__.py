"""The built-in classifier: rules and checksums, no model."""

from typing import TYPE_CHECKING

from classifiers.heuristic.confidence import HIGHEST_CONFIDENCE

__all__ = ["HIGHEST_CONFIDENCE", "Heuristics"]

if TYPE_CHECKING:
    from classifiers.heuristic.heuristics import Heuristics
else:

    def __getattr__(name):
        # Importing the detectors compiles every rule, which a command that only checks resources should not pay for.
        if name != "Heuristics":
            raise AttributeError(name)
        from classifiers.heuristic.heuristics import Heuristics

        return Heuristics
