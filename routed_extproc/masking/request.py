"""The edits that put placeholders in a request, and the search for what they leave behind.

What a part gives is remembered as offsets. Its values are read from the request's own bytes each time.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from classifiers.heuristic.normal_form import normalise
from classifiers.lanes import pause
from classifiers.memory import TenantMemory
from classifiers.texts import Located, Part, Spot, Texts
from decision.vocabulary import Entity
from routed_extproc.dialects.body.edits import Edit
from routed_extproc.dialects.body.parsing import load
from routed_extproc.dialects.parts import Body, BodyPart, Rest
from routed_extproc.ground.traffic import Incoming
from routed_extproc.masking.cuts import Choose, Cut, cuts_in
from routed_extproc.masking.passwords import later_ends
from routed_extproc.masking.placeholders import LITERAL, PATTERN, SHAPE, placeholder
from routed_extproc.masking.roles import Role, Roles, roles_in, roles_in_field
from routed_extproc.masking.values import SHORTEST_ANYWHERE, Mark, Values

# In place of a type, for a match that was found by decoding.
_ENCODED = "encoded"

# Each with its type, and whether its text is looked for elsewhere. A short piece of a match is not.
_Matches = tuple[tuple[Spot, str, bool], ...]


class UnmaskableError(Exception):
    """Its text says why, and holds nothing that a caller wrote."""


class Masks(msgspec.Struct, frozen=True):
    edits: Sequence[Edit]
    # By placeholder.
    values: dict[str, str]
    # The places that are replaced, by type.
    counts: Counter[str]

    def __repr__(self) -> str:
        return f"Masks({dict(self.counts)})"

    def beside(self, changes: Sequence[Edit]) -> list[Edit]:
        """With other edits. What those remove or replace needs no mask."""
        is_gone = _within(changes)
        return [*changes, *(edit for edit in self.edits if not is_gone(*edit[:2]))]


class _Stretch(NamedTuple):
    """A part, or one of the fields that make up the rest of the body."""

    start: int
    written: bytes
    digest: bytes | None
    roles: Callable[[], Roles]
    matches: _Matches


class Masker:
    """For one request and one set of matches. Its methods raise `UnmaskableError` and `ScanError`."""

    def __init__(self, body: Body, matches: Sequence[Located], key: bytes, memory: TenantMemory) -> None:
        self._key, self._memory = key, memory
        self._stretches = list(_stretches(body, matches))
        decoded = ((match.decoded, _kind(match)) for match in matches if match.decoded)
        self._values = Values(chain(self._matched(), decoded), key)

    def masks(self, removals: Sequence[Edit]) -> Masks:
        edits, values, counts = list[Edit](), dict[str, str](), Counter[str]()
        look_alikes: dict[str, list[tuple[int, Cut]]] = {}

        def replace(offset: int, cut: Cut, value: str) -> str:
            if not cut.role.is_editable:
                what = "text like a placeholder" if cut.kind == LITERAL else "a match"
                raise UnmaskableError(f"{what} lies in {cut.role.value}")
            name = placeholder(self._key, cut.kind, value)
            if values.setdefault(name, value) != value:
                raise UnmaskableError("two values have one placeholder")
            edits.append((offset + cut.start, offset + cut.end, cut.written(name)))
            return name

        is_gone = _within(removals)
        for stretch in self._stretches:
            for cut in self._cuts(stretch, stretch.matches, self._values.digest, self._everywhere):
                pause()
                if is_gone(stretch.start + cut.start, stretch.start + cut.end):
                    continue
                if cut.kind == LITERAL:
                    look_alikes.setdefault(cut.value_in(stretch.written), []).append((stretch.start, cut))
                elif cut.kind == _ENCODED:
                    raise UnmaskableError(f"a match lies in {Role.ENCODED.value}")
                else:
                    replace(stretch.start, cut, cut.value_in(stretch.written))
                    counts[cut.kind] += 1
        # A caller's text that equals one of ours gets a placeholder too, which the caller may have written as well.
        taken = [text for text in look_alikes if text in values]
        for text in taken:
            for offset, cut in look_alikes.pop(text, ()):
                pause()
                taken.append(replace(offset, cut, text))
        return Masks(edits, values, counts)

    def check_envelope(self, incoming: Incoming) -> None:
        """Also the headers that detection passes over."""
        headers = [f"{name}: {value}" for name, value in incoming.headers if not name.startswith("x-routed-")]
        if self._is_in("\n".join(headers).encode(errors="replace")):
            raise UnmaskableError("a match lies in a header")
        if self._is_in(f"{incoming.path}\n{incoming.path.replace('+', ' ')}".encode(errors="replace")):
            raise UnmaskableError("a match lies in the path or the query")

    def check_outgoing(self, texts: Texts) -> None:
        for part in texts.parts:
            pause()
            if self._memory.recall((part.digest, "left", self._values.digest), partial(self._is_left_in, part)):
                raise UnmaskableError(f"a matched value is left in {part.where}, encoded or spelt in another way")

    def _is_left_in(self, part: Part) -> bool:
        return any(self._is_in(segment.text) for segment in part.segments)

    def _is_in(self, written: bytes) -> bool:
        text = SHAPE.sub("0", normalise(written).decode(errors="replace"))
        return any(any(self._values.occurrences(each)) for each in dict.fromkeys((text, unquote(text))))

    def _matched(self) -> Iterator[tuple[str, str]]:
        for stretch in self._stretches:
            if sought := tuple([match for match in stretch.matches if match[2]]):
                for cut in self._cuts(stretch, sought, b"", _as_matched):
                    yield cut.value_in(stretch.written), cut.kind

    def _cuts(self, stretch: _Stretch, matches: _Matches, values: bytes, choose: Choose) -> tuple[Cut, ...]:
        pause()
        key, work = (stretch.digest, "cuts", values, matches), partial(_cuts_of, stretch, matches, choose)
        return self._memory.recall(key, work, lambda cuts: 1 + len(cuts) + len(matches))

    def _everywhere(self, text: str, role: Role, matches: Sequence[Mark]) -> list[Mark]:
        """Overlapping values are cut out as one."""
        plain = [mark for mark in matches if mark[2] != _ENCODED and mark[0] < mark[1]]
        marks: list[Mark] = []
        for start, end, kind in sorted([*plain, *self._values.marks(text)]):
            pause()
            if marks and start < marks[-1][1]:
                start, earlier_end, kind = marks.pop()
                end = max(end, earlier_end)
            marks.append((start, end, kind))
        marks = [(start, end, self._values.kinds.get(text[start:end], kind)) for start, end, kind in marks]
        ends = [end for _, end, _ in marks]
        # Decoding gives a second copy of the text around it, and a login in base64 is a match as a whole.
        covers = _within(marks)
        further = [mark for mark in matches if mark[2] == _ENCODED and not covers(*mark[:2])]
        for found in SHAPE.finditer(text) if role not in (Role.SIGNED, Role.REASONING) else ():
            pause()
            if (at := bisect_right(ends, found.start())) == len(marks) or found.end() <= marks[at][0]:
                further.append((*found.span(), LITERAL))
        return marks + further


def _as_matched(text: str, _role: Role, matches: Sequence[Mark]) -> Sequence[Mark]:
    marks = list(matches)
    for start, end, kind in matches:
        pause()
        if kind == Entity.SECRET:
            marks += [(start, later, kind) for later in later_ends(text, start, end)]
    return marks


def _cuts_of(stretch: _Stretch, matches: _Matches, choose: Choose) -> tuple[Cut, ...]:
    by_string: dict[int, list[Mark]] = {}
    for (string, start, end), kind, _ in matches:
        pause()
        by_string.setdefault(string, []).append((start, end, kind))
    return cuts_in(stretch.written, stretch.roles(), by_string, choose)


def _stretches(body: Body, matches: Sequence[Located]) -> Iterator[_Stretch]:
    by_part: dict[Part, list[tuple[Spot, str, bool]]] = {}
    for match in matches:
        pause()
        if not isinstance(match.part, BodyPart | Rest):
            raise UnmaskableError(f"a match lies in the {match.part.where}")
        for spot in match.spots:
            is_sought = not match.decoded and (len(match.spots) == 1 or spot[2] - spot[1] >= SHORTEST_ANYWHERE)
            by_part.setdefault(match.part, []).append((spot, _ENCODED if match.decoded else _kind(match), is_sought))
    for part, field, at in body.places():
        written = body.text[at.start : at.end]
        roles = partial(_roles_of, field, written)
        yield _Stretch(at.start, written, part.digest, roles, tuple(by_part.get(part, ())))
    own, first = sorted(by_part.get(body.rest, ()), reverse=True), 0
    for key, value in body.rest.document.items():
        at, found, here = body.members[key], list(roles_in({key: value})), []
        while own and own[-1][0][0] < first + len(found):
            (string, start, end), kind, is_sought = own.pop()
            here.append(((string - first, start, end), kind, is_sought))
        yield _Stretch(at.first, body.text[at.first : at.end], None, found.__iter__, tuple(here))
        first += len(found)


def _roles_of(field: str, written: bytes) -> Roles:
    return roles_in_field(field, load(written))


def _kind(match: Located) -> str:
    return match.key.value if isinstance(match.key, Entity) else PATTERN


def _within(spans: Iterable[tuple[int, int, object]]) -> Callable[[int, int], bool]:
    """Tells whether a span lies in one of these, which do not overlap."""
    ordered = sorted((start, end) for start, end, _ in spans)
    starts = [start for start, _ in ordered]
    return lambda start, end: (at := bisect_right(starts, start)) > 0 and end <= ordered[at - 1][1]
