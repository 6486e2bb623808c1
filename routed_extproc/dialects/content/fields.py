"""Readers for the kinds of top-level field that several APIs have. A field that has no reader is scanned whole."""

from jiter import LosslessFloat

from classifiers.lanes import pause
from classifiers.texts import Source
from decision.vocabulary import Capability, Uninspected
from routed_extproc.dialects.body.parsing import Json, values_of
from routed_extproc.dialects.body.strings import flatten
from routed_extproc.dialects.content.blocks import MESSAGE_DEPTH
from routed_extproc.dialects.content.dialect import Dialect, Reader
from routed_extproc.dialects.content.held import held_in
from routed_extproc.dialects.content.media import is_blob
from routed_extproc.dialects.content.messages import MessageReader
from routed_extproc.dialects.content.reasoning import reasoning_digest
from routed_extproc.dialects.content.state import IssuedKind
from routed_extproc.dialects.content.tally import Tally
from routed_extproc.dialects.limits import MAX_MESSAGES, too_many

# Of a top-level field's value; the body's is 1.
DEPTH = 2
# No vocabulary is this large, so a larger number is not a token id.
_TOKEN_ID_BOUND = 10_000_000
# These can hold the schema of the answer, which the model is shown.
_SCHEMAS = ("response_format", "text", "output_config", "output_format")


def message(dialect: Dialect, tally: Tally, _field: str, value: Json) -> None:
    MessageReader(dialect, tally).read(value, MESSAGE_DEPTH)
    if tally.is_assistants:
        tally.reasoning = reasoning_digest(value)


def lone_message(dialect: Dialect, tally: Tally, _field: str, value: Json) -> None:
    MessageReader(dialect, tally).read(value, DEPTH)


def rest(_: Dialect, tally: Tally, _field: str, body: Json) -> None:
    strings: list[str] = []
    for key, value in body.items():
        pause()
        if key == "model":
            flatten(value, strings, DEPTH)
        else:
            strings.append(key)
            tally.add_held(held_in(key, value))
            start = len(strings)
            tally.read_unknown(value, strings, DEPTH)
            if key in _SCHEMAS:
                tally.fill_window(strings[start:])
    tally.add_text(Source.OTHER, strings)


def batch(dialect: Dialect, tally: Tally, _field: str, value: Json, framing: int = 0) -> None:
    """A text, token ids, or a list of either. `framing` is the tokens that each text costs beside its own."""
    strings: list[str] = []
    is_list = type(value) is list and not _are_token_ids(value)
    if is_list and len(value) > MAX_MESSAGES:
        raise too_many(MAX_MESSAGES, "inputs")
    longest = 0
    for entry in value if is_list else [value]:
        pause()
        before, tally.window_tokens = tally.tokens, 0
        if type(entry) is str:
            strings.append(entry)
            tally.count_text([entry])
            tally.count(framing)
        elif _are_token_ids(entry):
            tally.uninspected.add(Uninspected.TOKEN_IDS)
            tally.count(len(entry))
            flatten([number for number in entry if not _is_token_id(number)], strings, DEPTH)
        else:
            MessageReader(dialect, tally).read_alone(entry, Source.USER, DEPTH + is_list)
        if is_list and len(value) > 1:
            tally.longest_input = max(tally.longest_input or 0, tally.tokens - before)
        longest = max(longest, tally.window_tokens)
    # Each input has the window to itself.
    tally.window_tokens = longest
    tally.add_turn(strings)


def history_handle(_: Dialect, tally: Tally, _field: str, value: Json, kind: IssuedKind, inner: str) -> None:
    for handle in values_of(value, inner) or [value]:
        if type(handle) is str:
            tally.add_issued(kind, handle)
    scan_around_handle(tally, value, inner)


def scan_around_handle(tally: Tally, value: Json, inner: str) -> None:
    """All but the handle, which is the value itself or its `inner` field."""
    if type(value) is dict and is_blob(value.get(inner)):
        value = {key: member for key, member in value.items() if key != inner}
    if not is_blob(value):
        _scan(tally, Source.OTHER, value)


def _system(dialect: Dialect, tally: Tally, _field: str, value: Json) -> None:
    MessageReader(dialect, tally).read_alone(value, Source.SYSTEM)


def _tools(_: Dialect, tally: Tally, field: str, value: Json) -> None:
    _scan(tally, Source.OTHER, value)
    if value:
        tally.needs.add(Capability.TOOLS)
        tally.count_tools(value)
        tally.add_held(held_in(field, value))


def _documents(_: Dialect, tally: Tally, _field: str, value: Json) -> None:
    tally.fill_window(_scan(tally, Source.TOOL, value))


def _encoded_prompt(_: Dialect, tally: Tally, _field: str, value: Json) -> None:
    """vLLM's and SGLang's ways to send a prompt that is already tokenised."""
    _scan(tally, Source.OTHER, value)
    if value:
        tally.uninspected.add(Uninspected.TOKEN_IDS)


def _scan(tally: Tally, source: Source, value: Json) -> list[str]:
    strings: list[str] = []
    tally.read_unknown(value, strings, DEPTH)
    tally.add_text(source, strings)
    return strings


def _are_token_ids(value: Json) -> bool:
    # Servers built on pydantic take `791.0` for 791.
    return type(value) is list and bool(value) and {int, LosslessFloat}.issuperset(map(type, value))


def _is_token_id(number: Json) -> bool:
    return type(number) is int and 0 <= number < _TOKEN_ID_BOUND


HISTORIES: dict[str, Reader] = {"messages": message}
COMMON: dict[str, Reader] = {
    **dict.fromkeys(("tools", "functions", "mcp_servers"), _tools),
    **dict.fromkeys(("system", "instructions"), _system),
    **dict.fromkeys(("prompt_embeds", "prompt_token_ids", "input_ids"), _encoded_prompt),
    "messages": lone_message,
    "documents": _documents,
}
