"""Each request is first shown to take an IBAN to the US when it is sent straight to LiteLLM."""

import json

import pytest

from tests.support.service import CHAT, IBAN, PERSONAL, PLAIN, chat

US = "US_ADDRESS"
OWN_ROUTER = {"model_name": "eu-model", "litellm_params": {"model": "openai/any", "api_base": US, "api_key": "dummy"}}
ASK = chat(PERSONAL, "eu-model")
INPUT = {"model": "eu-model", "input": PERSONAL}


def reached(service, client, path, body):
    """The answer, and the mocks that got the IBAN."""
    response = client.post(path, json=json.loads(json.dumps(body).replace(US, f"{service.us.url}/v1")))
    return response, {name for name, received in service.arrivals() if IBAN.encode() in received.body}


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (CHAT, {"router_settings_override": {"fallbacks": [{"eu-model": ["us-model"]}]}}),
        (CHAT, {"fallbacks": [{"model": "eu-model", "fallbacks": ["us-model"]}]}),
        (CHAT, {"fallbacks": [{"*": ["us-model"]}]}),
        (CHAT, {"fallbacks": [{"model": "eu-model", "api_base": US}]}),
        (CHAT, {"api_base": US}),
        (CHAT, {"api_base": None}),
        (CHAT, {"api_base": ""}),
        (CHAT, {"base_url": US}),
        (CHAT, {"user_config": {"model_list": [OWN_ROUTER]}}),
        (f"{CHAT}?model=us-model", {}),
        ("/v1/messages", {"max_tokens": 5, "router_settings_override": {"fallbacks": [{"eu-model": ["us-model"]}]}}),
    ],
)
def test_a_request_cannot_steer_the_gateway(service, path, fields):
    assert "us" in reached(service, service.litellm, path, ASK | fields)[1]
    for model in ("eu-model", "auto"):
        response, mocks = reached(service, service.client, path, ASK | fields | {"model": model})
        assert (response.status_code, mocks) == (403, set())


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/anthropic/v1/messages", ASK | {"max_tokens": 5}),
        ("/openai/v1/chat/completions", ASK),
        ("/openai_passthrough/v1/chat/completions", ASK),
        ("/openai/v1/embeddings", INPUT),
        (
            "/gemini/v1beta/models/eu-model:generateContent?key=sk-dummy",
            {"contents": [{"parts": [{"text": PERSONAL}]}]},
        ),
    ],
)
def test_a_prefix_does_not_reach_a_pass_through_route(service, path, body):
    assert reached(service, service.litellm, path, body)[1] == {"us"}
    assert reached(service, service.client, path, body)[1] == {"eu"}


@pytest.mark.parametrize(
    ("ending", "body"),
    [
        ("audio/speech", INPUT | {"voice": "alloy"}),
        ("images/variations", {"model": "eu-model", "prompt": PERSONAL}),
        ("moderations", INPUT),
        ("responses", INPUT),
        ("responses/input_tokens", INPUT),
        ("messages", ASK | {"max_tokens": 5}),
        ("rerank", {"model": "eu-model", "query": PERSONAL, "documents": ["a"]}),
        ("unheard-of", INPUT),
    ],
)
def test_nor_does_an_azure_path_that_the_gateway_has_no_route_for(service, ending, body):
    path = f"/openai/deployments/eu-model/{ending}"
    assert reached(service, service.litellm, path, body)[1] == {"us"}
    assert "us" not in reached(service, service.client, path, body)[1]


def test_nor_does_json_that_is_labelled_as_a_form(service):
    body = json.dumps({"model": "eu-model", "input": f"a&model=us-model&input={PERSONAL}&b"})
    form = {"content-type": "application/x-www-form-urlencoded", "authorization": "Bearer sk-dummy"}
    for client, mock in ((service.litellm, "us"), (service.client, "eu")):
        service.arrivals()
        client.post("/v1/embeddings", content=body, headers=form)
        assert {name for name, _ in service.arrivals()} == {mock}


def test_a_prompt_that_mentions_a_model_goes_where_it_was_sent(service):
    body = chat(f'{PERSONAL} {{"fallbacks": ["us-model"], "api_base": "{US}"}}', "eu-model")
    assert reached(service, service.client, CHAT, body)[1] == {"eu"}


def test_without_a_class_a_fallback_still_works(service):
    response = service.client.post(CHAT, json=chat(PLAIN, "eu-model", fallbacks=["us-model"]))
    assert (response.status_code, [name for name, _ in service.arrivals()]) == (200, ["eu", "us"])
