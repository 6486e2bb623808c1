"""Finds personal data: a pass for each kind of trigger, then patterns and checks only where they fired."""

from collections.abc import Callable, Iterator, Sequence

from classifiers.heuristic.pii.rule import Candidate, Kind, Rule
from classifiers.heuristic.scanner import PatternSet, ScanError
from decision.vocabulary import Entity

# Text is read in windows, so that a trigger costs a second look at its neighbourhood only.
WINDOW = 4096
# No rule needs to see more than this at once, so every match lies whole in some window.
OVERLAP = 256
# Checks run in Python. This is a few seconds of them; ordinary code and logs take very little of it.
_BUDGET = 400_000
# A log may have a near-match on every line, so the budget grows with the text, up to more than any model reads.
_BYTES_PER_UNIT = 4
_LONGEST_LOG = 12 << 20
# A match that ends this close to the end of its window may be the start of a longer one.
_EDGE = 16
# For the automata. One that outgrows its share starts afresh.
_MEMORY = {Kind.WORDS: 26 << 20, Kind.SHAPES: 10 << 20}


def budget_for(size: int) -> int:
    return _BUDGET + (size // _BYTES_PER_UNIT if size <= _LONGEST_LOG else 0)


class Detector:
    def __init__(self, rules: Sequence[Rule], budget: Callable[[int], int] = budget_for) -> None:
        self._rules = rules
        self._passes = []
        for kind in Kind:
            positions = [position for position, rule in enumerate(rules) if rule.kind is kind]
            self._passes.append((PatternSet((rules[at].trigger for at in positions), _MEMORY[kind]), positions))
        self._budget = budget

    def find(self, text: bytes) -> dict[Entity, int]:
        """Each entity in the normalised text, with the offset of one occurrence. Raises `ScanError` over budget."""
        found: dict[Entity, int] = {}
        budget = self._budget(len(text))
        for start, position in self._triggered(text):
            rule, end = self._rules[position], start + WINDOW + OVERLAP
            if rule.entity in found or (rule.needs and not rule.needs.search(text[start:end])):
                continue
            budget -= 2
            for candidate in _candidates(rule, text, start, end):
                if rule.sieve and not rule.sieve(candidate):
                    budget -= 1 + (candidate.end - candidate.start) // 32
                    continue
                if rule.check is None or rule.check(candidate):
                    found[rule.entity] = candidate.start
                    break
                budget -= rule.cost + (candidate.end - candidate.start) // 32
            if budget < 0:
                raise ScanError("the text holds too many near-matches to check them all")
        return found

    def _triggered(self, text: bytes) -> list[tuple[int, int]]:
        """The start of a window and the position of a rule, for each trigger that fired, in order."""
        # One automaton reads all windows before the next does, so that it stays in the processor's cache.
        return sorted(
            [
                (start, positions[index])
                for triggers, positions in self._passes
                for start in range(0, max(1, len(text) - OVERLAP), WINDOW)
                for index in triggers.matching(text[start : start + WINDOW + OVERLAP])
            ]
        )


def _candidates(rule: Rule, text: bytes, start: int, end: int) -> Iterator[Candidate]:
    while match := rule.pattern.search(text, start, end):
        first, last = match.span()
        if last + _EDGE > end and end < len(text) and first >= end - OVERLAP:
            return  # perhaps cut short; the next window holds all of it
        candidate = Candidate(text, *match.span(rule.group))
        yield candidate
        # Not from its end: a near-match may overlap a real one.
        start = max(first + 1, candidate.start)
