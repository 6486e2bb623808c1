"""Runs every rule over a request's parts and gathers the findings.

Parts are scanned in batches, which are cut by size from the start of the request, so a history that grows keeps its
earlier batches. What a batch gives is a function of its key in the memory and of nothing else. So a router that
remembers finds exactly what a fresh one does.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import TypeVar

import msgspec

from classifiers.confidence import HIGHEST_CONFIDENCE
from classifiers.heuristic.injection import worst_passage
from classifiers.heuristic.pii import RULES
from classifiers.heuristic.pii.detector import OVERLAP, Detector, budget_for
from classifiers.heuristic.scanner import Pattern, ScanError, before_normalising, normalise
from classifiers.heuristic.task import task_and_complexity
from classifiers.lanes import INLINE_BYTES, aside, pause
from classifiers.memory import TenantMemory
from classifiers.spans import Span
from classifiers.texts import Part, Segment, Spot, Texts
from decision.findings import MOST_PLACES, Findings, Place
from decision.vocabulary import Entity

K = TypeVar("K")
# Which part of a batch, and where in it.
_Found = tuple[int, Spot]

_DETECTOR = Detector(RULES)
# A scan has a fixed cost, which short messages share. A batch ends with the part that brings it to this size.
_BATCH_BYTES = 4096
# So that a turn of a history of very short messages has few of them read again.
_BATCH_PARTS = 32
# No value spans it, but a cue does: "What is your phone number?" is answered in the next turn.
_SEPARATOR = b"\n\0\n"


class _Batch(msgspec.Struct, frozen=True, gc=False):
    parts: Sequence[Part]
    # Stands for the digests of its parts. None if one of them has none.
    digest: bytes | None


class _Alone(msgspec.Struct, frozen=True, gc=False):
    """What a batch gives whatever stands around it."""

    risk: float = 0.0
    riskiest: _Found | None = None
    patterns: tuple[tuple[str, _Found], ...] = ()


class _Personal(msgspec.Struct, frozen=True, gc=False):
    """What the search for personal data gives in a batch."""

    matches: tuple[tuple[Entity, _Found], ...] = ()
    # What it took from the request's budget.
    cost: int = 0


_HARMLESS, _IMPERSONAL = _Alone(), _Personal()
_NOTHING = _Batch((), b"")


class _NormalForms(dict[Part, list[tuple[Segment, bytes]]]):
    """Each segment of a part with its normal form, worked out once it is needed."""

    def __missing__(self, part: Part) -> list[tuple[Segment, bytes]]:
        forms = self[part] = [(segment, normalise(segment.text)) for segment in part.segments]
        return forms


class Heuristics:
    """Deterministic. `patterns` are the operator's own, already validated as RE2."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = [Pattern(source) for source in sorted(set(patterns))]

    def scan(self, texts: Texts, scored: Callable[[float], None] | None = None) -> Findings:
        """Raises `ScanError` rather than call a text clean that it could not check to its end.

        `scored` gets the risk before the search for personal data begins, which a caller can make give up.
        """
        batches, plain = _batches(texts.parts), _NormalForms()
        risk, risk_place, patterns = self._risk_and_patterns(batches, texts.memory, plain)
        if scored:
            scored(risk)
        entities = _personal_data(batches, texts.memory, plain, budget_for(texts.size))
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
        for before, batch, after in _with_neighbours(_batches(texts.parts)):
            entities = _search(before, batch, after, plain, None, budget_for(texts.size)).matches
            for key, (at, spot) in (*entities, *self._pattern_matches(batch, plain, None)):
                yield key, batch.parts[at], spot

    def _risk_and_patterns(
        self, batches: list[_Batch], memory: TenantMemory, plain: _NormalForms
    ) -> tuple[float, Place | None, dict[str, list[Place]]]:
        risk, risk_place = 0.0, None
        patterns: dict[str, list[Place]] = {}
        for batch in batches:
            pause()
            if not (found := memory.get(batch.digest)):
                found = self._alone(batch, plain)
                if batch.digest:
                    memory.put(batch.digest, found)
            if found.risk > risk:
                risk, risk_place = found.risk, _place(batch, found.riskiest)
            if found.patterns:
                _add_places(patterns, batch, found.patterns)
        return risk, risk_place, patterns

    def _alone(self, batch: _Batch, plain: _NormalForms) -> _Alone:
        risk, riskiest = 0.0, None
        for at, part in enumerate(batch.parts):
            for index, (segment, text) in enumerate(plain[part]):
                if (worst := worst_passage(text, segment.source)) and worst[0] > risk:
                    (spot,) = part.spots(index, before_normalising(segment.text, [worst[1]]))
                    risk, riskiest = worst[0], (at, spot)
        patterns = self._pattern_matches(batch, plain, MOST_PLACES)
        return _Alone(risk, riskiest, patterns) if risk or patterns else _HARMLESS

    def _pattern_matches(self, batch: _Batch, plain: _NormalForms, most: int | None) -> tuple[tuple[str, _Found], ...]:
        matches: list[tuple[str, _Found]] = []
        for pattern in self._patterns:
            found: set[_Found] = set()
            for at, part in enumerate(batch.parts):
                for index, (segment, text) in enumerate(plain[part]):
                    spans = before_normalising(segment.text, _spans(pattern, text, most))
                    # The operator may have written the pattern for either form.
                    if text != segment.text:
                        spans += _spans(pattern, segment.text, most)
                    if spans:
                        found.update((at, spot) for spot in part.spots(index, spans))
            matches += ((pattern.source, each) for each in sorted(found)[:most])
        return tuple(matches)


