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


class Kind(IntEnum):
    """What a rule's trigger follows. In one automaton the kinds would multiply each other's states, and on new text
    building those costs more than a pass for each kind."""

    WORDS = 0  # letters
    SHAPES = 1  # digits and signs


class Rule(msgspec.Struct, frozen=True):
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
    # What must occur near the trigger too. Looked for only there: it is common, and each match slows a pass.
    needs: Pattern | None = None
    # The whole value, where the candidate is more or less than that.
    extent: Callable[[Candidate], Span] | None = None
