"""From spans of a part's strings to the stretches of its JSON that give way to placeholders."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from classifiers.lanes import pause
from classifiers.spans import Span
from routed_extproc.dialects.body.members import SCALAR
from routed_extproc.dialects.body.parsing import load
from routed_extproc.dialects.body.strings import after_decoding, before_decoding
from routed_extproc.masking.roles import Role, Roles, roles_in
from routed_extproc.masking.values import Mark

# Given a string, its role and the matches in it: what to cut out of it.
Choose = Callable[[str, Role, Sequence[Mark]], Sequence[Mark]]


class Cut(NamedTuple):
    """It holds no text, so it may be remembered."""

    start: int
    end: int
    kind: str
    role: Role
    # How many JSON strings it lies in. A number does not lie in one of its own, and its placeholder needs quotes.
    depth: int
    is_number: bool = False

    def value_in(self, written: bytes) -> str:
        text = written[self.start : self.end].decode()
        for _ in range(self.depth if "\\" in text else 0):
            text = json.loads(f'"{text}"')
        return text

    def written(self, placeholder: str) -> bytes:
        quote = ("\\" * self.depth + '"') * self.is_number
        return f"{quote}{placeholder}{quote}".encode()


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
                yield Cut(*scalar.span(), marks[0][2], role, 0, is_number=True)
            continue
        if role is Role.ARGUMENTS and (inner := _roles_in_arguments(value)):
            cuts = list(_cuts(value, inner, _by_scalar(value, own), choose))
        else:
            cuts = [Cut(*mark, role, 0) for mark in choose(value, role, own)]
        if cuts:
            first, spans = scalar.start() + 1, before_decoding(scalar[0][1:-1], [cut[:2] for cut in cuts])
            for cut, (start, end) in zip(cuts, spans, strict=True):
                pause()
                yield cut._replace(start=first + start, end=first + end, depth=cut.depth + 1)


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
