"""Reading the top-level fields of a body. A field with no rule here is scanned whole."""

from collections.abc import Callable

from jiter import LosslessFloat

from classifiers.lanes import pause
from classifiers.texts import Source
from decision.vocabulary import Api, Capability, Uninspected
from routed_extproc.requests.held import held_in
from routed_extproc.requests.limits import MAX_MESSAGES, too_many
from routed_extproc.requests.media import is_blob
from routed_extproc.requests.messages import MessageReader
from routed_extproc.requests.parsing import Json, members
from routed_extproc.requests.reading import IssuedKind
from routed_extproc.requests.settings import Settings
from routed_extproc.requests.strings import flatten
from routed_extproc.requests.tally import TOKENS_PER_MESSAGE, Tally, json_tokens, tokens_of

# No vocabulary is this large, so a larger number is not a token id.
_TOKEN_ID_BOUND = 10_000_000
_DEPTH = 2


class FieldReader:
    __slots__ = ("_api", "_messages", "_others", "_tally", "settings")

    def __init__(self, api: Api, tally: Tally) -> None:
        self._api = api
        self._tally = tally
        self._messages = MessageReader(api, tally)
        self._others: list[str] = []
        self.settings = Settings(api)

    def read(self, body: dict[str, Json]) -> None:
        readers = _READERS[self._api]
        for key, value in body.items():
            field = key.casefold()
            if reader := readers.get(field):
                reader(self, field, value)
            else:
                self._other(key, value)
                self.settings.note(key, field, value)
        # They share one position, because their names are the caller's.
        self._tally.add_text(Source.OTHER, "body", self._others)

    def _other(self, key: str, value: Json) -> None:
        self._tally.add_held(held_in(key, value))
        self._scan(key, value)

    def _scan(self, key: str, value: Json) -> None:
        self._others.append(key)
        self._tally.read_unknown(value, self._others, _DEPTH)

    def _model(self, _: str, value: Json) -> None:
        flatten(value, self._others, _DEPTH)

    def _history(self, field: str, value: Json) -> None:
        self._messages.read_history(field, value)

    def _system(self, field: str, value: Json) -> None:
        self._messages.read_field(field, value, Source.SYSTEM)

    def _tools(self, field: str, value: Json) -> None:
        strings: list[str] = []
        self._tally.read_unknown(value, strings, _DEPTH)
        self._tally.add_text(Source.OTHER, field, strings)
        if value:
            self._tally.needs.add(Capability.TOOLS)
            self._tally.tokens += json_tokens(value)
            self._tally.add_held(held_in(field, value))

    def _documents(self, field: str, value: Json) -> None:
        strings: list[str] = []
        self._tally.read_unknown(value, strings, _DEPTH)
        self._tally.add_text(Source.TOOL, field, strings)

    def _encoded_prompt(self, field: str, value: Json) -> None:
        """vLLM's and SGLang's ways to send a prompt that is already tokenised."""
        self._other(field, value)
        if value:
            self._tally.uninspected.add(Uninspected.TOKEN_IDS)

    def _suffix(self, field: str, value: Json) -> None:
        strings: list[str] = []
        flatten(value, strings, _DEPTH)
        self._tally.tokens += tokens_of(strings)
        self._tally.add_text(Source.USER, field, strings)

    def _batch(self, field: str, value: Json) -> None:
        """A completion's `prompt` or an embedding's `input`: a text, token ids, or a list of either."""
        tally = self._tally
        strings: list[str] = []
        is_list = type(value) is list and not _are_token_ids(value)
        if is_list and len(value) > MAX_MESSAGES:
            raise too_many(MAX_MESSAGES, "inputs")
        for entry in value if is_list else [value]:
            pause()
            before = tally.tokens
            if type(entry) is str:
                strings.append(entry)
                tally.tokens += tokens_of([entry])
                tally.tokens += TOKENS_PER_MESSAGE if self._api is Api.COMPLETIONS else 0
            elif _are_token_ids(entry):
                tally.uninspected.add(Uninspected.TOKEN_IDS)
                tally.tokens += len(entry)
                flatten([number for number in entry if not _is_token_id(number)], strings, _DEPTH)
            else:
                self._messages.read_field(field, entry, Source.USER, _DEPTH + is_list)
            if is_list and len(value) > 1:
                tally.longest_input = max(tally.longest_input or 0, tally.tokens - before)
        tally.add_turn(field, strings)

    def _stored_prompt(self, field: str, value: Json) -> None:
        """The variables of a stored prompt are what the user wrote: strings, or blocks of text or media."""
        if type(value) is not dict:
            self._messages.read_field(field, value, Source.USER)
            return
        for key, member in value.items():
            if key.casefold() == "variables" and type(member) is dict:
                names_and_values = [part for variable in member.items() for part in variable]
                self._messages.read_field(field, names_and_values, Source.USER, _DEPTH + 1)
            else:
                self._others.append(key)
                self._tally.add_held(held_in(key, member, field))
                self._tally.read_unknown(member, self._others, _DEPTH + 1)

    def _handle(self, field: str, value: Json) -> None:
        kind, inner = _HANDLES[field]
        for handle in members(value, inner) or [value]:
            if type(handle) is str:
                self._tally.add_issued(kind, handle)
        self._scan_around(field, value, inner)

    def _resumption(self, field: str, value: Json) -> None:
        self._tally.add_held(held_in(field, value))
        self._scan_around(field, value, "token")

    def _scan_around(self, field: str, value: Json, inner: str) -> None:
        """All but the handle, which is the value itself or its `inner` field."""
        if type(value) is dict and is_blob(value.get(inner)):
            value = {key: member for key, member in value.items() if key != inner}
        if not is_blob(value):
            self._scan(field, value)


def _are_token_ids(value: Json) -> bool:
    # Servers built on pydantic take `791.0` for 791.
    return type(value) is list and bool(value) and {int, LosslessFloat}.issuperset(map(type, value))


def _is_token_id(number: Json) -> bool:
    return type(number) is int and 0 <= number < _TOKEN_ID_BOUND


_HANDLES = {
    "previous_response_id": (IssuedKind.RESPONSE, "id"),
    "conversation": (IssuedKind.CONVERSATION, "id"),
    "thread": (IssuedKind.RESPONSE, "previous_message_id"),
}
_Readers = dict[str, Callable[[FieldReader, str, Json], None]]
_COMMON: _Readers = {
    **dict.fromkeys(("tools", "functions", "mcp_servers"), FieldReader._tools),
    **dict.fromkeys(("system", "instructions"), FieldReader._system),
    **dict.fromkeys(("prompt_embeds", "prompt_token_ids", "input_ids"), FieldReader._encoded_prompt),
    "model": FieldReader._model,
    "messages": FieldReader._history,
    "documents": FieldReader._documents,
}
_READERS: dict[Api, _Readers] = {
    Api.CHAT: _COMMON,
    Api.COMPLETIONS: {**_COMMON, "prompt": FieldReader._batch, "suffix": FieldReader._suffix},
    Api.EMBEDDINGS: {**_COMMON, "input": FieldReader._batch},
    Api.MESSAGES: {**_COMMON, "thread": FieldReader._handle, "resumption": FieldReader._resumption},
    Api.RESPONSES: {
        **_COMMON,
        "input": FieldReader._history,
        "prompt": FieldReader._stored_prompt,
        "previous_response_id": FieldReader._handle,
        "conversation": FieldReader._handle,
    },
}
