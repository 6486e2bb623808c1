"""Runs every rule over a request's parts and gathers the findings.

What a part gives is a function of its key in the memory and of nothing else. So a router that remembers finds exactly
what a fresh one does.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import msgspec

from classifiers.heuristic.confidence import HIGHEST_CONFIDENCE
from classifiers.heuristic.injection import worst_passage
from classifiers.heuristic.pii import RULES
from classifiers.heuristic.pii.detector import OVERLAP, Detector, budget_for
from classifiers.heuristic.scanner import Pattern, ScanError, before_normalising, normalise
from classifiers.heuristic.task import task_and_complexity
from classifiers.lanes import INLINE_BYTES, aside, pause
from classifiers.spans import Span
from classifiers.texts import Part, Spot, Texts
from decision.findings import MOST_PLACES, Findings, Place
from decision.vocabulary import Entity

K = TypeVar("K")

_DETECTOR = Detector(RULES)
# No value spans it, but a cue does: "What is your phone number?" is answered in the next turn.
_SEPARATOR = b"\n\0\n"
# A cue is looked for in `OVERLAP` bytes of so many parts before a value, and of one part after it.
_PARTS_BEFORE = 4


class _Alone(msgspec.Struct, frozen=True, gc=False):
    """What a part gives whatever stands around it."""

    risk: float = 0.0
    risk_spot: Spot | None = None
    patterns: tuple[tuple[str, Spot], ...] = ()


class _Personal(msgspec.Struct, frozen=True, gc=False):
    """What the search for personal data gives in a part."""

    matches: tuple[tuple[Entity, Spot], ...] = ()
    # What it took from the request's budget.
    cost: int = 0


_HARMLESS, _IMPERSONAL = _Alone(), _Personal()


class _NormalForms(dict[Part, list[bytes]]):
    """Of each segment of a part, worked out once it is needed."""

    def __missing__(self, part: Part) -> list[bytes]:
        forms = self[part] = [normalise(segment.text) for segment in part.segments]
        return forms


class Heuristics:
    """Deterministic. `patterns` are the operator's own, already validated as RE2."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = [Pattern(source) for source in sorted(set(patterns))]

    def scan(self, texts: Texts, scored: Callable[[float], None] | None = None) -> Findings:
        """Raises `ScanError` rather than call a text clean that it could not check to its end.

        `scored` gets the risk before the search for personal data begins, which a caller can make give up.
        """
        plain = _NormalForms()
        risk, risk_place, patterns = self._risk_and_patterns(texts, plain)
        if scored:
            scored(risk)
        entities = _personal_data(texts, plain)
        places = {key: tuple(each) for key, each in sorted(patterns.items())}
        places |= {entity.value: tuple(entities[entity]) for entity in sorted(entities)}
        task, complexity = task_and_complexity(texts)
        return Findings(
            task=task,
            complexity=complexity,
            risk_score=risk,
            pii_entities=tuple(sorted(entities)),
            pii_confidence={entity: HIGHEST_CONFIDENCE[entity] for entity in sorted(entities)},
            matched_patterns=tuple(sorted(patterns)),
            found_in={key: each[0].where for key, each in places.items()},
            places=places,
            risk_place=risk_place,
        )

    def matches(self, texts: Texts) -> Iterator[tuple[str, Part, Spot]]:
        """Every match of an entity or a pattern, without the bound that findings have. Nothing is remembered."""
        plain = _NormalForms()
        for at, first in enumerate(_cue_starts(texts.parts)):
            part = texts.parts[at]
            entities = _search(texts.parts, first, at, plain, None, budget_for(part.size)).matches
            for key, spot in (*entities, *self._pattern_matches(part, plain[part], None)):
                yield key, part, spot

    def _risk_and_patterns(
        self, texts: Texts, plain: _NormalForms
    ) -> tuple[float, Place | None, dict[str, list[Place]]]:
        risk, risk_place, memory = 0.0, None, texts.memory
        patterns: dict[str, list[Place]] = {}
        for part in texts.parts:
            pause()
            key = (part.digest,)
            if not (found := memory.get(key)):
                found = self._alone(part, plain[part])
                if part.digest:
                    memory.put(key, found)
            if found is _HARMLESS:
                continue
            if found.risk > risk:
                risk, risk_place = found.risk, Place(part.where, *found.risk_spot)
            if found.patterns:
                _add_places(patterns, part, found.patterns)
        return risk, risk_place, patterns

    def _alone(self, part: Part, forms: list[bytes]) -> _Alone:
        risk, spot = 0.0, None
        for index, (segment, text) in enumerate(zip(part.segments, forms, strict=True)):
            if (worst := worst_passage(text, segment.source)) and worst[0] > risk:
                risk, (spot,) = worst[0], part.spots(index, before_normalising(segment.text, [worst[1]]))
        patterns = self._pattern_matches(part, forms, MOST_PLACES) if self._patterns else ()
        return _Alone(risk, spot, patterns) if risk or patterns else _HARMLESS

    def _pattern_matches(self, part: Part, forms: list[bytes], most: int | None) -> tuple[tuple[str, Spot], ...]:
        found: list[tuple[str, Spot]] = []
        for pattern in self._patterns:
            spots: list[Spot] = []
            for index, (segment, text) in enumerate(zip(part.segments, forms, strict=True)):
                spans = before_normalising(segment.text, _spans(pattern, text, most))
                # The operator may have written the pattern for either form.
                if text != segment.text:
                    spans += _spans(pattern, segment.text, most)
                spots += part.spots(index, spans) if spans else ()
            found += ((pattern.source, spot) for spot in sorted(set(spots))[:most])
        return tuple(found)


