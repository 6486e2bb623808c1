"""Requests that try another model, path or operation than the one that was decided. The mocks say what arrived."""

import json
from urllib.parse import quote

import pytest

from tests.support.cli import routedctl
from tests.support.service import CHAT, IBAN, KEYS, PERSONAL, PLAIN, Service, chat, rules, tier

VERTEX = "/v1/projects/p/locations/europe-west4"
EMAIL = "jana.novak@example.org"


class Site(Service):
    """`eu` and `us` have keys. `gw-eu` and `gw-us` are behind the default upstream; so is the US `twin`."""

    def resources(self):
        self.gateway = self.mock("gateway")
        eu, us = super().resources()[:2]
        eu["spec"]["upstream"]["operations"] = ["POST /v1/batches", "get /v1/batches/{id}/"]
        twins = [tier("twin-eu", self.eu.url, eu=True), tier("twin-us", self.gateway.url, eu=False)]
        for each in twins:
            each["spec"]["gatewayModel"] = "twin"
        at_gateway = [tier(name, self.gateway.url, eu=True) for name in ("own-eu", "own-eu2")]
        vertex = tier("vertex", self.eu.url + VERTEX, eu=True)
        return [eu, us, vertex, tier("gw-eu", eu=True), tier("gw-us", eu=False), *twins, *at_gateway, *rules()]

    def arrivals(self):
        return super().arrivals() + [("gateway", each) for each in self.gateway.take()]


@pytest.fixture(scope="module")
def _site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site.start("--upstream", site.gateway.url)


@pytest.fixture
def site(_site):
    _site.arrivals()
    return _site


def refused(site, response, status, words):
    assert (response.status_code, site.arrivals()) == (status, [])
    assert words in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("model", "further"),
    [
        ("own-eu-model", "twin"),
        ("gw-eu-model", "twin"),
        ("gw-eu-model", "eu-model"),
        ("eu-model", "gw-eu-model"),
        ("auto", "auto"),
    ],
)
def test_a_further_model_is_judged_where_the_request_goes(site, model, further):
    refused(site, site.client.post(CHAT, json=chat(PERSONAL, model, fallbacks=[further])), 403, repr(further))
    assert site.client.post(CHAT, json=chat(PLAIN, model, fallbacks=[further])).status_code == 200


@pytest.mark.parametrize(
    ("model", "further", "at"),
    [
        ("own-eu-model", "own-eu2-model", "gateway"),
        ("gw-eu-model", "gw-eu-model", "gateway"),
        ("eu-model", "twin", "eu"),
    ],
)
def test_a_further_model_that_may_have_the_data_there_passes(site, model, further, at):
    site.client.post(CHAT, json=chat(PERSONAL, model, fallbacks=[further]))
    assert site.arrival(at).json()["fallbacks"] == [further]


@pytest.mark.parametrize(
    ("sent", "arrives"),
    [
        ("/anthropic/v1/messages?beta=true", "/v1/messages?beta=true"),
        ("/anthropic/v1/%6Dessages", "/v1/messages"),
        ("/anthropic/v1/messages/count_tokens", "/v1/messages/count_tokens"),
        ("/openai/v1/chat/completions;x/", CHAT),
        ("/openai/v1/files/..%2Fresponses", "/v1/responses"),
        ("/openai/deployments/gw-eu-model/responses", "/v1/responses"),
        ("/azure/openai/deployments/gw-eu-model/embeddings", "/openai/deployments/gw-eu-model/embeddings"),
        ("/mistral/v1/fim/completions", "/v1/fim/completions"),
        ("/cohere/v2/rerank", "/v2/rerank"),
        ("/openai/images/generations", "/v1/images/generations"),
        ("/openai/v1/audio/speech", "/v1/audio/speech"),
        ("/gemini/v1beta/models/gw-eu-model:generateContent", "/v1beta/models/gw-eu-model:generateContent"),
        ("/bedrock/model/gw-eu-model/converse", "/model/gw-eu-model/converse"),
    ],
)
def test_a_request_for_a_tier_goes_by_its_plain_path(site, sent, arrives):
    site.client.post(sent, json=chat(PERSONAL, "gw-eu-model"))
    assert site.arrival("gateway").path == arrives


def test_json_goes_as_json_whatever_it_was_called(site):
    body = json.dumps(chat(f"a&model=gw-us-model&input={IBAN}&b", "gw-eu-model"))
    site.client.post(CHAT, content=body, headers={"content-type": "application/x-www-form-urlencoded"})
    received = site.arrival("gateway")
    assert [value for name, value in received.headers if name == "content-type"] == ["application/json"]
    assert received.body.decode() == body


def test_the_path_chooses_no_region_for_protected_data(site):
    def generate(model, location):
        path = f"/v1/projects/p/locations/{location}/publishers/google/models/{model}:generateContent"
        return site.client.post(path, json={"model": f"models/{model}", "contents": [PERSONAL]})

    refused(site, generate("eu-model", "us-central1"), 403, "location")
    for location in ("europe-west4", "us-central1"):
        generate("vertex-model", location)
        assert site.arrival("eu").path.startswith(f"{VERTEX}/")


def test_a_request_for_no_tier_keeps_its_path(site):
    site.client.post("/anthropic/v1/messages", json=chat(PLAIN, "undeclared"))
    assert site.arrival("gateway").path == "/anthropic/v1/messages"


