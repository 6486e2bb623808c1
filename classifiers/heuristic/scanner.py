"""Linear-time scanning for many patterns at once.

Hyperscan was measured too. It takes seconds to compile these rules and scans them no faster, because the cues are
everyday words and it calls back into Python for each one that it finds.

RE2 builds its automaton as text arrives, so patterns that are always scanned should be words and short shapes. Counted
gaps such as `.{0,40}` multiply its states: keep them for a `Pattern` that runs only where a `PatternSet` has found its
words.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import re2

from classifiers.lanes import pause
from classifiers.spans import Span

# Stands between texts that are scanned as one. No value spans it, but a cue does: "What is your phone number?" is
# answered in the next turn.
SEPARATOR = b"\n\0\n"

_LONGEST_REACH = 8192


class ScanError(Exception):
    """The text was not read to its end, so nothing may be concluded from it."""


class PatternMatch(Protocol):
    @property
    def lastindex(self) -> int | None: ...
    def span(self, group: int = 0) -> Span: ...


def _options(max_memory: int) -> Any:
    options = re2.Options()
    options.max_mem = max_memory
    options.log_errors = False
    return options


class Pattern:
    """One RE2 pattern over UTF-8."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._compiled = re2.compile(source.encode(), _options(8 << 20))

    def search(self, text: bytes, start: int = 0, end: int | None = None) -> PatternMatch | None:
        pause()
        match: PatternMatch | None = self._compiled.search(text, start, end)
        return match

    def reach(self, text: bytes, start: int) -> int:
        """The end of a match that begins exactly at `start`, or `start` if there is none."""
        match: PatternMatch | None = self._compiled.match(text, start, start + _LONGEST_REACH)
        return match.span()[1] if match else start

    def spans(self, text: bytes) -> Iterator[Span]:
        """The span of every match, in order."""
        for match in self._compiled.finditer(text):
            pause()
            yield match.span()


class PatternSet:
    """Tells which of many RE2 patterns occur in a text, in one pass that releases the GIL."""

    def __init__(self, sources: Iterable[str], max_memory: int = 16 << 20) -> None:
        self._compiled = re2.Set.SearchSet(_options(max_memory))
        # RE2 answers "no match" when it runs out of memory. The last pattern always matches, which tells the two apart.
        for source in (*sources, r"\z"):
            self._compiled.Add(source)
        self._compiled.Compile()

    def matching(self, text: bytes) -> list[int]:
        """The positions, in the list given, of the patterns that occur; ascending."""
        pause()
        found: list[int] | None = self._compiled.Match(text)
        if not found:
            raise ScanError("the pattern set ran out of memory")
        return sorted(found)[:-1] if len(found) > 1 else []
