import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routed_extproc.dialects.content.steering import MAX_FIELDS, Steering, steering_around, steering_in, tool_models
from routed_extproc.dialects.limits import MAX_DEPTH, MAX_FURTHER_MODELS
from routed_extproc.ground.refusals import Refusal
from routed_extproc.ground.traffic import Incoming

NOTHING = Steering((), ())
MENTION = {"model": "a", "fallbacks": ["a"], "api_base": "a", "provider": "a", "region": "a"}
SCHEMA = {"type": "object", "properties": MENTION, "default": MENTION}


def steering_of(document, incoming):
    inside, around = steering_in(document), steering_around(incoming)
    return Steering(
        tuple(dict.fromkeys(inside.models + around.models)), tuple(sorted({*inside.fields, *around.fields}))
    )


def steering(fields=None, headers=None, query=""):
    incoming = Incoming("POST", f"/v1/chat/completions{query}", tuple((headers or {}).items()))
    return steering_of({"model": "auto", **(fields or {})}, incoming)


@pytest.mark.parametrize(
    "fields",
    [
        {"models": ["a", "b", "a"]},
        {"FALLBACKS": ["a", {"Model": "b"}]},
        {"fallbacks": [{"model": "a", "fallbacks": [{"a": ["b"]}]}]},
        {"fallbacks": [{"model": "a", "messages": [{"role": "user", "content": "Hi"}], "stop": ["x"]}, "b"]},
        {"fallbacks": [{"azure-gpt": ["a"]}, {"text": [{"model": "b"}]}]},
        {"context_window_fallbacks": [{"eu": ["a"], "model": "b"}]},
        {"context_window_fallback_dict": {"eu": "a"}, "silent_model": "b"},
        {"router_settings_override": {"content_policy_fallbacks": [{"*": ["a", "b"]}]}},
        {"extra_body": {"model": "a"}, "litellm_params": json.dumps({"model_id": "b"})},
        {"unheard_of": [{"deep": {"model": "a"}}], "moderation": {"model": "b"}},
        {"providerOptions": {"gateway": {"models": ["a", "b"]}}},
        {"tools": [{"type": "advisor_20260301", "model": "a"}, {"definition": {"svg": {"model": "b"}}}]},
        {"tools": [{"type": "openrouter:fusion", "parameters": {"model": "a", "analysis_models": ["b"]}}]},
        {"requests": [{"params": {"model": "a", "messages": [MENTION]}}, {"body": {"fallbacks": ["b"]}}]},
        {"model": ["a", "b"]},
    ],
)
def test_further_models(fields):
    assert steering(fields) == Steering(("a", "b"), ())


def test_the_requested_model_counts_where_it_is_named_again():
    assert steering({"fallbacks": ["auto"]}).models == ("auto",)


def test_models_in_headers_and_the_query():
    found = steering(headers={"x-ai-eg-model": "a"}, query="?beta=true&%6Dodel=b%2F1&model=c")
    assert found == Steering(("a", "b/1", "c"), ())


def test_a_request_without_a_body_or_with_a_list():
    assert steering_of(None, Incoming("POST", "/v1/audio/transcriptions?model=a")) == Steering(("a",), ())
    assert steering_of([{"provider": "x", "model": "a"}], Incoming("POST", "/")) == Steering(("a",), ("provider",))


