"""What a detector is made of."""

from collections.abc import Callable

import msgspec

from classifiers.heuristic.scanner import Pattern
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


class Rule(msgspec.Struct, frozen=True):
    entity: Entity
    # Cheap patterns that all text is scanned for. `pattern` runs only where every one of them occurs.
    triggers: tuple[str, ...]
    pattern: Pattern
    check: Check | None = None
    # The group of `pattern` that holds the candidate.
    group: int = 0
    # What one check takes from the budget, in units of about five microseconds.
    cost: int = 1
