"""Runs every rule over a request and gathers the findings."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

from classifiers.heuristic.confidence import HIGHEST_CONFIDENCE
from classifiers.heuristic.injection import injection_risk
from classifiers.heuristic.pii import RULES
from classifiers.heuristic.pii.detector import Detector
from classifiers.heuristic.scanner import Pattern, normalise
from classifiers.heuristic.task import task_and_complexity
from classifiers.lanes import aside
from classifiers.texts import Texts
from decision.findings import Findings
from decision.vocabulary import Entity

_DETECTOR = Detector(RULES)


class Heuristics:
    """Deterministic and thread-safe. `patterns` are the operator's own, already validated as RE2."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = [Pattern(source) for source in sorted(set(patterns))]

    def scan(self, texts: Texts, scored: Callable[[float], None] | None = None) -> Findings:
        """Raises `ScanError` rather than call a text clean that it could not check to its end.

        `scored` gets the risk before the search for personal data begins, which a caller can make give up.
        """
        plain = [normalise(segment.text) for segment in texts.segments]
        risk = injection_risk(texts, plain)
        if scored:
            scored(risk)
        entities = _entities(texts, plain)
        # An operator's pattern has no greatest length, so it cannot be run on windows.
        patterns = aside(lambda: self._matched_patterns(texts, plain)) if self._patterns else {}
        task, complexity = task_and_complexity(texts)
        return Findings(
            task=task,
            complexity=complexity,
            risk_score=risk,
            pii_entities=tuple(entities),
            pii_confidence={entity: HIGHEST_CONFIDENCE[entity] for entity in entities},
            matched_patterns=tuple(patterns),
            found_in=patterns | {entity.value: where for entity, where in entities.items()},
        )

    def _matched_patterns(self, texts: Texts, plain: list[bytes]) -> dict[str, str]:
        found = {}
        for pattern in self._patterns:
            for segment, text in zip(texts.segments, plain, strict=True):
                # The operator may have written the pattern for either form.
                if pattern.search(text) or (text != segment.text and pattern.search(segment.text)):
                    found[pattern.source] = segment.where
                    break
        return found


def _entities(texts: Texts, plain: list[bytes]) -> dict[Entity, str]:
    # One text, so that a thousand short messages cost no more than one long one. No value spans the separator,
    # but a cue does: "What is your phone number?" is answered in the next turn.
    separator = b"\n\0\n"
    found = _DETECTOR.find(separator.join(plain))
    ends = list(accumulate(len(text) + len(separator) for text in plain)) if found else []
    return {entity: texts.segments[bisect_right(ends, found[entity])].where for entity in sorted(found)}
