"""Finds personal data: a pass for each kind of trigger, then patterns and checks only where they fired."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from classifiers.heuristic.pii import diffs, tables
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
# What may be spent, outside the budget, on finding more places of entities that are already found.
FOR_FURTHER_PLACES = 2000
# A match may take in this much of the separator after its part: a line break, which ends a signature, say.
_SEPARATOR_BYTES = 1
# A match that ends this close to the end of its window may be the start of a longer one.
_EDGE = 16
# How much RE2 may keep of each pass's automaton. Past that it throws the states away and builds them again.
_MEMORY = {Kind.WORDS: 26 << 20, Kind.SHAPES: 10 << 20}
# Stands among the positions of the rules for the trigger of `diffs`.
_A_DIFF = -1


class OverBudgetError(ScanError):
    def __init__(self) -> None:
        super().__init__("the text holds too many near-matches to check them all")


def budget_for(size: int) -> int:
    return _BUDGET + (size // _BYTES_PER_UNIT if size <= _LONGEST_LOG else 0)


class Value(NamedTuple):
    """What the rules found, and where in the text that they were given."""

    entity: Entity
    start: int
    end: int


class Detector:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._passes = []
        for kind in Kind:
            # Rules share triggers, and each copy would make the automaton's states larger.
            positions = {diffs.TRIGGER: [_A_DIFF]} if kind is Kind.SHAPES else {}
            for position, rule in enumerate(rules):
                if rule.kind is kind:
                    positions.setdefault(rule.trigger, []).append(position)
            self._passes.append((PatternSet(positions, _MEMORY[kind]), list(positions.values())))

    def search(
        self, text: bytes, start: int, end: int, budget: int, counts: Mapping[Entity, int] | None = None
    ) -> tuple[list[Value], int, int]:
        """The values that end between `start` and `end` of a normalised text. The rest of it can hold their cues.

        Also gives what it took from the budget, and what it spent on further places. Raises `ScanError` over budget.

        `counts` says how many values of each entity came before. With it, an entity is looked for only until it has
        `MOST_PLACES`, and once it has one, only as long as that is cheap. Its near-matches then cannot fail the scan.
        """
        if not (triggered := self._triggered(text)):
            return [], 0, 0
        if any(position == _A_DIFF for _, position in triggered):
            text = diffs.without_markers(text)
        most = None if counts is None else MOST_PLACES
        spans: dict[Entity, list[Span]] = {}
        spare, left = FOR_FURTHER_PLACES, budget
        # For each rule, the end of its last value or table, which may reach far past the window in which it began.
        reached: dict[int, int] = {}
        for window, position in triggered:
            if position == _A_DIFF:
                continue
            rule = self._rules[position]
            own = spans.setdefault(rule.entity, [])
            known = 0 if counts is None else counts.get(rule.entity, 0) + len(own)
            # A table's values may lie far ahead, and must not crowd out those before them.
            if known and (spare < 0 or known - len(own) + bisect_left(own, (window, 0)) >= MOST_PLACES):
                continue
            if rule.needs and not rule.needs.search(text[window : window + WINDOW + OVERLAP]):
                continue
            at = reached.get(position, 0)
            if rule.column:
                values, cost, reached[position] = _cells(rule, text, window, at, (start, end), most)
            else:
                values, cost, reached[position] = _values(rule, text, window, at, (start, end))
            for value in values:
                _add(own, *value)
            if known or (values and counts is not None):
                spare -= cost + len(values)
            elif (left := left - cost) < 0:
                raise OverBudgetError
        found = [Value(entity, *span) for entity, own in spans.items() for span in own[:most]]
        return found, budget - left, FOR_FURTHER_PLACES - spare

    def _triggered(self, text: bytes) -> list[tuple[int, int]]:
        """The start of a window and the position of a rule, for each trigger that fired, in order."""
        starts = range(0, max(1, len(text) - OVERLAP), WINDOW)
        triggered = []
        # One automaton reads all windows before the next does, so that it stays in the processor's cache.
        for triggers, positions in self._passes:
            for start in starts:
                for index in triggers.matching(text[start : start + WINDOW + OVERLAP]):
                    triggered += [(start, position) for position in positions[index]]
        triggered.sort()
        return triggered


def _values(rule: Rule, text: bytes, window: int, reached: int, part: Span) -> tuple[list[Span], int, int]:
    """Runs a rule on one window, from `reached` on. `part` is the stretch of the text in which values must end.

    Gives the values, the cost of the candidates that held none, and the end of the last value.
    """
    values: list[Span] = []
    cost, edge = 2, min(window + WINDOW + OVERLAP, part[1] + _SEPARATOR_BYTES)
    # From one byte back, because a pattern may begin with the character before its value.
    at = max(window, reached - 1)
    while at <= edge and (match := rule.pattern.search(text, at, edge)):
        first, last = match.span()
        if last + _EDGE > edge and edge < part[1] and first >= edge - OVERLAP:
            break  # perhaps cut short; the next window holds all of it
        candidate = Candidate(text, *match.span(rule.group))
        # Not from its end: a near-match may overlap a real one.
        at = max(first + 1, candidate.start)
        if candidate.end <= part[0] or candidate.start < reached:
            continue
        if rule.sieve and not rule.sieve(candidate):
            cost += 1 + (candidate.end - candidate.start) // 32
        elif value := _value_of(rule, candidate):
            values.append(value)
            reached, at = value[1], max(at, value[1] - 1)
        else:
            skipped = max(0, rule.skip(candidate) - at) if rule.skip else 0
            at, cost = at + skipped, cost + rule.cost + (candidate.end - candidate.start + skipped) // 32
    return values, cost, reached


def _cells(
    rule: Rule, text: bytes, window: int, reached: int, part: Span, most: int | None
) -> tuple[list[Span], int, int]:
    """Like `_values`, for the tables whose header is in the window. Each gives up to `most`, however long it is."""
    assert rule.column
    values: list[Span] = []
    cost, edge = 2, min(window + WINDOW + OVERLAP, part[1])
    while reached < edge and (match := rule.pattern.search(text, max(window, reached - 1), edge)):
        # A cue may take in the line break on either side.
        within = max(reached, sum(match.span()) // 2)
        line = text.rfind(b"\n", 0, within) + 1, tables.line_end(text, within, part[1])
        cost, reached = cost + 4 + min(line[1] - line[0], WINDOW) // 32, line[1]
        if table := tables.table_under(text, line, part[1], rule.column):
            values += islice((each for each in table.values(rule.cost) if each[1] > part[0]), most)
            cost, reached = cost + table.cost, table.at
    return values, cost, reached


def _value_of(rule: Rule, candidate: Candidate) -> Span | None:
    if rule.check and not rule.check(candidate):
        return None
    return rule.extent(candidate) if rule.extent else (candidate.start, candidate.end)


def _add(spans: list[Span], start: int, end: int) -> None:
    """To a sorted list, joined with those that it overlaps: several rules may each see a piece of one value."""
    first, last = bisect_right(spans, start, key=itemgetter(1)), bisect_left(spans, end, key=itemgetter(0))
    if first < last:
        start, end = min(start, spans[first][0]), max(end, spans[last - 1][1])
    spans[first:last] = [(start, end)]
