"""Following a span back through a rewriting of its text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from classifiers.lanes import pause

# From the first unit up to, but not including, the last.
Span = tuple[int, int]
# The start and end of a stretch of the source, and the length of what took its place.
Change = tuple[int, int, int]

_CONTINUATIONS = bytes(range(0x80, 0xC0))


def traced(spans: Sequence[Span], changes: Iterable[Change]) -> list[Span]:
    """Where the spans of a rewritten text were in its source. One that cuts into a change takes all of it."""
    furthest, grown = max((end for _, end in spans), default=0), 0
    sources: list[Span] = []
    starts: list[int] = []
    ends: list[int] = []
    for start, end, length in changes:
        pause()
        if start + grown > furthest:
            break
        sources.append((start, end))
        starts.append(start + grown)
        ends.append(start + grown + length)
        grown += length - (end - start)

    def first(offset: int) -> int:
        if (at := bisect_right(starts, offset) - 1) < 0:
            return offset
        return sources[at][0] if offset < ends[at] else sources[at][1] + offset - ends[at]

    def last(offset: int) -> int:
        at = bisect_left(starts, offset) - 1
        return offset if at < 0 else sources[at][1] + max(0, offset - ends[at])

    return [(first(start), last(end)) for start, end in spans]


def in_characters(text: bytes, spans: Sequence[Span]) -> list[Span]:
    """Spans of UTF-8, as spans of the characters."""
    counted, at, count = {}, 0, 0
    for offset in sorted({each for span in spans for each in span}):
        count += len(text[at:offset].translate(None, _CONTINUATIONS))
        counted[offset], at = count, offset
    return [(counted[start], counted[end]) for start, end in spans]
