"""OpenAI's Responses API."""

import re
from functools import partial

from classifiers.texts import Source
from decision.vocabulary import API_ENDINGS, Api
from routed_extproc.dialects.body.parsing import Json
from routed_extproc.dialects.content import fields
from routed_extproc.dialects.content.blocks import MESSAGE_DEPTH, Seal
from routed_extproc.dialects.content.dialect import Answers, Dialect, Lookup, Route
from routed_extproc.dialects.content.held import held_in
from routed_extproc.dialects.content.messages import MessageReader
from routed_extproc.dialects.content.overflow import Overflow, exceeded
from routed_extproc.dialects.content.parameters import SAMPLING
from routed_extproc.dialects.content.state import IssuedKind
from routed_extproc.dialects.content.tally import Tally
from routed_extproc.dialects.content.wording import Editor, Object, Thread, Wording, objects
from routed_extproc.ground.refusals import Refusal


def _stored_prompt(dialect: Dialect, tally: Tally, field: str, value: Json) -> None:
    """The variables of a stored prompt are what the user wrote: strings, or blocks of text or media."""
    if type(value) is not dict:
        MessageReader(dialect, tally).read_alone(value, Source.USER)
        return
    others: list[str] = []
    for key, member in value.items():
        if key.casefold() == "variables" and type(member) is dict:
            names_and_values = [each for variable in member.items() for each in variable]
            MessageReader(dialect, tally).read_alone(names_and_values, Source.USER, fields.DEPTH + 1)
        else:
            others.append(key)
            tally.add_held(held_in(key, member, field))
            tally.read_unknown(member, others, fields.DEPTH + 1)
    tally.add_text(Source.OTHER, others)


def _too_long(size: Overflow) -> Refusal:
    return exceeded(
        f"Your input exceeds the context window of this model. This model's maximum context length is {size.window} "
        f"tokens, and you requested {size.total} ({size.input} in the input, {size.output} in the output). "
        "Please adjust your input and try again.",
        "input",
    )


_WHOLE: tuple[Lookup, ...] = (
    ("id", ("id",)),
    ("input", ("usage", "input_tokens")),
    ("output", ("usage", "output_tokens")),
    ("cached", ("usage", "input_tokens_details", "cached_tokens")),
    ("written", ("usage", "input_tokens_details", "cache_write_tokens")),
    ("written_12h", ("usage", "input_tokens_details", "cache_write_tokens_details", "ttl_12h_tokens")),
)
_IN_EVENTS = (
    *((fact, ("response", *keys)) for fact, keys in (*_WHOLE, ("error_code", ("error", "code")))),
    # `answers.lua` keeps these only of an event that is itself the error.
    ("event", ("type",)),
    ("event_code", ("code",)),
)

# The items that the caller runs, and the fields that say what to do. Reasoning goes back as it came.
_CALLS = {
    "function_call": ("arguments",),
    "custom_tool_call": ("input",),
    "tool_search_call": ("arguments",),
    "apply_patch_call": ("operation",),
    "computer_call": ("action", "actions"),
    **dict.fromkeys(("shell_call", "local_shell_call"), ("action",)),
}
# The texts that come in `.delta` events, and the field that has them whole.
_THREADS = {
    "response.output_text": "text",
    "response.refusal": "refusal",
    "response.audio.transcript": "transcript",
    "response.function_call_arguments": "arguments",
    "response.custom_tool_call_input": "input",
    "response.shell_call_command": "command",
    "response.apply_patch_call_operation_diff": "diff",
}
_OPENED = {
    "output_text": "response.output_text",
    "refusal": "response.refusal",
    "function_call": "response.function_call_arguments",
    "custom_tool_call": "response.custom_tool_call_input",
}
_WHERE: tuple[str, ...] = ("item_id", "output_index", "content_index", "command_index")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def _is_for_caller(item: Object) -> bool:
    match item:
        case {"execution": "server"} | {"environment": {"type": "container_reference"}}:
            return False
    return item.get("type") == "message" or item.get("type") in _CALLS


def _in_part(part: Object, editor: Editor) -> None:
    if part.get("type") in ("output_text", "input_text", "text", "refusal"):
        editor.whole(part, "text", is_json=editor.says_json and part["type"] != "input_text")
        editor.whole(part, "refusal")


