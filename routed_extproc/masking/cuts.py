"""From spans of a part's strings to the stretches of its JSON that give way to placeholders."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec

from classifiers.lanes import pause
from classifiers.spans import Span
from routed_extproc.dialects.body.members import SCALAR
from routed_extproc.dialects.body.parsing import load
from routed_extproc.dialects.body.strings import after_decoding, before_decoding
from routed_extproc.masking.roles import Role, Roles, roles_in
from routed_extproc.masking.values import Mark

_IN_A_NUMBER = re.compile(r"[\d.eE+-]+")
_OPENS_AS_JSON = re.compile(r"\s*+[\[{]")
_LEVELS_OF_JSON = 3

# Given a string, its role and the matches in it: what to cut out of it.
Choose = Callable[[str, Role, Sequence[Mark]], Sequence[Mark]]


class Cut(NamedTuple):
    """It holds no text, so it may be remembered."""

    start: int
    end: int
    kind: str
    role: Role
    # How many JSON strings it lies in, of those that are decoded.
    depth: int
    # For a number in JSON, whose placeholder must be a string: how a quote is written where it lies.
    quote: str = ""

    def value_in(self, written: bytes) -> str:
        text = written[self.start : self.end].decode()
        for _ in range(self.depth if "\\" in text else 0):
            text = json.loads(f'"{text}"')
        return text

    def written(self, placeholder: str) -> bytes:
        return f"{self.quote}{placeholder}{self.quote}".encode()


def cuts_in(written: bytes, roles: Roles, matches: Mapping[int, Sequence[Mark]], choose: Choose) -> tuple[Cut, ...]:
    """`matches` are by the number of their string, as in a `Spot`. The cuts count bytes."""
    text = written.decode()
    cuts = list(_cuts(text, roles, matches, choose))
    offsets, at, size = {}, 0, 0
    for offset in sorted({each for cut in cuts for each in cut[:2]}):
        pause()
        offsets[offset] = size = size + len(text[at:offset].encode())
        at = offset
    return tuple([cut._replace(start=offsets[cut.start], end=offsets[cut.end]) for cut in cuts])


def _cuts(written: str, roles: Roles, matches: Mapping[int, Sequence[Mark]], choose: Choose) -> Iterator[Cut]:
    for number, (scalar, (value, role)) in enumerate(zip(SCALAR.finditer(written), roles, strict=True)):
        pause()
        own = matches.get(number, ())
        if type(value) is not str:
            if marks := own or choose(scalar[0], role, ()):
                yield Cut(*scalar.span(), marks[0][2], role, 0, quote='"')
            continue
        if role is Role.ARGUMENTS and (inner := _roles_in_arguments(value)):
            cuts = list(_cuts(value, inner, _by_scalar(value, own), choose))
        else:
            cuts = _keeping_json(value, [Cut(*mark, role, 0) for mark in choose(value, role, own)])
        if cuts:
            first, spans = scalar.start() + 1, before_decoding(scalar[0][1:-1], [cut[:2] for cut in cuts])
            for cut, (start, end) in zip(cuts, spans, strict=True):
                pause()
                yield cut._replace(start=first + start, end=first + end, depth=cut.depth + 1, quote=_escaped(cut.quote))


def _keeping_json(text: str, cuts: list[Cut]) -> list[Cut]:
    """A text such as a tool's output may be JSON. A cut in one of its numbers then takes it whole, and is quoted."""
    if not any(_IN_A_NUMBER.fullmatch(text, cut.start, cut.end) for cut in cuts):
        return cuts
    numbers = list(_numbers_in(text, _LEVELS_OF_JSON))
    ends, kept = [end for _, end, _ in numbers], dict[Span, Cut]()
    for cut in cuts:
        pause()
        if (at := bisect_left(ends, cut.end)) < len(numbers) and numbers[at][0] <= cut.start:
            start, end, quote = numbers[at]
            kept.setdefault((start, end), cut._replace(start=start, end=end, quote=quote))
        else:
            kept[cut.start, cut.end] = cut
    # A cut that runs through several numbers leaves no JSON anyway, and no other may grow into it.
    return cuts if any(one[1] > other[0] for one, other in pairwise(sorted(kept))) else list(kept.values())


def _numbers_in(text: str, levels: int) -> Iterator[tuple[int, int, str]]:
    """If the text is JSON: the span of each number, also of JSON in its strings, and how a quote is written there."""
    if not (levels and _OPENS_AS_JSON.match(text)):
        return
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return
    for scalar in SCALAR.finditer(text):
        pause()
        if not scalar[0].startswith('"'):
            yield *scalar.span(), '"'
        elif inner := list(_numbers_in(json.loads(scalar[0]), levels - 1)):
            first, spans = scalar.start() + 1, before_decoding(scalar[0][1:-1], [each[:2] for each in inner])
            for (start, end), (_, _, quote) in zip(spans, inner, strict=True):
                yield first + start, first + end, _escaped(quote)


def _escaped(quote: str) -> str:
    return quote and json.dumps(quote)[1:-1]


def _roles_in_arguments(text: str) -> Roles | None:
    try:
        return roles_in(load(text.encode()), free_form=True)
    except ValueError:
        return None


def _by_scalar(written: str, marks: Iterable[Mark]) -> dict[int, list[Mark]]:
    """Spans of JSON as it is written, as spans of the values of its strings."""
    scalars: list[Span] = []
    for each in SCALAR.finditer(written) if marks else ():
        pause()
        scalars.append(each.span())
    ends, found = [end for _, end in scalars], dict[int, list[Mark]]()
    for start, end, kind in marks:
        at = bisect_right(ends, start)
        while at < len(scalars) and (first := scalars[at][0] + 1) <= end:
            pause()
            found.setdefault(at, []).append((max(start, first) - first, min(end, ends[at] - 1) - first, kind))
            at += 1
    for at, own in found.items():
        spans = after_decoding(written[scalars[at][0] + 1 : ends[at] - 1], [mark[:2] for mark in own])
        found[at] = [(*span, mark[2]) for span, mark in zip(spans, own, strict=True)]
    return found
