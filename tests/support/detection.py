"""The search for personal data, on one plain text."""

from classifiers.heuristic.pii import RULES
from classifiers.heuristic.pii.detector import Detector, budget_for

DETECTOR = Detector(RULES)


def entities_in(text, budget=None, detector=DETECTOR):
    matches, *_ = detector.search(text, 0, len(text), budget_for(len(text)) if budget is None else budget, {})
    return {each.entity for each in matches}
