"""Finds personal data: a pass for each kind of trigger, then patterns and checks only where they fired."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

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
_MEMORY = {Kind.WORDS: 16 << 20, Kind.SHAPES: 8 << 20, Kind.LETTERS: 12 << 20}


def budget_for(size: int) -> int:
    return _BUDGET + (size // _BYTES_PER_UNIT if size <= _LONGEST_LOG else 0)


class Detector:
    def __init__(self, rules: Sequence[Rule], budget: Callable[[int], int] = budget_for) -> None:
        triggers = [_triggers(rules, kind) for kind in Kind]
        self._triggers = [PatternSet(triggers[kind], _MEMORY[kind]) for kind in Kind]
        self._rules = [(rule, frozenset(map(triggers[rule.kind].index, rule.triggers))) for rule in rules]
        self._budget = budget
        self._rules_for = lru_cache(maxsize=1024)(self._triggered)

    def find(self, text: bytes) -> dict[Entity, int]:
        """Each entity in the normalised text, with the offset of one occurrence. Raises `ScanError` over budget."""
        found: dict[Entity, int] = {}
        budget = self._budget(len(text))
        for start in range(0, max(1, len(text) - OVERLAP), WINDOW):
            end = start + WINDOW + OVERLAP
            window = text[start:end]
            for rule in self._rules_for(*[tuple(triggers.matching(window)) for triggers in self._triggers]):
                if rule.entity in found:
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

    def _triggered(self, *fired: tuple[int, ...]) -> tuple[Rule, ...]:
        return tuple(rule for rule, needed in self._rules if needed.issubset(fired[rule.kind]))


def _triggers(rules: Sequence[Rule], kind: Kind) -> list[str]:
    return list(dict.fromkeys(trigger for rule in rules if rule.kind is kind for trigger in rule.triggers))


def _candidates(rule: Rule, text: bytes, start: int, end: int) -> Iterator[Candidate]:
    while match := rule.pattern.search(text, start, end):
        first, last = match.span()
        if last + _EDGE > end and end < len(text) and first >= end - OVERLAP:
            return  # perhaps cut short; the next window holds all of it
        candidate = Candidate(text, *match.span(rule.group))
        yield candidate
        # Not from its end: a near-match may overlap a real one.
        start = max(first + 1, candidate.start)
