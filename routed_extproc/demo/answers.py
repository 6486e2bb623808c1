"""What a mock provider says, in each API's shape."""

import base64
import json
import re
import struct
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

INPUT_TOKENS = 11
OUTPUT_TOKENS = 7
EMBEDDING = (0.25, -0.5, 0.125)

_CHAT_USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}
_RESPONSES_USAGE = {
    "input_tokens": INPUT_TOKENS,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens": OUTPUT_TOKENS,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}
_DONE = b"data: [DONE]\n\n"

# A JSON document, or the events of a stream.
Answer = Json | list[bytes]


def answer(method: str, path: str, request: Json, text: str) -> Answer:
    """Says `text` in the API that `path` names. Any other path gets a plain acknowledgement."""
    path = path.partition("?")[0].rstrip("/").lower()
    call = _Call(request, text, path)
    for pattern, build in _ENDPOINTS:
        if re.search(pattern, f"{method} {path}"):
            return build(call)
    return {"object": "acknowledgement", "text": text}


@dataclass(frozen=True)
class _Call:
    request: Json
    text: str
    path: str

    @property
    def model(self) -> object:
        return self.request.get("model", "mock")

    @property
    def streams(self) -> bool:
        return self.request.get("stream") is True

    @property
    def words(self) -> list[str]:
        return re.findall(r"\s*\S+", self.text)

    @property
    def response_id(self) -> str:
        return self.path.partition("/responses/")[2].partition("/")[0]


def _new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex


def _data(value: Json) -> bytes:
    return f"data: {json.dumps(value)}\n\n".encode()


def _event(value: Json) -> bytes:
    return f"event: {value['type']}\n".encode() + _data(value)


def _chat(call: _Call) -> Answer:
    head = {"id": _new_id("chatcmpl-"), "created": int(time.time()), "model": call.model}
    if not call.streams:
        choice = {"index": 0, "message": {"role": "assistant", "content": call.text}, "finish_reason": "stop"}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": _CHAT_USAGE}
    head["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in call.words)]
    chunks = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": _CHAT_USAGE})
    return [*map(_data, chunks), _DONE]


def _completion(call: _Call) -> Answer:
    head = {"id": _new_id("cmpl-"), "object": "text_completion", "created": int(time.time()), "model": call.model}

    def last(text: str) -> Json:
        return {**head, "choices": [{"index": 0, "text": text, "finish_reason": "stop"}], "usage": _CHAT_USAGE}

    if not call.streams:
        return last(call.text)
    chunks = [{**head, "choices": [{"index": 0, "text": word, "finish_reason": None}]} for word in call.words]
    return [*map(_data, [*chunks, last("")]), _DONE]


def _embeddings(call: _Call) -> Answer:
    given = call.request.get("input")
    count = len(given) if isinstance(given, list) and given and not isinstance(given[0], int) else 1
    packed = base64.b64encode(struct.pack(f"<{len(EMBEDDING)}f", *EMBEDDING)).decode()
    vector = packed if call.request.get("encoding_format") == "base64" else EMBEDDING
    return {
        "object": "list",
        "model": call.model,
        "data": [{"object": "embedding", "index": index, "embedding": vector} for index in range(count)],
        "usage": {"prompt_tokens": INPUT_TOKENS, "total_tokens": INPUT_TOKENS},
    }


def _whole_response(call: _Call) -> Json:
    part = {"type": "output_text", "text": call.text, "annotations": []}
    item = {"type": "message", "id": _new_id("msg_"), "role": "assistant", "status": "completed", "content": [part]}
    return {
        "id": call.response_id or _new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "model": call.model,
        "output": [item],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _RESPONSES_USAGE,
    }


def _response(call: _Call) -> Answer:
    whole = _whole_response(call)
    if not call.streams:
        return whole
    item = whole["output"][0]
    part = item["content"][0]
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events: list[Json] = [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
        {"type": "response.content_part.added", **place, "part": {**part, "text": ""}},
        *({"type": "response.output_text.delta", **place, "delta": word, "logprobs": []} for word in call.words),
        {"type": "response.output_text.done", **place, "text": call.text, "logprobs": []},
        {"type": "response.content_part.done", **place, "part": part},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return [_event({**event, "sequence_number": number}) for number, event in enumerate(events)]


def _compaction(_: _Call) -> Answer:
    return {
        "id": _new_id("resp_"),
        "object": "response.compaction",
        "created_at": int(time.time()),
        "output": [{"type": "compaction", "id": _new_id("cmp_"), "encrypted_content": _new_id("sealed")}],
        "usage": _RESPONSES_USAGE,
    }


def _message(call: _Call) -> Answer:
    whole = {
        "id": _new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": [{"type": "text", "text": call.text}],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }
    if not call.streams:
        return whole
    start = {**whole, "content": [], "stop_reason": None, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}}
    deltas = [{"type": "text_delta", "text": word} for word in call.words]
    events: list[Json] = [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]
    return [_event(event) for event in events]


_ENDPOINTS: tuple[tuple[str, Callable[[_Call], Answer]], ...] = (
    (r"/chat/completions$", _chat),
    (r"/completions$", _completion),
    (r"/embeddings$", _embeddings),
    (r"/responses/compact$", _compaction),
    (r"/responses/input_tokens$", lambda _: {"object": "response.input_tokens", "input_tokens": INPUT_TOKENS}),
    (r"/responses/[^/]+/input_items$", lambda _: {"object": "list", "data": [], "has_more": False}),
    (r"/responses/[^/]+/cancel$", lambda call: {**_whole_response(call), "status": "cancelled"}),
    (r"^DELETE .*/responses/[^/]+$", lambda call: {"id": call.response_id, "object": "response", "deleted": True}),
    (r"/responses(/[^/]+)?$", _response),
    (r"/messages/count_tokens$", lambda _: {"input_tokens": INPUT_TOKENS}),
    (r"/messages$", _message),
    (r"/models$", lambda _: {"object": "list", "data": [{"id": "mock", "object": "model", "created": 0}]}),
)