def _spans(pattern: Pattern, text: bytes, most: int | None) -> list[Span]:
    # An operator's pattern has no greatest length, so it cannot be run on windows.
    if len(text) > INLINE_BYTES:
        return aside(lambda: list(islice(pattern.spans(text), most)))
    return list(islice(pattern.spans(text), most))


def _personal_data(texts: Texts, plain: _NormalForms) -> dict[Entity, list[Place]]:
    parts, memory, budget = texts.parts, texts.memory, budget_for(texts.size)
    # The last part has none after it.
    digests = (*[part.digest for part in parts], b"")
    places: dict[Entity, list[Place]] = {}
    counts: tuple[tuple[Entity, int], ...] = ()
    for at, first in enumerate(_cue_starts(parts)):
        key = (counts, digests[first : at + 2])
        if not (found := memory.get(key)):
            found = _search(parts, first, at, plain, dict(counts), budget)
            if None not in key[1]:
                memory.put(key, found)
        if found is _IMPERSONAL:
            continue
        if (budget := budget - found.cost) < 0:
            raise ScanError("the text holds too many near-matches to check them all")
        if found.matches:
            _add_places(places, parts[at], found.matches)
            counts = tuple((entity, len(each)) for entity, each in places.items())
    return places


def _cue_starts(parts: Sequence[Part]) -> Iterator[int]:
    """For each part, the first of the parts before it in which a cue is looked for."""
    first = size = 0
    for at, part in enumerate(parts):
        pause()
        while first < at and (at - first > _PARTS_BEFORE or size - parts[first].size >= OVERLAP):
            size -= parts[first].size
            first += 1
        yield first
        size += part.size


def _search(
    parts: Sequence[Part], first: int, at: int, plain: _NormalForms, found: dict[Entity, int] | None, budget: int
) -> _Personal:
    """Searches the part `at`. `found` counts the places that each entity has so far; None asks for every match."""
    part = parts[at]
    forms = plain[part]
    cue = _SEPARATOR.join([text[-OVERLAP:] for each in parts[first:at] for text in plain[each]])[-OVERLAP:]
    pieces = [cue, *forms] if cue else [*forms]
    start = len(cue) + len(_SEPARATOR) if cue else 0
    end = sum(map(len, pieces)) + len(_SEPARATOR) * (len(pieces) - 1)
    if at + 1 < len(parts):
        pieces.append(plain[parts[at + 1]][0][:OVERLAP])
    text = _SEPARATOR.join(pieces)
    matches, cost = _DETECTOR.search(text, start, end, budget, found)
    if not matches:
        return _Personal(cost=cost) if cost else _IMPERSONAL
    located: dict[tuple[Entity, Spot], None] = {}
    for index, (segment, form) in enumerate(zip(part.segments, forms, strict=True)):
        # A match belongs to the segment in which it ends: its cue may begin before.
        if own := [each for each in matches if start < each.end <= start + len(form) + len(_SEPARATOR)]:
            spans = [(max(0, each.start - start), min(each.end - start, len(form))) for each in own]
            spots = part.spots(index, before_normalising(segment.text, spans))
            # A string with escapes is scanned in both forms, so one value can be found twice.
            located |= {(each.entity, spot): None for each, spot in zip(own, spots, strict=True)}
        start += len(form) + len(_SEPARATOR)
    return _Personal(tuple(sorted(located, key=lambda each: each[1])), cost)


def _add_places(places: dict[K, list[Place]], part: Part, found: Iterable[tuple[K, Spot]]) -> None:
    for key, spot in found:
        if len(known := places.setdefault(key, [])) < MOST_PLACES:
            known.append(Place(part.where, *spot))
