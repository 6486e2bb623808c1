"""What a detector is made of."""

from collections.abc import Callable
from enum import IntEnum

import msgspec

from classifiers.heuristic.scanner import Pattern
from classifiers.spans import Span
from decision.vocabulary import Entity


class Candidate(msgspec.Struct, frozen=True):
    """A match, with the text around it: RE2 cannot look behind or ahead, so checks do."""

    text: bytes
    start: int
    end: int

    @property
    def value(self) -> bytes:
        return self.text[self.start : self.end]

    def before(self, length: int) -> bytes:
        return self.text[max(0, self.start - length) : self.start]

    def after(self, length: int) -> bytes:
        return self.text[self.end : self.end + length]


Check = Callable[[Candidate], bool]
Extent = Callable[[Candidate], Span | None]
# Given the words of a column's header, in lower case: how to find the value in one of its cells, if they hold any.
Column = Callable[[str], Extent | None]


def value_around(source: str, before: int = 0, after: int = 256) -> Extent:
    """The extent of a value that a pattern describes in full.

    It is the group of the match that covers the candidate's last byte. The match may begin `before` bytes ahead of the
    candidate and end `after` bytes past it. Without such a match the candidate is the value.
    """
    pattern = Pattern(source)

    def extent(candidate: Candidate) -> Span:
        at, end = max(0, candidate.start - before), candidate.start + len(candidate.value.rstrip(b" \r\n.,"))
        while (match := pattern.search(candidate.text, at, end + after)) and match.span()[0] < end:
            if (at := match.span()[1]) >= end:
                return match.span(match.lastindex or 0)
        return candidate.start, end

    return extent


class Kind(IntEnum):
    """Which pass looks for a rule's trigger. One automaton for both kinds would have far more states, and building
    those on new text costs more than a second pass."""

    WORDS = 0  # letters
    SHAPES = 1  # digits and signs


class Rule(msgspec.Struct, frozen=True):
    """One way to find an entity. Text passes `trigger`, `needs`, `pattern`, `sieve`, `check` and `extent` in turn."""

    entity: Entity
    # A cheap pattern that all text is scanned for. `pattern` runs only where it occurs.
    trigger: str
    pattern: Pattern
    check: Check | None = None
    # The group of `pattern` that holds the candidate.
    group: int = 0
    # What one check takes from the budget, in units of about five microseconds.
    cost: int = 1
    # Only speed depends on it.
    kind: Kind = Kind.WORDS
    # A quick first check. What fails it, such as each date in a log, takes one unit and not `cost`.
    sieve: Check | None = None
    # What must also occur in the trigger's window. It is too common to be part of the trigger.
    needs: Pattern | None = None
    # The span of the value, where `pattern` matches more or less than that. It is asked after `check`, and answers None
    # if the candidate holds no value after all. Masking relies on it, so in doubt it takes a word too many.
    extent: Extent | None = None
    # With it, `pattern` matches in the header of a table, and the candidates are the cells below.
    column: Column | None = None
    # Where to go on after a candidate that held no value. A table of numbers has another at each cell.
    skip: Callable[[Candidate], int] | None = None
