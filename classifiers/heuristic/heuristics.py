"""Runs every detector over a request's parts and gathers the findings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from classifiers.heuristic.batches import Batch, NormalForms, in_scanning_order
from classifiers.heuristic.ignoring import Ignoring
from classifiers.heuristic.injection import worst_passage
from classifiers.heuristic.locating import Hit, located, spots_of, whole_places_of
from classifiers.heuristic.matches import EVERYTHING, Leaders, Match, carrying
from classifiers.heuristic.scanner import Pattern
from classifiers.heuristic.searching import Search
from classifiers.heuristic.task import task_and_complexity
from classifiers.lanes import pause
from classifiers.memory import TenantMemory
from classifiers.texts import Located, Quote, Texts, Wanted
from decision.findings import DEFAULT_MIN_CONFIDENCE, Findings, Place, Unignored
from decision.ignores import Ignore
from decision.vocabulary import Entity

_HARMLESS = (0.0, None)
# Its hit is located with the others, under a key that is no view and no entity.
_RISK = ("risk", "")
_GRADED = (Entity.PERSON,)
_NOTHING = Unignored()

# For each entity or pattern, the matches that carry it.
_Carried = Mapping[str, Sequence[Match]]


class Heuristics:
    """Deterministic. `patterns` and `ignores` are the operator's own, already validated.

    `sure_name` is the confidence at which a name counts for every class, so that a long search may end there.
    """

    def __init__(
        self, patterns: Sequence[str] = (), ignores: Sequence[Ignore] = (), sure_name: float = DEFAULT_MIN_CONFIDENCE
    ) -> None:
        self._sure_name = sure_name
        self._patterns = [Pattern(source) for source in sorted(set(patterns))]
        self._ignoring = Ignoring(ignores)

    def scan(
        self, texts: Texts, so_far: Callable[[Findings], None] = lambda _: None, *, names: bool = True
    ) -> Findings:
        """Raises `ScanError` rather than call a text clean that it could not check to its end.

        A caller can make a later step slow, so `so_far` gets the risk first, and then all findings but their places.
        Without `names`, only the rules look for people.
        """
        texts = in_scanning_order(texts)
        search = Search(texts, self._patterns, self._ignoring)
        risk, riskiest = _risk(search.batches, texts.memory, search.plain)
        so_far(Findings(risk_score=risk))
        patterns, entities = search.patterns(), [search.rules(), *([search.names(self._sure_name)] if names else [])]
        task, complexity = task_and_complexity(texts)
        findings = Findings(task=task, complexity=complexity, risk_score=risk)
        carried = _by_view(patterns, entities)
        if not (carried or riskiest):
            return findings
        views = {view: _summary(texts, *each) for view, each in carried.items()}
        so_far(_with_views(findings, views))
        hits = {
            (view, key): [match.hit for match in own]
            for view, both in carried.items()
            for each in both
            for key, own in each.items()
        }
        found = located(texts, {**hits, _RISK: [riskiest] if riskiest else []})
        places = {key: tuple(Place(part.where, *spot) for part, spot in each) for key, each in found.items()}
        views = {
            view: replace(each, places={key: places[view, key] for key in each.found_in})
            for view, each in views.items()
        }
        return _with_views(replace(findings, risk_place=next(iter(places[_RISK]), None)), views)

    def locate(self, texts: Texts, wanted: Wanted, *, names: bool) -> list[Located]:
        """Every wanted match, in order. Only places are remembered. Raises `ScanError`."""
        texts = in_scanning_order(texts)
        search = Search(texts, self._patterns, self._ignoring)
        matches = [each for each in search.every_match(names=names) if wanted(each.key, each.confidence, each.ignored)]
        places, found = whole_places_of(texts, [match.hit for match in matches]), []
        for key, hit, confidence, ignored in sorted(matches, key=lambda match: (match.hit, match.key)):
            pause()
            part, (spots, is_decoded) = texts.parts[hit.part], places[hit]
            decoded = search.plain[part][hit.segment][1][hit.start : hit.end] if is_decoded else b""
            found.append(Located(key, confidence, ignored, part, spots, decoded.decode(errors="replace")))
        return found

    def quotes(self, texts: Texts) -> list[Quote]:
        """Every match with its text, in order. Nothing is remembered. Raises `ScanError`."""
        texts = in_scanning_order(Texts(texts.parts))
        search = Search(texts, self._patterns, self._ignoring)
        matches = list(search.every_match())
        spots = spots_of(texts, [match.hit for match in matches])
        quotes: list[Quote] = []
        # A match may be seen twice: in both forms of a string with escapes, or by a rule and as a name.
        latest: dict[object, int] = {}
        for key, hit, confidence, ignored in sorted(matches, key=lambda match: (match.hit.part, spots[match.hit])):
            pause()
            part = texts.parts[hit.part]
            text = search.plain[part][hit.segment][1] if hit.normalised else part.segments[hit.segment].text
            quote = Quote(
                key, part, spots[hit], text[hit.start : hit.end].decode(errors="replace"), confidence, ignored
            )
            kind = key, hit.part, quote.spot[0], ignored
            if kind in latest and quote.spot[1] < (earlier := quotes[latest[kind]]).spot[2]:
                quotes[latest[kind]] = earlier.joined(quote)
            else:
                latest[kind] = len(quotes)
                quotes.append(quote)
        return quotes


def _risk(batches: list[Batch], memory: TenantMemory, plain: NormalForms) -> tuple[float, Hit | None]:
    risk, riskiest = 0.0, None
    for batch in batches:
        pause()
        score, hit = memory.recall(("risk", batch.digest), partial(_worst_in, batch, plain))
        if hit and score > risk:
            risk, riskiest = score, hit.after(batch.first)
    return risk, riskiest


def _worst_in(batch: Batch, plain: NormalForms) -> tuple[float, Hit | None]:
    worst: tuple[float, Hit | None] = _HARMLESS
    for at, part in enumerate(batch.parts):
        for index, (source, text) in enumerate(plain[part]):
            if (found := worst_passage(text, source)) and found[0] > worst[0]:
                worst = found[0], Hit(at, index, *found[1])
    return worst


def _by_view(patterns: Leaders, entities: Sequence[Leaders]) -> dict[str, tuple[_Carried, _Carried]]:
    """The patterns and the entities of `EVERYTHING`, and of each view that sees less. Empty if nothing matched."""
    if not any(each.seen_by[EVERYTHING] for each in (patterns, *entities)):
        return {}
    views = {view: (_carried([patterns], view), _carried(entities, view)) for view in patterns.seen_by}
    return {view: each for view, each in views.items() if view == EVERYTHING or each != views[EVERYTHING]}


def _carried(sources: Sequence[Leaders], view: str) -> _Carried:
    seen = [each.seen_by[view] for each in sources]
    keys = sorted({key for each in seen for key in each})
    return {key: carrying([match for each in seen for match in each.get(key, ())]) for key in keys}


def _summary(texts: Texts, patterns: _Carried, entities: _Carried) -> Unignored:
    return Unignored(
        pii_confidence={Entity(key): own[0].confidence for key, own in entities.items()},
        matched_patterns=tuple(patterns),
        found_in={str(key): texts.parts[own[0].hit.part].where for key, own in {**patterns, **entities}.items()},
    )


def _with_views(findings: Findings, views: Mapping[str, Unignored]) -> Findings:
    everything = views.get(EVERYTHING, _NOTHING)
    return replace(
        findings,
        pii_entities=tuple(everything.pii_confidence),
        pii_confidence=everything.pii_confidence,
        matched_patterns=everything.matched_patterns,
        found_in=everything.found_in,
        places=everything.places,
        graded=tuple(entity for entity in _GRADED if entity in everything.pii_confidence),
        unignored={view: each for view, each in views.items() if view != EVERYTHING},
    )