@pytest.mark.parametrize("path", ["/cohere/v2/chat", "/anthropic/v1/complete", "/v1/batches"])
@pytest.mark.parametrize("model", ["gw-eu-model", "own-eu-model"])
def test_protected_data_takes_no_path_that_may_ignore_the_model(site, model, path):
    refused(site, site.client.post(path, json=chat(PERSONAL, model)), 403, "upstream.operations")
    site.client.post(path, json=chat(PLAIN, model))
    assert site.arrival("gateway").path == path.removeprefix("/anthropic")


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/files"),
        ("POST", "/v1/fine_tuning/jobs"),
        ("DELETE", "/v1/responses/resp_1"),
        ("GET", CHAT),
        ("DELETE", "/v1/messages"),
        ("POST", "/v1/messages/batches"),
        ("POST", "/v1/threads/thread_1/messages"),
        ("POST", "/v1/batches/batch_1/cancel"),
        ("GET", "/v1/batches"),
        ("GET", "/v1/batches/batch_1%2F..%2F..%2Ffiles"),
        ("POST", "/openai/deployments/eu-model/extensions/files"),
        ("POST", "/v1beta/tunedModels/eu-model:transferOwnership"),
    ],
)
def test_a_key_serves_no_operation_that_is_not_listed(site, method, path):
    refused(site, site.client.request(method, path, json={"model": "eu-model"}), 403, "upstream.operations")


def test_an_alias_with_another_method_does_not_get_a_key(site):
    site.client.request("GET", CHAT, json=chat(PLAIN))
    assert site.arrival("gateway").header("authorization") is None


@pytest.mark.parametrize(
    ("method", "path", "body", "arrives"),
    [
        ("POST", "/v1/rerank", {"model": "eu-model"}, "/v1/rerank"),
        ("POST", "/v1/moderations", {"model": "eu-model"}, "/v1/moderations"),
        ("POST", "/v1/files/x/rerank", {"model": "eu-model"}, "/v1/rerank"),
        ("POST", "/v1/files%23/audio/speech", {"model": "eu-model"}, "/v1/audio/speech"),
        ("POST", "/v1/batches", {"model": "eu-model"}, "/v1/batches"),
        ("POST", "/openai/v1/batches", {"input_file_id": "file-1"}, "/v1/batches"),
        ("GET", "/v1/batches/Batch_1", None, "/v1/batches/Batch_1"),
    ],
)
def test_a_key_serves_inference_and_what_is_listed(site, method, path, body, arrives):
    site.client.request(method, path, json=body)
    received = site.arrival("eu")
    assert (received.method, received.path) == (method, arrives)
    assert received.header("authorization") == f"Bearer {KEYS['EU_KEY']}"


def test_a_request_without_a_body_carries_no_protected_data_to_an_unknown_place(site):
    refused(site, site.client.get("/openai/v1/search", params={"q": IBAN}), 403, "personal")
    refused(site, site.client.get("/anthropic/v1/models", headers={"x-user-email": EMAIL}), 403, "personal")
    site.client.get("/v1/models", headers={"x-user-email": EMAIL, "x-routed-data-class": "personal"})
    assert site.arrival("gateway").path == "/v1/models"


def test_nothing_that_is_typed_as_a_name_puts_data_on_disk(site):
    sentence = "请把这笔押金退还给我们的前任租户并写信确认"
    requests = [
        (CHAT, chat(PLAIN, f"请退款到{IBAN}"), {}),
        (CHAT, chat(PLAIN, sentence), {}),
        (CHAT, chat(PLAIN, f"refund_{IBAN}"), {}),
        (f"/{IBAN}{CHAT}", chat(PLAIN), {}),
        (f"/{quote(sentence)}{CHAT}", chat(PLAIN), {}),
        (f"/openai/deployments/{quote(EMAIL)}/chat/completions", chat(PLAIN), {}),
        ("/x/" + ";a/".join(IBAN[at : at + 4] for at in range(0, len(IBAN), 4)), None, {}),
        (f"/v1/users/{quote(EMAIL)}", None, {}),
        (CHAT, chat(PLAIN), {"x-routed-policy": EMAIL}),
        (CHAT, chat(PLAIN), {f"x-routed-{IBAN}": "1"}),
    ]
    for path, body, headers in requests:
        response = site.client.post(path, json=body, headers=headers)
        assert (response.status_code, site.arrivals()) == (400, []), path
        assert not any(each in response.text for each in (IBAN, EMAIL, sentence))
    refused(site, site.client.post(CHAT, json=chat(PLAIN, fallbacks=[EMAIL, sentence])), 403, "withheld")
    refused(site, site.client.post(f"{CHAT}?model={EMAIL}", json=chat(PLAIN)), 403, "withheld")
    assert site.ask(PLAIN, headers={"x-routed-session": EMAIL, "x-routed-step": f"pay {IBAN}"}).status_code == 200
    assert site.ask(PLAIN, "通义千问-max-20241022").status_code == 200
    site.api.get("/api/org/-/routing")
    files = [each for each in (*site.state.rglob("*"), site.serve.log) if each.is_file()]
    stored = b"".join(each.read_bytes() for each in files).lower()
    assert "通义千问".encode() in stored
    assert not any(each.lower().encode() in stored for each in (IBAN, EMAIL, sentence))


def test_all_of_these_replay(site):
    site.client.request("GET", "/v1/files", json={"model": "eu-model"})
    site.api.get("/api/org/-/routing")
    result = routedctl("replay", "--state-dir", site.state)
    assert result.exit_code == 0, result.output