def _in_item(item: Object, editor: Editor) -> None:
    if _is_for_caller(item):
        editor.whole(item, *_CALLS.get(item["type"], ()), is_json=item["type"] != "custom_tool_call")
        for part in objects(item, "content"):
            _in_part(part, editor)


def _in_response(response: Object, editor: Editor) -> None:
    for item in objects(response, "output"):
        _in_item(item, editor)
    editor.whole(response, "output_text", is_json=editor.says_json)
    # Most of the rest repeats the request, such as its instructions, tools and metadata.
    editor.whole(response, *(response.keys() - {"output", "output_text", "error"}))


def _thread(name: str, event: Object, editor: Editor) -> Thread:
    where = {key: event[key] for key in _WHERE if key in event}
    field = _THREADS[name]
    return Thread(
        (where.get("output_index"), where.get("content_index", where.get("command_index")), name),
        lambda text: {"type": f"{name}.delta", **where, "delta": text, **({"logprobs": []} if field == "text" else {})},
        field == "arguments" or (field == "text" and editor.says_json),
    )


def _open(opened: Object, event: Object, editor: Editor) -> None:
    """An item or a part may come with the start of its text."""
    if name := _OPENED.get(opened.get("type", "")):
        editor.piece(opened, _THREADS[name], _thread(name, {"item_id": opened.get("id"), **event}, editor))
    else:
        _in_item(opened, editor)


def _in_event(event: Object, editor: Editor) -> None:
    index = event.get("output_index")
    name, _, step = str(event.get("type")).rpartition(".")
    if name in _THREADS:
        thread = _thread(name, event, editor)
        if step == "done":
            editor.end(*thread.place)
        editor.piece(event, "delta" if step == "delta" else _THREADS[name], thread, last=step == "done")
        return
    match event:
        case {"type": "response.output_item.added", "item": dict(item)}:
            editor.leave(index, not _is_for_caller(item))
            _open(item, event, editor)
        case {"type": "response.output_item.done", "item": dict(item)}:
            editor.end(index)
            editor.leave(index, False)
            _in_item(item, editor)
        case {"type": "response.content_part.added", "part": dict(part)}:
            _open(part, event, editor)
        case {"type": "response.content_part.done", "part": dict(part)}:
            editor.end(index, event.get("content_index"))
            _in_part(part, editor)
        case {"response": dict(response)}:
            _in_response(response, editor)
    if event.get("type") in _ENDINGS:
        editor.end()


DIALECT = Dialect(
    api=Api.RESPONSES,
    routes=(
        Route(API_ENDINGS[Api.RESPONSES], takes_effort=True),
        Route("/responses/compact", seals_answer=True),
        Route("/responses/input_tokens", generates=False, counts_tokens=True),
    ),
    stored=(
        (IssuedKind.RESPONSE, re.compile(r"(/responses)/([^/]+)(/cancel|/input_items|)$", re.I)),
        (IssuedKind.CONVERSATION, re.compile(r"(/conversations)/([^/]+)(/items|)(?:/[^/]+)?$", re.I)),
    ),
    histories={**fields.HISTORIES, "input": fields.message},
    fields={
        **fields.COMMON,
        "input": fields.lone_message,
        "prompt": _stored_prompt,
        "previous_response_id": partial(fields.history_handle, kind=IssuedKind.RESPONSE, inner="id"),
        "conversation": partial(fields.history_handle, kind=IssuedKind.CONVERSATION, inner="id"),
    },
    read_rest=fields.rest,
    seals=dict.fromkeys(("reasoning", "compaction"), Seal(("encrypted_content",), MESSAGE_DEPTH, IssuedKind.ENCRYPTED)),
    stores_items=True,
    bars_effort=SAMPLING,
    output_limit="max_output_tokens",
    answers=Answers(_WHOLE, _IN_EVENTS, streamed=(("delta",),), continued="usually"),
    wording=Wording(_in_response, _in_event, counter="sequence_number"),
    too_long=_too_long,
    offers_websocket=True,
    with_text=lambda text: {"input": text},
    with_unreadable={"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]},
)
