"""Anthropic's Messages API."""

import re
from functools import partial

from decision.vocabulary import API_ENDINGS, Api
from routed_extproc.dialects.body.parsing import Json, values_of
from routed_extproc.dialects.content import fields
from routed_extproc.dialects.content.blocks import BLOCK_DEPTH, Seal
from routed_extproc.dialects.content.dialect import Answers, Dialect, Lookup, Route
from routed_extproc.dialects.content.held import held_in
from routed_extproc.dialects.content.overflow import Overflow, exceeded
from routed_extproc.dialects.content.state import IssuedKind
from routed_extproc.dialects.content.tally import Tally
from routed_extproc.dialects.content.wording import Editor, Object, Thread, Wording, objects
from routed_extproc.ground.refusals import Refusal

# Claude Code keeps 1,000 tokens spare, and will not ask for fewer than 3,000.
_ROOM_FOR_AN_ANSWER = 4000


def _resumption(_: Dialect, tally: Tally, field: str, value: Json) -> None:
    tally.add_held(held_in(field, value))
    fields.scan_around_handle(tally, value, "token")


def _forces_a_tool(choice: Json) -> bool:
    """That excludes thinking, which an effort can switch on."""
    return any(kind in ("any", "tool") for kind in values_of(choice, "type"))


def _too_long(size: Overflow) -> Refusal:
    """On the first words clients compact. On the others Claude Code first tries again with a lower `max_tokens`."""
    tokens = size.input if size.input > size.window else size.total
    message = f"prompt is too long: {tokens} tokens > {size.window} maximum"
    if size.window - size.input >= _ROOM_FOR_AN_ANSWER:
        message += f"; input length and `max_tokens` exceed context limit: {size.input} + {size.output} > {size.window}"
    return exceeded(message, None)


_INPUT: tuple[Lookup, ...] = (
    ("input", ("usage", "input_tokens")),
    ("cache_read", ("usage", "cache_read_input_tokens")),
    ("cache_write", ("usage", "cache_creation_input_tokens")),
    ("written_1h", ("usage", "cache_creation", "ephemeral_1h_input_tokens")),
)
_OUTPUT = ("output", ("usage", "output_tokens"))
_IDS = (("id", ("id",)), ("container", ("container", "id")))
_IN_EVENTS: tuple[Lookup, ...] = (
    # The first event's output count is left out, so that having one tells of an answer that reached its end.
    *((fact, ("message", *keys)) for fact, keys in (*_IDS, *_INPUT)),
    *_INPUT,
    _OUTPUT,
    ("iterations", ("usage", "iterations")),  # `answers.lua` adds up the compactions in it
    ("container", ("delta", "container", "id")),
    ("resumption", ("delta", "stop_details", "resumption", "token")),
    ("error", ("error", "type")),
    ("error_code", ("error", "details", "error_code")),
)
_STREAMED = (("content_block", "name"), *(("delta", key) for key in ("text", "thinking", "partial_json")))
# In a whole answer the token itself is too long for Envoy's filter. Given this, `answers.lua` fetches it.
_RESUMABLE = ("resumable", ("stop_details", "resumption", "type"))
_DOCUMENT = {"type": "document", "source": {"type": "file", "file_id": "file-1"}}


def _in_citation(citation: Json, editor: Editor) -> None:
    if type(citation) is dict and "encrypted_index" not in citation:
        editor.whole(citation, "cited_text", "document_title", "title", "source")


def _in_block(block: Object, editor: Editor) -> None:
    """Other blocks are signed, or belong to tools that the provider runs."""
    match block.get("type"):
        case "text" | "incomplete_text":
            editor.whole(block, "text", is_json=editor.says_json)
            for citation in objects(block, "citations"):
                _in_citation(citation, editor)
        case "tool_use" | "incomplete_tool_use":
            editor.whole(block, "input", "partial_json", is_json=True)


def _in_message(message: Json, editor: Editor) -> None:
    if type(message) is dict:
        for block in (*objects(message, "content"), *objects(message, "incomplete_content")):
            _in_block(block, editor)
        editor.whole(message, "stop_sequence")
        editor.whole(message.get("stop_details"), "explanation")


def _thread(index: Json, kind: str, key: str, is_json: bool) -> Thread:
    head = {"type": "content_block_delta", "index": index}
    return Thread((index, kind), lambda text: {**head, "delta": {"type": kind, key: text}}, is_json)


def _in_event(event: Object, editor: Editor) -> None:
    index = event.get("index")
    match event:
        case {"type": "content_block_delta", "delta": {"type": "text_delta" as kind} as delta}:
            editor.piece(delta, "text", _thread(index, kind, "text", editor.says_json))
        case {"type": "content_block_delta", "delta": {"type": "input_json_delta" as kind} as delta}:
            editor.piece(delta, "partial_json", _thread(index, kind, "partial_json", True))
        case {"type": "content_block_delta", "delta": {"citation": citation}}:
            _in_citation(citation, editor)
        case {"type": "content_block_start", "content_block": dict(block)}:
            editor.leave(index, block.get("type") not in ("text", "tool_use"))
            editor.piece(block, "text", _thread(index, "text_delta", "text", editor.says_json))
            for citation in objects(block, "citations"):
                _in_citation(citation, editor)
            if block.get("type") == "tool_use":
                _in_block(block, editor)
        case {"type": "content_block_stop"}:
            editor.end(index)
            editor.leave(index, False)
        case {"type": "message_start" | "message_delta" | "message_stop"}:
            editor.end()
            _in_message(event.get("message") or event.get("delta"), editor)


DIALECT = Dialect(
    api=Api.MESSAGES,
    routes=(
        Route(API_ENDINGS[Api.MESSAGES], takes_effort=True),
        Route("/messages/count_tokens", generates=False, counts_tokens=True),
    ),
    look_alikes=re.compile(r"/(?:threads|chat/completions)/[^/]+/messages$"),
    key_header="x-api-key",
    histories=fields.HISTORIES,
    fields={
        **fields.COMMON,
        "thread": partial(fields.history_handle, kind=IssuedKind.RESPONSE, inner="previous_message_id"),
        "resumption": _resumption,
    },
    read_rest=fields.rest,
    seals={
        "thinking": Seal(("signature",), BLOCK_DEPTH, IssuedKind.SIGNATURE),
        "redacted_thinking": Seal(("data",), BLOCK_DEPTH, IssuedKind.SIGNATURE),
        "compaction": Seal(("encrypted_content", "signature"), BLOCK_DEPTH, IssuedKind.ENCRYPTED),
        "web_search_result": Seal(("encrypted_content",)),
        "web_search_result_location": Seal(("encrypted_index",)),
        "advisor_redacted_result": Seal(("encrypted_content",)),
        "encrypted_code_execution_result": Seal(("encrypted_stdout",)),
    },
    bars_effort={"tool_choice": _forces_a_tool},
    answers=Answers((*_IDS, *_INPUT, _OUTPUT, _RESUMABLE), _IN_EVENTS, _STREAMED, continued="sometimes"),
    wording=Wording(_in_message, _in_event),
    too_long=_too_long,
    with_text=lambda text: {"messages": [{"role": "user", "content": text}]},
    with_unreadable={"messages": [{"role": "user", "content": [_DOCUMENT]}]},
)