def test_tools_inside_messages():
    assert tool_models([{"model": "a", "input_schema": SCHEMA}, {"tools": [{"MODEL": "b"}]}, None]) == ["a", "b"]


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"API_Base": "x"}, "api_base"),
        ({"api_base": None}, "api_base"),
        ({"aws_region_name": ""}, "aws_*"),
        ({"vertex_location": "us-central1"}, "vertex_*"),
        ({"sagemaker_base_url": "x"}, "*_base_url"),
        ({"api_key": "x"}, "api_key"),
        ({"projectIdentifier": "x"}, "project_identifier"),
        ({"inference_geo": "us"}, "inference_geo"),
        ({"providerOptions": {"anthropic": {"inferenceGeo": "us"}}}, "inference_geo"),
        ({"providerOptions": {"gateway": {"only": ["x"]}}}, "gateway"),
        ({"provider": {"zdr": True, "order": ["x"]}}, "provider"),
        ({"provider": "x"}, "provider"),
        ({"preset": "x"}, "preset"),
        ({"plugins": [{"id": "web"}, {"id": "auto-router"}]}, "plugins"),
        ({"tools": [{"type": "openrouter:advisor"}]}, "openrouter:advisor"),
        ({"prompt_id": "x"}, "prompt_id"),
        ({"user_config": {"model_list": []}}, "user_config"),
        ({"mock_testing_fallbacks": True}, "mock_testing_*"),
        ({"extra_headers": {"Host": "x"}}, "extra_headers"),
        ({"fallbacks": [{"eu": [{"model": "a", "custom_llm_provider": "x"}]}]}, "custom_llm_provider"),
        ({"requests": [{"params": {"inference_geo": "us"}}]}, "inference_geo"),
        ({"metadata": {"tags": ["us"]}}, "tags"),
        ({"litellm_metadata": ' {"langfuse_host": "x"}'}, "langfuse_host"),
        ({"metadata": '{"tags": [], "tags": ["us"]}'}, "metadata"),
        ({"metadata": json.dumps({"note": "x" * 100_000})}, "metadata"),
        ({"metadata[tags]": "us"}, "metadata[*"),
    ],
)
def test_fields_that_move_a_request(fields, name):
    assert steering(fields).fields == (name,)


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("x-portkey-config", "x-portkey-*"),
        ("x-portkey-de89370400440532013000", "x-portkey-*"),
        ("x-litellm-tags", "x-litellm-tags"),
        ("helicone-target-url", "helicone-*"),
        ("cf-aig-byok-alias", "cf-aig-*"),
        ("x-bf-api-key", "x-bf-*"),
        ("langfuse_host", "langfuse_host"),
    ],
)
def test_headers_that_move_a_request(header, name):
    assert steering(headers={header: "x"}) == Steering((), (name,))


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [{"role": "assistant", "content": [{"type": "tool_use", "input": MENTION}]}], "system": [MENTION]},
        {"input": [MENTION], "prompt": {"id": "p", "variables": MENTION}, "documents": [MENTION]},
        {"contents": [MENTION], "generationConfig": {"responseSchema": SCHEMA}, "promptVariables": MENTION},
        {"tools": [{"function": {"parameters": SCHEMA}}, {"parameters": SCHEMA}, {"input_examples": [MENTION]}]},
        {"toolConfig": {"tools": [{"toolSpec": {"inputSchema": {"json": SCHEMA}}}]}},
        {"response_format": SCHEMA, "text": {"format": SCHEMA}, "output_config": {"format": SCHEMA}},
        {"web_search_options": {"user_location": MENTION}, "tools": [{"user_location": MENTION}]},
        {"mcp_servers": [{"url": "x"}], "tools": [{"type": "mcp", "server_url": "x", "headers": MENTION}]},
        {"metadata": {**MENTION, "langfuse_session_id": "x", "app": {"tags": ["x"]}}, "client_metadata": MENTION},
        {"metadata": json.dumps(MENTION), "labels": MENTION, "chat_template_kwargs": MENTION},
        {"inference_geo": None, "provider": {}, "tags": [], "preset": "", "mock_testing_fallbacks": False},
        {"provider": {"zdr": True, "data_collection": "deny", "require_parameters": True, "allow_fallbacks": False}},
        {"plugins": [{"id": "web", "engine": "exa"}], "extra_headers": {"anthropic-beta": "x"}},
        {"moderation": "low", "service_tier": "flex", "disable_fallbacks": True, "litellm_session_id": "x"},
    ],
)
def test_what_moves_nothing(fields):
    assert steering(fields) == NOTHING


def test_credentials_and_tracing_move_nothing():
    names = ("authorization", "x-api-key", "x-litellm-api-key", "x-portkey-trace-id", "helicone-property-model")
    headers = {**dict.fromkeys(names, "x"), "cf-aig-collect-log": "false", "x-portkey-provider": ""}
    assert steering(headers=headers, query="?api-version=1&api-key=x&key=x&alt=sse&model=") == NOTHING


def test_results_are_bounded_and_too_many_models_stay_too_many():
    names = "api_base api_key base_url preset prompt_id provider region route tags user_config".split()  # noqa: SIM905
    found = steering({"models": ["auto", *map(str, range(10_000))], **dict.fromkeys(reversed(names), "x")})
    assert found.fields == tuple(names[:MAX_FIELDS])
    assert len(set(found.models) - {"auto"}) == MAX_FURTHER_MODELS + 1


@pytest.mark.parametrize("key", ["fallbacks", "extra_body", "tools", "unheard_of"])
def test_depth_is_bounded(key):
    value = "a"
    for _ in range(MAX_DEPTH + 1):
        value = {key: value}
    with pytest.raises(Refusal, match="nested"):
        steering(value)


KEYS = ["model", "fallbacks", "provider", "gateway", "plugins", "id", "tools", "type", "parameters", "metadata", "x"]
LEAVES = st.sampled_from([None, True, 0, 1, "", "secret", "{", "{}", "openrouter:advisor"])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS), inner)))
def test_any_shape_is_read_and_no_value_becomes_a_field(document):
    found = steering_of(document, Incoming("POST", "/"))
    assert set(found.fields) <= {*KEYS, "openrouter:advisor"}
    assert all(type(model) is str and model for model in found.models)
