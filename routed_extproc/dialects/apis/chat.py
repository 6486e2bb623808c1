"""OpenAI's chat completions, which most providers and model servers also speak."""

from collections.abc import Iterator
from functools import partial

from decision.vocabulary import API_ENDINGS, Api
from routed_extproc.dialects.body.parsing import Json
from routed_extproc.dialects.content import fields
from routed_extproc.dialects.content.dialect import EACH, Answers, Dialect, Lookup, Route
from routed_extproc.dialects.content.parameters import SAMPLING
from routed_extproc.dialects.content.wording import Editor, Object, Thread, Wording, objects

USAGE: tuple[Lookup, ...] = (
    ("prompt", ("usage", "prompt_tokens")),
    ("output", ("usage", "completion_tokens")),
    ("total", ("usage", "total_tokens")),
    ("cached", ("usage", "prompt_tokens_details", "cached_tokens")),
    ("written", ("usage", "prompt_tokens_details", "cache_write_tokens")),
    # As DeepSeek, Moonshot and Qwen name them.
    ("cached", ("usage", "prompt_cache_hit_tokens")),
    ("cached", ("usage", "cached_tokens")),
    ("written", ("usage", "prompt_tokens_details", "cache_creation_input_tokens")),
)
_DELTA = ("choices", EACH, "delta")
_CALLS = (("tool_calls", EACH, "function"), ("function_call",))
_STREAMED = (
    ("choices", EACH, "text"),
    *((*_DELTA, key) for key in ("content", "refusal", "reasoning", "reasoning_content")),
    (*_DELTA, "content", EACH, "text"),
    *((*_DELTA, *call, key) for call in _CALLS for key in ("name", "arguments")),
    *((*_DELTA, "tool_calls", EACH, "custom", key) for key in ("name", "input")),
)
_IN_EVENTS: tuple[Lookup, ...] = (
    *USAGE,
    *((fact, ("choices", EACH, *keys)) for fact, keys in USAGE),  # where Moonshot streams it
    ("error", ("error", "type")),
    ("error_code", ("error", "code")),
)
ANSWERS = Answers(USAGE, _IN_EVENTS, _STREAMED)

_HEAD: tuple[str, ...] = ("id", "object", "created", "model", "system_fingerprint")
# The keys that lead to a text from its choice. A number is a tool call's index.
_Path = tuple[str | int | None, ...]


def _texts(choice: Object, said: str, says_json: bool) -> Iterator[tuple[Json, _Path, bool]]:
    """The holder of each text, its path, and whether it is JSON. Signed reasoning is in other fields than these."""
    yield choice, ("text",), says_json
    if type(message := choice.get(said)) is not dict:
        return
    if type(message.get("content")) is list:
        yield from ((part, (said, "content", "text"), says_json) for part in objects(message, "content"))
    else:
        yield message, (said, "content"), says_json
    yield from ((message, (said, key), False) for key in ("refusal", "reasoning", "reasoning_content"))
    yield message.get("audio"), (said, "audio", "transcript"), False
    yield message.get("function_call"), (said, "function_call", "arguments"), True
    for call in objects(message, "tool_calls"):
        yield call.get("function"), (said, "tool_calls", call.get("index"), "function", "arguments"), True
        yield call.get("custom"), (said, "tool_calls", call.get("index"), "custom", "input"), False


def _in_whole(answer: Object, editor: Editor) -> None:
    for choice in objects(answer, "choices"):
        for holder, path, is_json in _texts(choice, "message", editor.says_json):
            editor.whole(holder, str(path[-1]), is_json=is_json)


def _in_chunk(chunk: Object, editor: Editor) -> None:
    for choice in objects(chunk, "choices"):
        index, last = choice.get("index", 0), bool(choice.get("finish_reason"))
        for holder, path, is_json in _texts(choice, "delta", editor.says_json):
            if type(holder) is dict and holder.get(key := str(path[-1])):
                editor.piece(
                    holder, key, Thread((index, path), partial(_chunk, chunk, index, path), is_json), last=last
                )
        if last:
            editor.end(index)


def _chunk(like: Object, index: Json, path: _Path, text: str) -> Object:
    held: Json = text
    for key in reversed(path):
        if key == "content" and held is not text:
            held = [{"type": "text", **held}]
        held = {key: held} if type(key) is str else [{"index": key, **held}]
    head = {key: like[key] for key in _HEAD if key in like}
    return {**head, "choices": [{"index": index, **held, "finish_reason": None}]}


WORDING = Wording(_in_whole, _in_chunk)

DIALECT = Dialect(
    api=Api.CHAT,
    routes=(Route(API_ENDINGS[Api.CHAT], takes_effort=True),),
    histories=fields.HISTORIES,
    fields=fields.COMMON,
    read_rest=fields.rest,
    bars_effort=SAMPLING,
    tools_bar_effort=True,
    answers=ANSWERS,
    wording=WORDING,
    with_text=lambda text: {"messages": [{"role": "user", "content": text}]},
    with_unreadable={"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "file-1"}}]}]},
)
