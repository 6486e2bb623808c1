import base64
import json

import pytest

from routed_extproc.dialects.content.state import Held, HeldKind, IssuedKind, IssuedState
from tests.support.bodies import (
    CHAT,
    COMPLETIONS,
    EMBEDDINGS,
    MESSAGES,
    PNG,
    RESPONSES,
    assistant,
    text_block,
    tool_call,
    tool_result,
    tool_use,
    user,
)

PNG_URL = f"data:image/png;base64,{PNG}"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}


@pytest.mark.parametrize(
    ("path", "fields", "needs"),
    [
        (CHAT, {"tools": [], "functions": None, "response_format": {"type": "text"}, "modalities": ["text"]}, ""),
        (CHAT, {"reasoning_effort": "none", "messages": [assistant("Hi", tool_calls=[], audio=None)]}, ""),
        (CHAT, {"functions": [{"name": "f"}]}, "tools"),
        (CHAT, {"Tools": [{"type": "function"}]}, "tools"),
        (CHAT, {"messages": [assistant(None, tool_calls=[tool_call("{}")])]}, "tools"),
        (CHAT, {"response_format": {"type": "json_object"}, "reasoning_effort": "low"}, "json reasoning"),
        (CHAT, {"modalities": ["text", "audio"]}, "audio"),
        (CHAT, {"messages": [user([{"type": "image_url", "image_url": {"url": PNG_URL}}]), user("Sure?")]}, "vision"),
        (RESPONSES, {"text": {"format": {"type": "text"}}, "reasoning": {"summary": "auto"}}, ""),
        (RESPONSES, {"text": {"format": {"type": "json_schema"}}, "reasoning": {"effort": "low"}}, "json reasoning"),
        (RESPONSES, {"input": [{"type": "reasoning", "summary": []}]}, "reasoning"),
        (
            RESPONSES,
            {"input": [{"type": "computer_call_output", "output": {"type": "computer_screenshot"}}]},
            "tools vision",
        ),
        (MESSAGES, {"thinking": {"type": "disabled"}, "output_config": {"effort": "low", "format": None}}, ""),
        (MESSAGES, {"thinking": {"type": "adaptive"}, "mcp_servers": [{"name": "wiki"}]}, "tools reasoning"),
        (MESSAGES, {"output_config": {"format": {"type": "json_schema"}}}, "json"),
        (MESSAGES, {"messages": [user([tool_result([IMAGE])])]}, "tools vision"),
        (MESSAGES, {"messages": [assistant([THINKING])]}, "reasoning"),
    ],
)
def test_needs(reading, path, fields, needs):
    assert reading(fields, path).facts.needs == ("chat", *needs.split())


def test_embeddings_need_no_chat(reading):
    assert reading({"input": "a"}, EMBEDDINGS).facts.needs == ("embeddings",)


@pytest.mark.parametrize(
    ("block", "kind"),
    [
        (IMAGE, "image"),
        ({"type": "image_url", "image_url": {"url": PNG_URL, "detail": "low"}}, "image"),
        ({"image_url": PNG_URL}, "image"),
        ({"type": "input_image", "image_url": PNG_URL}, "image"),
        ({"type": "input_image", "file_id": "file-1"}, "image"),
        ({"type": "input_audio", "input_audio": {"data": PNG, "format": "wav"}}, "audio"),
        ({"type": "input_audio", "audio_url": f"data:audio/wav;base64,{PNG}"}, "audio"),
        ({"type": "video_url", "video_url": {"url": f"data:video/mp4;base64,{PNG}"}}, "video"),
        ({"type": "file", "file": {"file_data": f"data:application/pdf;base64,{PNG}"}}, "file"),
        ({"type": "input_file", "file_data": PNG}, "file"),
        ({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PNG}}, "file"),
        ({"type": "document", "source": {"type": "url", "url": "https://example.net/a.pdf"}}, "file"),
        ({"type": "document", "source": {"type": "content", "content": [IMAGE]}}, "image"),
        ({"type": "container_upload", "file_id": "file_1"}, "file"),
    ],
)
def test_media_is_skipped_and_reported(reading, scanned, block, kind):
    fields = {"messages": [user([block])]}
    assert reading(fields).facts.uninspected == (kind,)
    assert PNG not in scanned(fields)


