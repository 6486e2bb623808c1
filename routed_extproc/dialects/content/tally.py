"""What has been found so far in one part."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Literal

import msgspec
from jiter import to_json

from classifiers.lanes import pause
from classifiers.spans import Span, in_characters
from classifiers.texts import Segment, Source, Spot
from decision.vocabulary import Capability, Uninspected
from routed_extproc.dialects.body.parsing import Json
from routed_extproc.dialects.body.strings import Unescaper, among, before_resolving, flatten, in_escaped_lines
from routed_extproc.dialects.content import media
from routed_extproc.dialects.content.density import tokens_in
from routed_extproc.dialects.content.documents import document_tokens
from routed_extproc.dialects.content.state import Held, HeldKind, IssuedKind
from routed_extproc.dialects.content.steering import Steering
from routed_extproc.dialects.limits import MAX_HELD, too_many

TOKENS_PER_MESSAGE = 4

# An id or the name of a further model, after its kind.
Named = tuple[IssuedKind | HeldKind | Literal["model"], str]


class _Derivation(Enum):
    """How a segment was made of its strings."""

    AS_WRITTEN = auto()
    # By `Unescaper.resolve` and `Unescaper.escaped_lines`.
    RESOLVED = auto()
    ESCAPED_LINES = auto()


class PartFacts(msgspec.Struct, frozen=True, gc=False):
    """What is remembered of a part. It holds nothing that a caller wrote."""

    size: int
    sources: tuple[Source, ...]
    turns: int
    tokens: int
    window_tokens: int
    longest_input: int | None
    needs: tuple[Capability, ...]
    uninspected: tuple[Uninspected, ...]
    steering: tuple[str, ...]
    escapes: int
    is_assistants: bool
    # A person speaks, which ends the tool loop before it.
    opens_turn: bool
    effort_chosen: bool
    # Digests of the reasoning state and the encrypted compaction that it holds, or empty.
    reasoning: bytes
    compaction: bytes


def _tokens_of(strings: list[str]) -> int:
    """A token for every four bytes of UTF-8, rounded up."""
    size = 3
    for text in strings:
        size += len(text) if text.isascii() else len(text.encode())
    return size // 4


def _json_tokens(written: bytes) -> int:
    return (len(written) + 3) // 4


def _is_deferred(tool: Json) -> bool:
    """The model sees it only once it has searched for it."""
    return type(tool) is dict and tool.get("defer_loading") is True


class Tally:
    longest_input: int | None = None
    # What is priced, and the closer estimate that must fit a context window.
    tokens = window_tokens = 0
    is_assistants = opens_turn = effort_chosen = False
    reasoning = compaction = b""
    _steering: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.turns: list[bytes] = []
        self.needs: set[Capability] = set()
        self.uninspected: set[Uninspected] = set()
        # In the order of the part.
        self.named: dict[Named, None] = {}
        self._origins: list[tuple[list[str], _Derivation]] = []
        self._unescaper = Unescaper()

    def facts(self) -> PartFacts:
        size = 0
        sources: dict[Source, None] = {}
        for each in self.segments:
            size += len(each.text)
            sources[each.source] = None
        return PartFacts(
            size,
            tuple(sources),
            len(self.turns),
            self.tokens,
            self.window_tokens,
            self.longest_input,
            tuple(self.needs),
            tuple(self.uninspected),
            self._steering,
            self._unescaper.escapes,
            self.is_assistants,
            self.opens_turn,
            self.effort_chosen,
            self.reasoning,
            self.compaction,
        )

    def spots(self, segment: int, spans: Sequence[Span]) -> tuple[list[str], list[Spot]]:
        """The strings that a segment was made of, and where spans of it are among them."""
        (strings, derivation), spans = self._origins[segment], in_characters(self.segments[segment].text, spans)
        if derivation is _Derivation.RESOLVED:
            return strings, before_resolving(strings, spans)
        if derivation is _Derivation.ESCAPED_LINES:
            spans = in_escaped_lines("\n".join(strings), spans)
        return strings, among(map(len, strings), spans)

    def add_text(self, source: Source, strings: list[str]) -> None:
        text = "\n".join(strings)
        if "\\" in text:
            self._add(source, "\n".join(self._unescaper.resolve(strings)), strings, _Derivation.RESOLVED)
        elif text:
            self._add(source, text, strings, _Derivation.AS_WRITTEN)

    def add_turn(self, strings: list[str]) -> None:
        """What a person wrote, kept as they wrote it."""
        if text := "\n".join(strings):
            self._add(Source.USER, text, strings, _Derivation.AS_WRITTEN)
            self.turns.append(self.segments[-1].text)
            if "\\" in text:
                self._add(Source.USER, self._unescaper.escaped_lines(text), strings, _Derivation.ESCAPED_LINES)

    def count(self, tokens: int) -> None:
        self.tokens += tokens
        self.window_tokens += tokens

    def count_text(self, strings: list[str]) -> None:
        self.tokens += _tokens_of(strings)
        self.fill_window(strings)

    def count_call(self, call: Json) -> None:
        self.tokens += _json_tokens(to_json(call))
        strings: list[str] = []
        flatten(call, strings, 1)
        self.fill_window(strings)

    def count_tools(self, tools: Json) -> None:
        written = to_json(tools)
        self.tokens += _json_tokens(written)
        if type(tools) is list and any(map(_is_deferred, tools)):
            written = to_json([tool for tool in tools if not _is_deferred(tool)])
        self.window_tokens += tokens_in(written)

    def fill_window(self, strings: list[str]) -> None:
        """Each key stands before its value, which tells a signature or an attachment from text."""
        read, key = [], ""
        for text in strings:
            pause()
            if len(text) < media.SHORTEST_MEDIA or not media.is_opaque(key, text, bool(self.uninspected)):
                read.append(text)
            key = text
        self.window_tokens += tokens_in(" ".join(read).encode(errors="replace"))

    def count_file(self, value: str) -> None:
        """What an inline file takes beyond the allowance that each file gets."""
        if (start := media.start_of_file(value)) is not None:
            self.window_tokens += max(0, document_tokens(value, start) - media.TOKEN_ALLOWANCE[Uninspected.FILE])

    def add_media(self, kind: Uninspected, need: Capability | None = None) -> None:
        self.uninspected.add(kind)
        self.count(media.TOKEN_ALLOWANCE[kind])
        if need:
            self.needs.add(need)

    def add_issued(self, kind: IssuedKind, handle: str) -> None:
        if handle:
            self.named[kind, handle] = None

    def add_held(self, found: Iterable[Held]) -> None:
        for count, held in enumerate(found):
            if count >= MAX_HELD:
                raise too_many(MAX_HELD, "ids of what a provider holds")
            self.named[held.kind, held.handle] = None

    def add_models(self, names: Iterable[str]) -> None:
        for name in names:
            self.named["model", name] = None

    def add_steering(self, steering: Steering) -> None:
        self.add_models(steering.models)
        self._steering = steering.fields

    def read_unknown(self, value: Json, out: list[str], depth: int) -> None:
        """Scan all of a field that we have no rule for. If it holds media, scanning proves nothing: say so."""
        start = len(out)
        flatten(value, out, depth)
        for text in out[start:]:
            pause()
            if len(text) >= media.SHORTEST_MEDIA and (kind := media.recognise(text)):
                self.uninspected.add(kind)
                self.count_file(text)

    def _add(self, source: Source, text: str, strings: list[str], derivation: _Derivation) -> None:
        # Resolved escapes can be lone surrogates.
        self.segments.append(Segment(source, text.encode("utf-8", "replace")))
        self._origins.append((strings, derivation))
