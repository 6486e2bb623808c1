"""What has been found so far in one body."""

from collections.abc import Iterable

from jiter import to_json

from classifiers.lanes import pause
from classifiers.texts import Segment, Source, Texts
from decision.vocabulary import Capability, Uninspected
from routed_extproc.requests import media
from routed_extproc.requests.limits import MAX_FURTHER_MODELS, MAX_HELD, invalid, too_many
from routed_extproc.requests.parsing import Json
from routed_extproc.requests.reading import Held, IssuedKind, IssuedState
from routed_extproc.requests.strings import Unescaper, flatten

TOKENS_PER_MESSAGE = 4


def tokens_of(strings: list[str]) -> int:
    """A token for every four bytes of UTF-8, rounded up."""
    size = 3
    for text in strings:
        size += len(text) if text.isascii() else len(text.encode())
    return size // 4


def json_tokens(value: Json) -> int:
    return (len(to_json(value)) + 3) // 4


class Tally:
    __slots__ = (
        "_segments",
        "_turns",
        "_unescaper",
        "effort_chosen",
        "has_assistant_turn",
        "held",
        "issued",
        "longest_input",
        "models",
        "needs",
        "tokens",
        "uninspected",
    )

    def __init__(self) -> None:
        self._segments: list[Segment] = []
        self._turns: list[bytes] = []
        self._unescaper = Unescaper()
        self.tokens = 0
        self.longest_input: int | None = None
        self.needs: set[Capability] = set()
        self.uninspected: set[Uninspected] = set()
        self.issued: dict[IssuedState, None] = {}
        self.held: dict[Held, None] = {}
        self.models: dict[str, None] = {}
        self.has_assistant_turn = False
        self.effort_chosen = False

    def texts(self) -> Texts:
        return Texts(tuple(self._segments), tuple(self._turns))

    def add_text(self, source: Source, where: str, strings: list[str]) -> None:
        text = "\n".join(strings)
        if "\\" in text:
            text = "\n".join(self._unescaper.resolve(strings))
        if text:
            # Resolved escapes can be lone surrogates.
            self._segments.append(Segment(source, where, text.encode("utf-8", "replace")))

    def add_output(self, where: str, output: str, call_id: str) -> None:
        """`add_text` and `tokens_of` in one. Tools' output is most of a large request, and this encodes it once."""
        data = output.encode()
        self.tokens += (len(data) + 3) // 4
        if "\\" in output or "\\" in call_id:
            strings = self._unescaper.resolve([output, call_id])
            text = b"\n".join([data if each is output else each.encode("utf-8", "replace") for each in strings])
        else:
            text = b"\n".join((data, call_id.encode()))
        if text:
            self._segments.append(Segment(Source.TOOL, where, text))

    def add_turn(self, where: str, strings: list[str]) -> None:
        """What a person wrote, kept as they wrote it."""
        if text := "\n".join(strings):
            turn = text.encode()
            self._turns.append(turn)
            self._segments.append(Segment(Source.USER, where, turn))
            if "\\" in text:
                resolved = self._unescaper.escaped_lines(text)
                self._segments.append(Segment(Source.USER, where, resolved.encode("utf-8", "replace")))

    def add_media(self, kind: Uninspected, need: Capability | None = None) -> None:
        self.uninspected.add(kind)
        self.tokens += media.TOKEN_ALLOWANCE[kind]
        if need:
            self.needs.add(need)

    def add_issued(self, kind: IssuedKind, handle: str) -> None:
        if handle:
            self.issued[IssuedState(kind, handle)] = None

    def add_held(self, found: Iterable[Held]) -> None:
        for held in found:
            self.held[held] = None
            if len(self.held) > MAX_HELD:
                raise too_many(MAX_HELD, "ids of what a provider holds")

    def add_models(self, names: Iterable[str]) -> None:
        self.models.update(dict.fromkeys(names))
        if len(self.models) > MAX_FURTHER_MODELS:
            raise invalid(f"The request names more than {MAX_FURTHER_MODELS} further models. Name fewer.")

    def read_unknown(self, value: Json, out: list[str], depth: int) -> None:
        """Scan all of a field that we have no rule for. If it holds media, scanning proves nothing: say so."""
        start = len(out)
        flatten(value, out, depth)
        for text in out[start:]:
            pause()
            if len(text) >= media.SHORTEST_MEDIA and (kind := media.recognise(text)):
                self.uninspected.add(kind)
