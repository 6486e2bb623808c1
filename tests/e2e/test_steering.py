import anthropic
import openai
import pytest

from tests.support.service import CHAT, PERSONAL, PLAIN, chat

MESSAGES = "/v1/messages"
ELSEWHERE = "https://llm.example"
# The path, the body's fields, the headers, and what the refusal must name.
MOVES = [
    (CHAT, {"api_base": ELSEWHERE}, {}, "api_base"),
    (CHAT, {"api_base": None}, {}, "api_base"),
    (CHAT, {"extra_body": {"aws_region_name": "us-east-1"}}, {}, "aws_*"),
    (CHAT, {"provider": {"order": ["openai"]}}, {}, "provider"),
    (CHAT, {"metadata": '{"tags": ["us"]}'}, {}, "tags"),
    (CHAT, {"fallbacks": [{"model": "eu-model", "base_url": ELSEWHERE}]}, {}, "base_url"),
    (MESSAGES, {"inference_geo": "us"}, {}, "inference_geo"),
    (CHAT, {}, {"x-portkey-custom-host": ELSEWHERE}, "x-portkey-*"),
    (f"{CHAT}?custom_llm_provider=openai", {}, {}, "custom_llm_provider"),
]
FURTHER_MODELS = [
    (CHAT, {"router_settings_override": {"fallbacks": [{"eu-model": ["us-model"]}]}}, {}),
    (CHAT, {"fallbacks": [{"model": "eu-model", "fallbacks": ["us-model"]}]}, {}),
    (CHAT, {"providerOptions": {"gateway": {"models": ["us-model"]}}}, {}),
    (CHAT, {}, {"x-litellm-model": "us-model"}),
    (f"{CHAT}?model=us-model", {}, {}),
]


@pytest.mark.parametrize("model", ["auto", "eu-model"])
@pytest.mark.parametrize(("path", "fields", "headers", "named"), MOVES)
def test_with_a_class_what_would_move_a_request_is_refused_by_name(service, model, path, fields, headers, named):
    response = service.client.post(path, json=chat(PERSONAL, model, **fields), headers=headers)
    assert (response.status_code, service.arrivals()) == (403, [])
    assert named in response.json()["error"]["message"]
    assert ELSEWHERE not in response.text


@pytest.mark.parametrize("model", ["auto", "eu-model"])
@pytest.mark.parametrize(("path", "fields", "headers"), FURTHER_MODELS)
def test_a_further_model_is_checked_wherever_it_stands(service, model, path, fields, headers):
    response = service.client.post(path, json=chat(PERSONAL, model, **fields), headers=headers)
    assert (response.status_code, service.arrivals()) == (403, [])


@pytest.mark.parametrize(("path", "fields", "headers"), [move[:3] for move in MOVES])
def test_without_a_class_it_is_forwarded(service, path, fields, headers):
    body = chat(PLAIN, "eu-model", **fields)
    assert service.client.post(path, json=body, headers=headers).status_code == 200
    received = service.arrival("eu")
    assert (received.path, received.json()) == (path, body)


def test_mentions_and_narrowing_pass_with_a_class(service):
    schema = {"type": "object", "properties": {name: {"default": "us-model"} for name in ("model", "api_base")}}
    body = chat(
        f'{PERSONAL} Then explain {{"fallbacks": ["us-model"], "api_base": "{ELSEWHERE}"}}.',
        tools=[{"type": "function", "function": {"name": "configure", "parameters": schema}}],
        metadata={"model": "us-model", "region": "us"},
        provider={"zdr": True},
        inference_geo=None,
    )
    assert service.client.post(CHAT, json=body).status_code == 200
    assert service.arrival("eu").json() == body | {"model": "eu-model"}


def test_what_the_sdks_send_passes_with_a_class(service):
    with openai.OpenAI(base_url=f"{service.url}/v1", api_key="dummy", project="mine", max_retries=0) as client:
        client.responses.create(model="auto", input=PERSONAL)
    with anthropic.Anthropic(base_url=service.url, api_key="dummy", max_retries=0) as client:
        client.beta.messages.create(**chat(PERSONAL), max_tokens=5)
    assert [name for name, _ in service.arrivals()] == ["eu", "eu"]
