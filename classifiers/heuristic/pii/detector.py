"""Finds personal data: a pass for each kind of trigger, then patterns and checks only where they fired."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from classifiers.heuristic.pii.rule import Candidate, Kind, Rule
from classifiers.heuristic.scanner import PatternSet, ScanError
from classifiers.spans import Span
from decision.findings import MOST_PLACES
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
# In one part, for the near-matches of entities that have been found.
_FOR_FURTHER_PLACES = 2000
# A pattern may end with the line break that follows its part.
_SEPARATOR_BYTES = 1
# A match that ends this close to the end of its window may be the start of a longer one.
_EDGE = 16
# For the automata. One that outgrows its share starts afresh.
_MEMORY = {Kind.WORDS: 26 << 20, Kind.SHAPES: 10 << 20}


def budget_for(size: int) -> int:
    return _BUDGET + (size // _BYTES_PER_UNIT if size <= _LONGEST_LOG else 0)


class Match(NamedTuple):
    entity: Entity
    start: int
    end: int


class Detector:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._passes = []
        for kind in Kind:
            positions = [position for position, rule in enumerate(rules) if rule.kind is kind]
            self._passes.append((PatternSet((rules[at].trigger for at in positions), _MEMORY[kind]), positions))

    def search(
        self, text: bytes, start: int, end: int, budget: int, found: Mapping[Entity, int] | None = None
    ) -> tuple[list[Match], int]:
        """The values that end between `start` and `end` of a normalised text, and what it took from the budget.

        The rest of the text can hold their cues. Raises `ScanError` over budget.

        `found` counts the matches that came before. With it, an entity is looked for only until it has `MOST_PLACES`,
        and once it has one, only as long as that is cheap. Its near-matches then cannot fail the scan.
        """
        matches: list[Match] = []
        counts, spare, left = dict(found or {}), _FOR_FURTHER_PLACES, budget
        for window, position in self._triggered(text, end):
            rule, edge = self._rules[position], min(window + WINDOW + OVERLAP, end + _SEPARATOR_BYTES)
            known = 0 if found is None else counts.get(rule.entity, 0)
            if known and (known >= MOST_PLACES or spare < 0):
                continue
            if rule.needs and not rule.needs.search(text[window : window + WINDOW + OVERLAP]):
                continue
            values, cost = _values(rule, _candidates(rule, text, window, edge, end), start)
            fresh = [Match(rule.entity, *span) for span in values]
            fresh = [each for each in fresh if not _overlaps(each, matches)]
            matches += fresh
            counts[rule.entity] = counts.get(rule.entity, 0) + len(fresh)
            if known or (fresh and found is not None):
                spare -= cost
            elif (left := left - cost) < 0:
                raise ScanError("the text holds too many near-matches to check them all")
        return matches, budget - left

    def _triggered(self, text: bytes, end: int) -> list[tuple[int, int]]:
        """The start of a window and the position of a rule, for each trigger that fired, in order."""
        text = text[: end + _SEPARATOR_BYTES]
        # One automaton reads all windows before the next does, so that it stays in the processor's cache.
        return sorted(
            [
                (start, positions[index])
                for triggers, positions in self._passes
                for start in range(0, max(1, len(text) - OVERLAP), WINDOW)
                for index in triggers.matching(text[start : start + WINDOW + OVERLAP])
            ]
        )


def _values(rule: Rule, candidates: Iterator[Candidate], start: int) -> tuple[list[Span], int]:
    """The candidates that pass the rule's checks, and the cost of those that do not."""
    values: list[Span] = []
    cost = 2
    for candidate in candidates:
        if candidate.end <= start or (values and candidate.start < values[-1][1]):
            continue
        if rule.sieve and not rule.sieve(candidate):
            cost += 1 + (candidate.end - candidate.start) // 32
        elif rule.check is None or rule.check(candidate):
            values.append(rule.extent(candidate) if rule.extent else (candidate.start, candidate.end))
        else:
            cost += rule.cost + (candidate.end - candidate.start) // 32
    return values, cost


def _overlaps(match: Match, earlier: list[Match]) -> bool:
    """Windows overlap, and an entity has several rules. `earlier` is in the order of windows."""
    for other in reversed(earlier):
        if other.end + 2 * (WINDOW + OVERLAP) < match.start:
            return False
        if other.entity is match.entity and other.start < match.end and match.start < other.end:
            return True
    return False


def _candidates(rule: Rule, text: bytes, start: int, edge: int, end: int) -> Iterator[Candidate]:
    while match := rule.pattern.search(text, start, edge):
        first, last = match.span()
        if last + _EDGE > edge and edge < end and first >= edge - OVERLAP:
            return  # perhaps cut short; the next window holds all of it
        candidate = Candidate(text, *match.span(rule.group))
        yield candidate
        # Not from its end: a near-match may overlap a real one.
        start = max(first + 1, candidate.start)