@pytest.mark.parametrize(
    ("path", "fields", "kind"),
    [
        (CHAT, {"messages": [{**user("Look."), "images": [PNG]}]}, "image"),
        (CHAT, {"messages": [user([{**text_block("Look."), "image_url": "https://example.net/a"}])]}, "image"),
        (CHAT, {"messages": [assistant(None, audio={"id": "audio_1"})]}, "audio"),
        (RESPONSES, {"tools": [{"type": "image_generation", "input_image_mask": {"image_url": PNG_URL}}]}, "image"),
        (RESPONSES, {"input": [{"type": "image_generation_call", "result": PNG}]}, "image"),
        (RESPONSES, {"prompt": {"variables": {"scan": {"type": "input_file", "file_id": "file-1"}}}}, "file"),
        (
            RESPONSES,
            {"input": [{"type": "video_read_call_output", "output": {"frames": [{"image_url": PNG_URL}]}}]},
            "image",
        ),
        (EMBEDDINGS, {"input": [[5, 6], [7]]}, "tokenIds"),
        (EMBEDDINGS, {"input": [5.0, 6]}, "tokenIds"),
        (COMPLETIONS, {"prompt": [5, 6]}, "tokenIds"),
        (COMPLETIONS, {"prompt": "", "prompt_embeds": "AAAA"}, "tokenIds"),
        ("/v1/moderations", {"input": [PNG_URL]}, "image"),
        ("/v1/other", {"blob": base64.b64encode(bytes(range(256)) * 2).decode()}, "file"),
        ("/v1/models/g:generateContent", {"parts": [{"fileData": {"fileUri": "gs://bucket/a"}}]}, "file"),
    ],
)
def test_media_elsewhere_is_reported(reading, path, fields, kind):
    assert reading(fields, path).facts.uninspected == (kind,)


def tokens_of_json(value):
    return -(-len(json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()) // 4)


def test_input_tokens(reading):
    def tokens(fields, path=CHAT):
        return reading(fields, path).facts.input_tokens

    assert tokens({"messages": [user("x" * 41)]}) == 15
    assert tokens({"messages": [user([text_block("ä" * 10), text_block("x" * 21)])]}) == 15
    assert tokens({"system": "x" * 8, "messages": [user("x")], "metadata": {"a": "b" * 99}}, MESSAGES) == 6 + 5
    assert tokens({"instructions": "x" * 8, "input": "x"}, RESPONSES) == 6 + 5
    assert tokens({"prompt": "x" * 41}, COMPLETIONS) == 15
    assert tokens({"input": ["x" * 8, "x"]}, EMBEDDINGS) == 3
    assert tokens({"input": [[1, 2, 3], [4]]}, EMBEDDINGS) == 4
    tools, call = [{"name": "größe", "parameters": {"maximum": 1.5}}], tool_call('{"a": 1}')
    fields = {"tools": tools, "messages": [assistant(None, tool_calls=[call])]}
    assert tokens(fields) == tokens_of_json(tools) + 4 + tokens_of_json(call)
    large = {"type": "image_url", "image_url": {"url": PNG_URL + "A" * 100_000}}
    assert tokens({"messages": [user([large])]}) == 1004


@pytest.mark.parametrize(
    ("path", "fields", "output", "choices"),
    [
        (CHAT, {"max_tokens": None}, None, 1),
        (CHAT, {"max_tokens": -1, "n": 0}, None, 1),
        (CHAT, {"max_tokens": "NaN", "n": True}, None, 1),
        (CHAT, {"max_completion_tokens": 70, "n": 3}, 70, 3),
        (CHAT, {"max_tokens": 5, "Max_Tokens": "900", "n": 2.0}, 900, 2),
        (CHAT, {"max_tokens": 10**400, "n": "inf"}, 100_000_000, 10_000),
        (RESPONSES, {"max_output_tokens": 70}, 70, 1),
        (EMBEDDINGS, {}, 0, 1),
        ("/v1/messages/count_tokens", {"max_tokens": 70}, 0, 1),
        ("/v1/responses/input_tokens", {}, 0, 1),
    ],
)
def test_output(reading, path, fields, output, choices):
    facts = reading(fields, path).facts
    assert (facts.output_tokens, facts.choices) == (output, choices)


@pytest.mark.parametrize(
    ("path", "fields", "fixed"),
    [
        (CHAT, {"reasoning_effort": None, "temperature": 1.0, "logprobs": False}, False),
        (CHAT, {"reasoning_effort": "none"}, True),
        (CHAT, {"Reasoning_Effort": None}, True),
        (CHAT, {"reasoning": {"max_tokens": 9}}, True),
        (CHAT, {"chat_template_kwargs": {"enable_thinking": False}}, True),
        (CHAT, {"temperature": 0.2}, True),
        (CHAT, {"presence_penalty": 0, "logit_bias": {}, "tools": []}, False),
        (CHAT, {"frequency_penalty": 0.5}, True),
        (CHAT, {"tools": [{"type": "function", "function": {"name": "f"}}]}, True),
        (CHAT, {"functions": [{"name": "f"}]}, True),
        (CHAT, {"extra_body": {"google": {"thinking_config": {"thinking_budget": 800}}}}, True),
        (RESPONSES, {"tools": [{"type": "function", "name": "f"}]}, False),
        (RESPONSES, {"include": ["message.output_text.logprobs"]}, True),
        (RESPONSES, {"reasoning": {"summary": "auto", "effort": None}}, False),
        (RESPONSES, {"reasoning": {"Effort": None}}, True),
        (RESPONSES, {"reasoning": "much"}, True),
        (RESPONSES, {"input": [{"type": "configuration_update", "reasoning": {"effort": "low"}}]}, True),
        (MESSAGES, {"temperature": 0, "tool_choice": {"type": "auto"}}, False),
        (MESSAGES, {"thinking": {"type": "disabled"}}, True),
        (MESSAGES, {"output_config": {"effort": "max"}}, True),
        (MESSAGES, {"tool_choice": {"type": "any"}}, True),
        ("/v1/responses/compact", {}, True),
        (COMPLETIONS, {}, True),
    ],
)
def test_reasoning_fixed(reading, path, fields, fixed):
    assert reading(fields, path).facts.reasoning_fixed is fixed


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (MESSAGES, {"fallbacks": [{"model": "a"}], "tools": [{"type": "advisor_20260301", "model": "b"}]}),
        (CHAT, {"fallbacks": ["a"], "Models": ["b", "a"]}),
        (CHAT, {"fallbacks": [{"auto": ["a"]}], "context_window_fallbacks": [{"MODEL": "b"}]}),
        (
            RESPONSES,
            {"moderation": {"model": "a"}, "input": [{"type": "additional_tools", "tools": [{"model": "b"}]}]},
        ),
        ("/v1/messages/batches", {"requests": [{"params": {"model": "a"}}, {"params": {"model": "b"}}]}),
    ],
)
def test_further_models(reading, path, fields):
    assert sorted(reading(fields, path).facts.further_models) == ["a", "b"]


