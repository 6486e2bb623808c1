"""From where a rule matched in the scanned text to where that is in what the caller sent."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from classifiers.heuristic.scanner import before_normalising
from classifiers.texts import Part, Spot, Texts


class Hit(NamedTuple):
    # Counted within its batch while it is remembered, and otherwise within the request.
    part: int
    segment: int
    start: int
    end: int
    # The span is in the segment's normal form, and not in the segment as it is.
    normalised: bool = True

    def after(self, parts: int) -> "Hit":
        return Hit(self.part + parts, *self[1:])


def located(texts: Texts, hits: Iterable[Hit]) -> list[tuple[Part, Spot]]:
    """In order. Those that overlap are joined: a string with escapes is scanned in both forms."""
    found: list[tuple[Part, Spot]] = []
    for at, own in groupby(sorted(hits), key=lambda hit: hit.part):
        part = texts.parts[at]
        key = (part.digest, *[hit[1:] for hit in own])
        if not (spots := texts.memory.get(key)):
            spots = _joined(_spots(part, key[1:]))
            if part.digest:
                texts.memory.put(key, spots, len(key))
        found += [(part, spot) for spot in spots]
    return found


def _spots(part: Part, hits: Iterable[tuple[int, int, int, bool]]) -> list[Spot]:
    spots: list[Spot] = []
    for index, group in groupby(hits, key=lambda hit: hit[0]):
        own = list(group)
        spans = before_normalising(part.segments[index].text, [(a, b) for _, a, b, normalised in own if normalised])
        spots += part.spots(index, [*spans, *[(a, b) for _, a, b, normalised in own if not normalised]])
    return spots


def _joined(spots: list[Spot]) -> tuple[Spot, ...]:
    joined: list[Spot] = []
    for string, start, end in sorted(set(spots)):
        if joined and string == joined[-1][0] and start < joined[-1][2]:
            _, start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((string, start, end))
    return tuple(joined)
