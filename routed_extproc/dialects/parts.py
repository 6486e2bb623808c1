"""A body as parts: messages, a list of tools, a field. Each is read once, and known afterwards by its digest."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from itertools import groupby, repeat
from typing import overload

import msgspec

from classifiers.lanes import pause
from classifiers.memory import TenantMemory
from classifiers.spans import Span
from classifiers.texts import Part, Segment, Spot
from routed_extproc.dialects.body.members import Member, elements_at, members_at, raw_elements
from routed_extproc.dialects.body.origins import spots_in
from routed_extproc.dialects.body.parsing import Json, load
from routed_extproc.dialects.content.dialect import Dialect, Reader
from routed_extproc.dialects.content.steering import steering_in
from routed_extproc.dialects.content.tally import Named, PartFacts, Tally
from routed_extproc.dialects.limits import MAX_FURTHER_MODELS, MAX_MESSAGES, too_many

# A part that names more ids and models than this is read again each time.
_MOST_NAMED = 16
_ONE_WORD = re.compile(r"\S{1,256}")


class _Field(msgspec.Struct, frozen=True, eq=False):
    """What the parts of one top-level field share."""

    dialect: Dialect
    # In lower case.
    name: str
    read: Reader
    member: Member


class BodyPart(Part):
    """An element of a history, or the value of a field."""

    __slots__ = ("_index", "_raw", "_text", "digest", "facts", "field", "is_standing", "named", "size", "sources")

    def __init__(self, field: _Field, index: int | None, raw: msgspec.Raw, digest: bytes, memory: TenantMemory) -> None:
        self.field, self._index, self._raw, self.digest = field, index, raw, digest
        self._text: tuple[Sequence[Segment], Sequence[bytes]] | None = None
        self.named: Sequence[Named] = ()
        self.is_standing = index is None
        if (known := memory.get(digest)) is None:
            facts = self._learn(memory)
        else:
            facts, places = known
            if places:
                view = memoryview(raw)
                self.named = [(kind, str(view[start:end], "utf-8")) for kind, start, end in places]
        self.facts: PartFacts = facts
        self.size, self.sources = facts.size, facts.sources

    @property
    def where(self) -> str:
        return self.field.name if self._index is None else f"{self.field.name}[{self._index}]"

    @property
    def segments(self) -> Sequence[Segment]:
        return self._text[0] if self._text else self._parse()[1].segments

    @property
    def turns(self) -> Sequence[bytes]:
        return self._text[1] if self._text else self._parse()[1].turns

    def spots(self, segment: int, spans: Sequence[Span]) -> list[Spot]:
        document, tally = self._parse()
        return spots_in(document, *tally.spots(segment, spans))

    def _parse(self) -> tuple[Json, Tally]:
        """Keeps only the text. The parsed value takes several times the memory, and is seldom needed again."""
        field, value, tally = self.field, load(bytes(self._raw)), Tally()
        field.read(field.dialect, tally, field.name, value)
        if self._index is None:
            tally.add_steering(steering_in({field.name: value}))
        self._text = tally.segments, tally.turns
        return value, tally

    def _learn(self, memory: TenantMemory) -> PartFacts:
        tally = self._parse()[1]
        facts = tally.facts()
        if not tally.named:
            memory.put(self.digest, (facts, ()))
            return facts
        # Ids and names are kept as their place in the part, so that the memory holds nothing that a caller wrote.
        raw, self.named = bytes(self._raw), list(tally.named)
        found = [(kind, raw.find(name := text.encode()), len(name)) for kind, text in self.named[: _MOST_NAMED + 1]]
        if len(found) <= _MOST_NAMED and all(start >= 0 for _, start, _ in found):
            places = tuple((kind, start, start + length) for kind, start, length in found)
            memory.put(self.digest, (facts, places), 1 + len(places) // 2)
        return facts


class Rest(Part):
    """The fields that are no part of their own. They share one position, because their names are the caller's."""

    __slots__ = ("_tally", "digest", "document", "facts", "named", "size", "sources")

    def __init__(self, document: Json, tally: Tally, digest: bytes) -> None:
        """`tally` has what was read from `document`."""
        self.document, self._tally, self.digest = document, tally, digest
        self.facts, self.named = tally.facts(), list(tally.named)
        self.size, self.sources = self.facts.size, self.facts.sources

    @property
    def where(self) -> str:
        return "body"

    @property
    def segments(self) -> Sequence[Segment]:
        return self._tally.segments

    @property
    def models(self) -> Sequence[bytes]:
        own = self.document.get("model") if type(self.document) is dict else None
        names = (own, *[name for kind, name in self.named[:MAX_FURTHER_MODELS] if kind == "model"])
        # Any field called `model` counts as a further one. With a space in it, it may well hold a person.
        return [name.encode(errors="replace") for name in names if type(name) is str and _ONE_WORD.fullmatch(name)]

    def spots(self, segment: int, spans: Sequence[Span]) -> list[Spot]:
        return spots_in(self.document, *self._tally.spots(segment, spans))


