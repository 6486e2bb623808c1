"""From where a rule matched in the scanned text to where that is in what the caller sent."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

from classifiers.heuristic.normal_form import before_normalising, in_plain_characters, normalise
from classifiers.lanes import pause
from classifiers.spans import Span
from classifiers.texts import Part, Spot, Texts

K = TypeVar("K")
T = TypeVar("T")


class Hit(NamedTuple):
    # Counted within its batch while it is remembered, and otherwise within the request.
    part: int
    segment: int
    start: int
    end: int
    # The span is in the segment's normal form, and not in the segment as it is.
    normalised: bool = True

    @property
    def span(self) -> Span:
        return self.start, self.end

    def after(self, parts: int) -> "Hit":
        return Hit(self.part + parts, *self[1:])

    def overlaps(self, other: "Hit") -> bool:
        same_text = (self.part, self.segment, self.normalised) == (other.part, other.segment, other.normalised)
        return same_text and self.start < other.end and other.start < self.end


class WholePlace(NamedTuple):
    spots: tuple[Spot, ...]
    # The hit lies in what was decoded from base64 or quoted-printable.
    is_decoded: bool


def located(texts: Texts, hits: Mapping[K, Sequence[Hit]]) -> dict[K, list[tuple[Part, Spot]]]:
    """The places of each key's hits, in order. Those that overlap, as in both forms of a string, are joined."""
    spots = spots_of(texts, [hit for own in hits.values() for hit in own])
    return {
        key: [
            (texts.parts[at], spot)
            for at, group in groupby(sorted(own), key=lambda hit: hit.part)
            for spot in _joined([spots[hit] for hit in group])
        ]
        for key, own in hits.items()
    }


def spots_of(texts: Texts, hits: Sequence[Hit]) -> dict[Hit, Spot]:
    """For each hit, the one string that has most of it."""
    return _by_segment(texts, hits, _spots)


def whole_places_of(texts: Texts, hits: Sequence[Hit]) -> dict[Hit, WholePlace]:
    """For each hit, every string that it runs through."""
    return _by_segment(texts, hits, _whole_places)


def _by_segment(texts: Texts, hits: Sequence[Hit], work: Callable[[Part, int, list[Hit]], Sequence[T]]) -> dict[Hit, T]:
    """`work` goes through a whole segment, so it gets all of a segment's hits at once, and its result is remembered."""
    results: dict[Hit, T] = {}
    for (at, segment), group in groupby(sorted(set(hits)), key=lambda hit: hit[:2]):
        pause()
        part, own = texts.parts[at], sorted(group, key=lambda hit: not hit.normalised)
        key = (part.digest, work.__name__, *[hit[1:] for hit in own])
        found = texts.memory.recall(key, partial(work, part, segment, own), len)
        results.update(zip(own, found, strict=True))
    return results


def _whole_places(part: Part, segment: int, hits: list[Hit]) -> tuple[WholePlace, ...]:
    written = part.segments[segment].text
    normal, undecoded = normalise(written), len(in_plain_characters(written))
    lines = {hit: list(_lines(hit, normal if hit.normalised else written)) for hit in hits}
    every = sorted({*hits, *[line for own in lines.values() for line in own]}, key=lambda hit: not hit.normalised)
    spots = dict(zip(every, _spots(part, segment, every), strict=True))
    return tuple(
        WholePlace(_joined([spots[each] for each in (hit, *lines[hit])]), hit.normalised and hit.start >= undecoded)
        for hit in hits
    )


def _lines(hit: Hit, text: bytes) -> Iterator[Hit]:
    """Strings are joined by newlines, so no line lies in two of them."""
    start = hit.start
    for line in text[hit.start : hit.end].split(b"\n"):
        pause()
        if line.strip():
            yield hit._replace(start=start, end=start + len(line))
        start += len(line) + 1


def _spots(part: Part, segment: int, hits: list[Hit]) -> tuple[Spot, ...]:
    """`hits` begin with those in the normal form."""
    spans = before_normalising(part.segments[segment].text, [hit.span for hit in hits if hit.normalised])
    return tuple(part.spots(segment, [*spans, *[hit.span for hit in hits if not hit.normalised]]))


def _joined(spots: list[Spot]) -> tuple[Spot, ...]:
    joined: list[Spot] = []
    for string, start, end in sorted(set(spots)):
        if joined and string == joined[-1][0] and start < joined[-1][2]:
            _, start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((string, start, end))
    return tuple(joined)
