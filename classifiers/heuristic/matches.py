"""Matches, and the few of them that findings keep."""

from bisect import insort
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from classifiers.heuristic.locating import Hit
from decision.findings import DEFAULT_MIN_CONFIDENCE, MOST_PLACES

# A view is the digest of an `Ignore`, and sees the matches which that one leaves. This view sees them all.
EVERYTHING = ""


class Match(NamedTuple):
    # An entity, or the source of an operator's pattern.
    key: str
    hit: Hit
    confidence: float
    # Each view that ignores it, with the field that does so.
    ignored: tuple[tuple[str, str], ...] = ()


class Leaders:
    """For each view and key, the most confident matches, and of equal ones the earliest.

    Each view has its own, so that a match which it ignores takes no place from one that it counts.
    """

    __slots__ = ("seen_by",)

    def __init__(self, views: Sequence[str]) -> None:
        self.seen_by: dict[str, dict[str, list[Match]]] = {view: {} for view in views}

    def add(self, matches: Iterable[Match], parts_before: int = 0) -> None:
        for key, hit, confidence, ignored in matches:
            for view, kept in self.seen_by.items():
                if ignored and view in dict(ignored):
                    continue
                own = kept.setdefault(key, [])
                if len(own) < MOST_PLACES or confidence > own[-1].confidence:
                    insort(own, Match(key, hit.after(parts_before), confidence, ignored), key=_doubt)
                    del own[MOST_PLACES:]

    def fewest(self, key: str) -> int:
        """The number of matches for this key in the view that has the fewest."""
        return min([len(kept.get(key, ())) for kept in self.seen_by.values()])

    def kept(self) -> tuple[Match, ...]:
        """In the order of the text. Adding these has the effect of adding all that were added here."""
        every = {match for kept in self.seen_by.values() for own in kept.values() for match in own}
        return tuple(sorted(every, key=lambda match: (match.hit, match.key, match.confidence)))


def carrying(matches: Iterable[Match]) -> list[Match]:
    """Those that give one key its confidence and its places, the most confident first.

    Matches that overlap are one place: the rules and the fitted detector often see the same name.
    """
    ranked = sorted(matches, key=lambda match: (_doubt(match), match.hit))
    if ranked[0].confidence >= DEFAULT_MIN_CONFIDENCE:
        ranked = [match for match in ranked if match.confidence >= DEFAULT_MIN_CONFIDENCE]
    chosen: list[Match] = []
    places = 0
    for match in ranked:
        places += (is_new := not any(match.hit.overlaps(each.hit) for each in chosen))
        if places <= MOST_PLACES or not is_new:
            chosen.append(match)
    return chosen


def _doubt(match: Match) -> float:
    return -match.confidence