def _read_rest(body: bytes, dialect: Dialect, document: Json, stretches: list[Span]) -> Rest:
    """`stretches` are where the document's fields lie in the body."""
    tally, view = Tally(), memoryview(body)
    dialect.read_rest(dialect, tally, "body", document)
    tally.add_steering(steering_in(document))
    written = b",".join([f"{dialect.api} rest".encode(), *[view[start:end] for start, end in stretches]])
    return Rest(document, tally, sha256(written).digest())


class Body:
    """Raises `ValueError` for text that is not strictly JSON, or is no object although its API is known."""

    def __init__(self, text: bytes, dialect: Dialect, memory: TenantMemory) -> None:
        self.text = text
        self.parts: list[BodyPart] = []
        # The list of messages or items, and where it lies. Of two, the longer counts.
        self.history: list[BodyPart] = []
        self.history_at: Member | None = None
        self._messages = 0
        if not dialect.fields:
            self.members: dict[str, Member] = {}
            self.rest = _read_rest(text, dialect, load(text), [(0, len(text))])
            return
        self.members = members_at(text, 0, len(text))
        others: dict[str, Member] = {}
        for key, member in self.members.items():
            pause()
            name = key.casefold()
            if name in dialect.histories and text.startswith(b"[", member.start):
                self._add_history(_Field(dialect, name, dialect.histories[name], member), memory)
            elif name in dialect.fields:
                raw = msgspec.Raw(memoryview(text)[member.start : member.end])
                digest = sha256(f"{dialect.api} {name} ".encode())
                digest.update(raw)
                field = _Field(dialect, name, dialect.fields[name], member)
                self.parts.append(BodyPart(field, None, raw, digest.digest(), memory))
            else:
                others[key] = member
        stretches = [(each.first, each.end) for each in others.values()]
        document = load(b"{%b}" % b",".join([text[start:end] for start, end in stretches]))
        self.rest = _read_rest(text, dialect, document, stretches)

    def places(self) -> Iterator[tuple[BodyPart, str, Member]]:
        """Each part, the name of its field, and where it lies."""
        for field, group in groupby(self.parts, lambda part: part.field):
            parts, at = list(group), field.member
            places = [at] if parts[0].is_standing else elements_at(self.text, at.start, at.end)
            yield from zip(parts, repeat(field.name), places)

    def _add_history(self, field: _Field, memory: TenantMemory) -> None:
        elements = raw_elements(self.text, field.member.start, field.member.end)
        self._messages += len(elements)
        if self._messages > MAX_MESSAGES:
            raise too_many(MAX_MESSAGES, "messages")
        # The same bytes give other facts in another field or API.
        opening = sha256(f"{field.dialect.api} {field.name}[] ".encode())
        for index, raw in enumerate(elements):
            pause()
            digest = opening.copy()
            digest.update(raw)
            self.parts.append(BodyPart(field, index, raw, digest.digest(), memory))
        if len(elements) > len(self.history):
            self.history, self.history_at = self.parts[-len(elements) :], field.member


class Turns(Sequence[bytes]):
    """The turns that a person wrote. Only the parts of those that are asked for are parsed."""

    def __init__(self, parts: Sequence[BodyPart]) -> None:
        self._parts = parts

    @cached_property
    def _turns(self) -> list[tuple[BodyPart, int]]:
        return [(part, at) for part in self._parts if part.facts.turns for at in range(part.facts.turns)]

    def __len__(self) -> int:
        return len(self._turns)

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[bytes]: ...
    def __getitem__(self, index: int | slice) -> bytes | Sequence[bytes]:
        if isinstance(index, slice):
            return [part.turns[at] for part, at in self._turns[index]]
        part, at = self._turns[index]
        return part.turns[at]