def _batches(parts: Sequence[Part]) -> list[_Batch]:
    batches, first, size = [], 0, 0
    for end, part in enumerate(parts, 1):
        size += part.size
        if size >= _BATCH_BYTES or end - first == _BATCH_PARTS or end == len(parts):
            pause()
            digests = [each.digest for each in parts[first:end] if each.digest]
            digest = sha256(b"".join(digests)).digest() if len(digests) == end - first else None
            batches.append(_Batch(parts[first:end], digest))
            first, size = end, 0
    return batches


def _with_neighbours(batches: list[_Batch]) -> Iterator[tuple[_Batch, _Batch, Part | None]]:
    """Each batch, between the batch before it and the part after it."""
    following = [batch.parts[0] for batch in batches[1:]]
    return zip([_NOTHING, *batches], batches, [*following, None], strict=False)


def _spans(pattern: Pattern, text: bytes, most: int | None) -> list[Span]:
    # An operator's pattern has no greatest length, so it cannot be run on windows.
    if len(text) > INLINE_BYTES:
        return aside(lambda: list(islice(pattern.spans(text), most)))
    return list(islice(pattern.spans(text), most))


def _personal_data(
    batches: list[_Batch], memory: TenantMemory, plain: _NormalForms, budget: int
) -> dict[Entity, list[Place]]:
    places: dict[Entity, list[Place]] = {}
    counts: tuple[tuple[Entity, int], ...] = ()
    for before, batch, after in _with_neighbours(batches):
        pause()
        key = (before.digest, batch.digest, after.digest if after else b"", counts)
        if not (found := memory.get(key)):
            found = _search(before, batch, after, plain, dict(counts), budget)
            if None not in key:
                memory.put(key, found)
        if (budget := budget - found.cost) < 0:
            raise ScanError("the text holds too many near-matches to check them all")
        if found.matches:
            _add_places(places, batch, found.matches)
            counts = tuple((entity, len(each)) for entity, each in places.items())
    return places


def _search(
    before: _Batch, batch: _Batch, after: Part | None, plain: _NormalForms, found: dict[Entity, int] | None, budget: int
) -> _Personal:
    """`found` counts the places that each entity has so far. Without it every match is looked for."""
    cue = _last_bytes(before, plain)
    pieces = [cue] if cue else []
    pieces += [text for part in batch.parts for _, text in plain[part]]
    start = len(cue) + len(_SEPARATOR) if cue else 0
    end = sum(map(len, pieces)) + len(_SEPARATOR) * (len(pieces) - 1)
    if after:
        pieces.append(plain[after][0][1][:OVERLAP])
    matches, cost = _DETECTOR.search(_SEPARATOR.join(pieces), start, end, budget, found)
    if not matches:
        return _Personal(cost=cost) if cost else _IMPERSONAL
    located: list[tuple[Entity, _Found]] = []
    for at, part in enumerate(batch.parts):
        for index, (segment, text) in enumerate(plain[part]):
            # A match belongs to the segment in which it ends.
            if own := [each for each in matches if start < each.end <= start + len(text) + len(_SEPARATOR)]:
                spans = [(max(0, each.start - start), min(each.end - start, len(text))) for each in own]
                spots = part.spots(index, before_normalising(segment.text, spans))
                located += [(each.entity, (at, spot)) for each, spot in zip(own, spots, strict=True)]
            start += len(text) + len(_SEPARATOR)
    return _Personal(tuple(sorted(_joined(located), key=lambda each: each[1])), cost)


def _joined(matches: list[tuple[Entity, _Found]]) -> list[tuple[Entity, _Found]]:
    """A string with escapes is scanned in both forms, so one value can be found twice, and not with the same span."""
    joined: list[tuple[Entity, _Found]] = []
    for entity, (at, (string, start, end)) in sorted(matches):
        if joined:
            last_entity, (last_at, (last_string, last_start, last_end)) = joined[-1]
            if (last_entity, last_at, last_string) == (entity, at, string) and start < last_end:
                start, end = last_start, max(end, last_end)
                joined.pop()
        joined.append((entity, (at, (string, start, end))))
    return joined


def _last_bytes(batch: _Batch, plain: _NormalForms) -> bytes:
    """As far back as a cue is looked for."""
    tail = b""
    for part in reversed(batch.parts):
        for _, text in reversed(plain[part]):
            tail = text[-OVERLAP:] + _SEPARATOR + tail if tail else text[-OVERLAP:]
            if len(tail) >= OVERLAP:
                return tail[-OVERLAP:]
    return tail


def _add_places(places: dict[K, list[Place]], batch: _Batch, matches: Iterable[tuple[K, _Found]]) -> None:
    for key, found in matches:
        if len(known := places.setdefault(key, [])) < MOST_PLACES:
            known.append(_place(batch, found))


def _place(batch: _Batch, found: _Found) -> Place:
    return Place(batch.parts[found[0]].where, *found[1])