def test_an_alias_among_the_fallbacks_is_a_further_model(reading):
    # Only the top-level model is rewritten, and a gateway may have an `auto` of its own.
    assert reading({"fallbacks": ["auto"]}).facts.further_models == ("auto",)


def test_a_parameter_called_model_is_no_model(reading):
    tools = [{"name": "car", "input_schema": {"properties": {"model": {"type": "string"}}}}]
    fields = {"tools": tools, "messages": [assistant([tool_use({"model": "Golf"})])]}
    assert reading(fields, MESSAGES).facts.further_models == ()


@pytest.mark.parametrize(
    ("path", "fields", "kind", "on_server"),
    [
        (RESPONSES, {"previous_response_id": "H"}, "response", True),
        (RESPONSES, {"conversation": "H"}, "conversation", True),
        (RESPONSES, {"Conversation": {"id": "H"}}, "conversation", True),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "H"}, {"id": "H"}]}, "item", True),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_1", "encrypted_content": "H"}]}, "encrypted", False),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "H", "summary": []}]}, "encrypted", False),
        (RESPONSES, {"input": [{"type": "compaction", "encrypted_content": "H"}]}, "encrypted", False),
        (MESSAGES, {"thread": {"type": "continue", "previous_message_id": "H"}}, "response", True),
    ],
)
def test_issued_state(reading, path, fields, kind, on_server):
    result = reading(fields, path)
    assert result.issued == (IssuedState(IssuedKind(kind), "H"),)
    assert result.facts.server_history is on_server
    assert "H" not in repr(result.issued)


def test_a_tunnel_to_an_mcp_server_is_the_accounts(reading):
    tools = [{"type": "mcp", "server_label": "wiki", "tunnel_id": "H"}]
    assert reading({"tools": tools}, RESPONSES).held == (Held(HeldKind.ASSET, "H"),)


def test_a_replayed_message_with_an_id_is_no_reference(reading):
    result = reading({"input": [{"id": "msg_1", **assistant("Hi.")}], "previous_response_id": None}, RESPONSES)
    assert result.issued == ()
    assert result.facts.has_assistant_turn


def test_signed_thinking_binds_only_while_the_tool_loop_is_open(reading):
    loop = [user("Go."), assistant([THINKING, tool_use({})]), user([tool_result([]), text_block("Hurry.")])]
    assert reading({"messages": loop}, MESSAGES).issued == (IssuedState(IssuedKind.SIGNATURE, "c2ln"),)
    assert reading({"messages": [*loop, assistant("Done."), user("Next.")]}, MESSAGES).issued == ()
