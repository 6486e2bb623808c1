"""One request's search for matches: the operator's patterns, the rules for personal data, and names.

What a batch gives is a function of its key in the memory and of nothing else. So a router that remembers finds exactly
what a fresh one does.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import msgspec

from classifiers.confidence import CERTAIN, HIGHEST_CONFIDENCE, RULES_CONFIDENCE, STRONG
from classifiers.heuristic.authorship import Credits
from classifiers.heuristic.batches import NO_BATCH, Batch, NormalForms, in_batches
from classifiers.heuristic.ignoring import Ignoring
from classifiers.heuristic.locating import Hit
from classifiers.heuristic.matches import EVERYTHING, Leaders, Match
from classifiers.heuristic.names import names_in
from classifiers.heuristic.pii import RULES
from classifiers.heuristic.pii.detector import FOR_FURTHER_PLACES, Detector, OverBudgetError, budget_for
from classifiers.heuristic.scanner import SEPARATOR, Pattern
from classifiers.lanes import INLINE_BYTES, aside, pause
from classifiers.spans import Span
from classifiers.texts import Texts
from decision.findings import MOST_PLACES
from decision.vocabulary import Entity

_DETECTOR = Detector(RULES)
# A list of names is slow to read. After so many bytes of them, the search ends once no other could add a class.
_MANY_NAME_BYTES = 64 * 1024


class _Found(msgspec.Struct, frozen=True, gc=False):
    """What the rules, or the search for names, give in a batch."""

    matches: tuple[Match, ...] = ()
    # For the rules, what they took from the budget. For names, the bytes of the names that were seen.
    cost: int = 0
    # What the rules spent, outside the budget, on more places of entities that were already found.
    further_cost: int = 0

    def weight(self) -> int:
        return _weight(self.matches)


_NOTHING = _Found()


class Search:
    """`patterns`, `rules` and `names` give the few matches that findings keep. `every_match` gives them all."""

    def __init__(self, texts: Texts, patterns: Sequence[Pattern], ignoring: Ignoring) -> None:
        self.batches, self.plain = in_batches(texts.parts), NormalForms()
        self._memory, self._budget = texts.memory, budget_for(texts.size)
        self._patterns, self._ignoring = patterns, ignoring
        self._views, self._credits = (EVERYTHING, *ignoring.digests), Credits(ignoring.authorship)

    def patterns(self) -> Leaders:
        leaders = Leaders(self._views)
        for batch in self.batches if self._patterns else ():
            pause()
            found = self._memory.recall(("patterns", batch.digest), partial(self._first_patterns, batch), _weight)
            leaders.add(found, batch.first)
        return leaders

    def rules(self) -> Leaders:
        """Raises `ScanError`."""
        leaders, budget, spare = Leaders(self._views), self._budget, FOR_FURTHER_PLACES
        counts: tuple[tuple[Entity, int], ...] = ()
        for before, batch, after in _with_neighbours(self.batches):
            pause()
            key = (counts, before.digest, batch.digest, after.opening_digest)
            work = partial(self._first_rules, before, batch, after, dict(counts), budget)
            if (found := self._memory.recall(key, work, _Found.weight)) is _NOTHING:
                continue
            if (budget := budget - found.cost) < 0:
                raise OverBudgetError
            spare -= found.further_cost
            leaders.add(found.matches, batch.first)
            # An entity is found once every view has it. When further places have cost too much, that is enough.
            fewest = ((Entity(entity), leaders.fewest(entity)) for entity in leaders.seen_by[EVERYTHING])
            counts = tuple((entity, count if spare >= 0 else MOST_PLACES) for entity, count in fewest if count)
        return leaders

    def names(self, sure: float) -> Leaders:
        leaders, seen = Leaders(self._views), 0
        for batch in self.batches:
            pause()
            work = partial(self._first_names, batch, sure)
            if (found := self._memory.recall(("names", batch.digest), work, _Found.weight)).matches:
                leaders.add(found.matches, batch.first)
                if _has_enough_names(leaders, seen := seen + found.cost, sure):
                    break
        return leaders

    def every_match(self, *, names: bool = True) -> Iterator[Match]:
        """Raises `ScanError`."""
        budget = self._budget
        for before, batch, after in _with_neighbours(self.batches):
            pause()
            key = ("every", names, before.digest, batch.digest, after.opening_digest)
            work = partial(self._all_in, before, batch, after, budget, names)
            found = self._memory.recall(key, work, _Found.weight)
            if (budget := budget - found.cost) < 0:
                raise OverBudgetError
            for match in found.matches:
                pause()
                yield Match(match.key, match.hit.after(batch.first), *match[2:])

    def _all_in(self, before: Batch, batch: Batch, after: Batch, budget: int, names: bool) -> _Found:
        found = self._rules_in(before, batch, after, None, budget)
        further = (*(self._names_in(batch) if names else ()), *self._patterns_in(batch, None))
        return _Found((*found.matches, *further), found.cost)

    def _first_patterns(self, batch: Batch) -> tuple[Match, ...]:
        found = list(self._patterns_in(batch, MOST_PLACES))
        return self._leading(self._patterns_in(batch, None) if _any_ignored(found) else found)

    def _first_rules(
        self, before: Batch, batch: Batch, after: Batch, counts: Mapping[Entity, int], budget: int
    ) -> _Found:
        found = self._rules_in(before, batch, after, counts, budget)
        if _any_ignored(found.matches):
            # The rules stop looking for what they have found, so an ignored match may have hidden one that counts.
            every = self._rules_in(before, batch, after, None, budget)
            return _Found(self._leading(every.matches), every.cost, found.further_cost)
        return found

    def _first_names(self, batch: Batch, sure: float) -> _Found:
        leaders, seen = None, 0
        for match in self._names_in(batch):
            leaders = leaders or Leaders(self._views)
            leaders.add((match,))
            if _has_enough_names(leaders, seen := seen + match.hit.end - match.hit.start, sure):
                break
        return _Found(leaders.kept(), seen) if leaders else _NOTHING

    def _leading(self, matches: Iterable[Match]) -> tuple[Match, ...]:
        leaders = Leaders(self._views)
        leaders.add(matches)
        return leaders.kept()

    def _patterns_in(self, batch: Batch, most: int | None) -> Iterator[Match]:
        for pattern in self._patterns:
            for at, part in enumerate(batch.parts):
                for index, (segment, (_, plain)) in enumerate(zip(part.segments, self.plain[part], strict=True)):
                    # The operator may have written the pattern for either form.
                    for text in (plain,) if plain == segment.text else (plain, segment.text):
                        for span in _spans(pattern, text, most):
                            ignored = self._ignoring.reasons(None, text, span, self._credits)
                            yield Match(pattern.source, Hit(at, index, *span, text is plain), CERTAIN, ignored)

    def _names_in(self, batch: Batch) -> Iterator[Match]:
        for at, part in enumerate(batch.parts):
            for index, (_, text) in enumerate(self.plain[part] if part.is_content else ()):
                for start, end, confidence in names_in(text):
                    if not any(_lies_in(model, text, start, end) for model in part.models):
                        yield self._match(Entity.PERSON, text, Hit(at, index, start, end), confidence)

    def _rules_in(
        self, before: Batch, batch: Batch, after: Batch, counts: Mapping[Entity, int] | None, budget: int
    ) -> _Found:
        """`counts` has the places that each entity has so far. Without it every match is looked for."""
        plain = self.plain
        cue = plain.ending(before)
        pieces = [cue] if cue else []
        pieces += [text for part in batch.parts for _, text in plain[part]]
        start = len(cue) + len(SEPARATOR) if cue else 0
        end = sum(map(len, pieces)) + len(SEPARATOR) * (len(pieces) - 1)
        if after.parts:
            pieces.append(plain.opening(after))
        values, cost, further_cost = _DETECTOR.search(SEPARATOR.join(pieces), start, end, budget, counts)
        if not (values or cost or further_cost):
            return _NOTHING
        matches: list[Match] = []
        for at, part in enumerate(batch.parts if values else ()):
            for index, (_, text) in enumerate(plain[part]):
                pause()
                # A match belongs to the segment in which it ends.
                for each in [each for each in values if start < each.end <= start + len(text) + len(SEPARATOR)]:
                    hit = Hit(at, index, max(0, each.start - start), min(each.end - start, len(text)))
                    matches.append(self._match(each.entity, text, hit, RULES_CONFIDENCE[each.entity]))
                start += len(text) + len(SEPARATOR)
        return _Found(tuple(matches), cost, further_cost)

    def _match(self, entity: Entity, text: bytes, hit: Hit, confidence: float) -> Match:
        return Match(entity, hit, confidence, self._ignoring.reasons(entity, text, hit.span, self._credits))


def _has_enough_names(leaders: Leaders, seen: int, sure: float) -> bool:
    """Whether every view has all its places, and no further name could raise its confidence.

    Once `seen` bytes of names are many, it is enough that each view has one name of at least `sure`.
    """
    if leaders.fewest(Entity.PERSON) < (MOST_PLACES if seen < _MANY_NAME_BYTES else 1):
        return False
    each_views = (kept[Entity.PERSON] for kept in leaders.seen_by.values())
    highest = HIGHEST_CONFIDENCE[Entity.PERSON]
    if seen >= _MANY_NAME_BYTES:
        return all(names[0].confidence >= min(sure, highest) for names in each_views)
    return all(names[-1].confidence >= STRONG and names[0].confidence >= highest for names in each_views)


def _lies_in(model: bytes, text: bytes, start: int, end: int) -> bool:
    """Whether the span is in a line that only names this model. A request for Gemma or Claude names no person."""
    first = text.find(model, max(0, end - len(model)), start + len(model))
    last = first + len(model)
    return first >= 0 and text[first - 1 : first] in b"\n" and text[last : last + 1] in b"\n"


def _any_ignored(matches: Iterable[Match]) -> bool:
    return any(match.ignored for match in matches)


def _weight(matches: Sequence[Match]) -> int:
    return 1 + len(matches)


def _spans(pattern: Pattern, text: bytes, most: int | None) -> list[Span]:
    # An operator's pattern has no greatest length, so it cannot be run on windows.
    if len(text) > INLINE_BYTES:
        return aside(lambda: list(islice(pattern.spans(text), most)))
    return list(islice(pattern.spans(text), most))


def _with_neighbours(batches: list[Batch]) -> Iterator[tuple[Batch, Batch, Batch]]:
    return zip([NO_BATCH, *batches], batches, [*batches[1:], NO_BATCH], strict=False)
