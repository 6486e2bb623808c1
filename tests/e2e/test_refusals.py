"""Refusals as their clients meet them: through inline Envoy, and through the configurations that are printed."""

import json
import re
from contextlib import contextmanager

import anthropic
import openai
import pytest

from tests.support.browser import chromium
from tests.support.certificates import Issuer
from tests.support.cli import routedctl
from tests.support.controllers import CONTROLLERS, config_for
from tests.support.envoy import envoy, free_address
from tests.support.service import CHAT, IBAN, INJECTION, KEYS, PERSONAL, PLAIN, Service, chat, eventually

WINDOW = 10_000
# It fits in the US, where it may not go.
LONG = "word " * 12_000 + PERSONAL
APP = "https://app.example"
UPGRADE = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13", "sec-websocket-key": "a2V5"}


def turns(prompt):
    return [{"role": "user", "content": prompt}]


@pytest.fixture(scope="module")
def _small(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("small")) as service:
        resources = service.resources()
        resources[0]["spec"]["contextWindow"] = WINDOW
        anything = {"tenants": ["open"], "modelAliases": ["auto"]}
        spec = {"priority": 1, "match": anything, "hardConstraints": {"uninspected": "allow"}}
        service.write([*resources, resources[-1] | {"metadata": {"name": "open"}, "spec": spec}])
        # The mocks stand in for two sites.
        yield service.start("--identity", "header", "--cors-origin", APP, "--cors-origin", service.eu.url)


@pytest.fixture
def small(_small):
    _small.arrivals()
    _small.us.extra_headers = ()
    return _small


@pytest.fixture
def gpt(small):
    with openai.OpenAI(base_url=f"{small.url}/v1", api_key="dummy") as client:
        yield client


@pytest.fixture
def claude(small):
    with anthropic.Anthropic(base_url=small.url, api_key="dummy", timeout=60) as client:
        yield client


def test_a_403_says_what_the_trace_says(small, gpt):
    session = {"x-routed-session": "refused"}
    gpt.chat.completions.create(model="auto", messages=turns(PERSONAL), extra_headers=session)
    with pytest.raises(openai.PermissionDeniedError) as caught:
        gpt.chat.completions.create(model="us-model", messages=turns(PLAIN), extra_headers=session)
    error = caught.value.body
    assert "personal data (from an earlier turn), which us may not receive. Let the router choose" in error["message"]
    path = f"/api/org/-/routing/decisions/{error['decisionId']}"
    eventually(lambda: small.api.get(path).is_success)
    trace = small.api.get(path).json()
    advice = trace["stages"][-1]["block"]["advice"]
    assert error["message"] == f"{trace['headline']} {advice} Decision {error['decisionId']}."


@pytest.mark.parametrize("stream", [False, True])
def test_a_long_prompt_gets_anthropics_error(small, claude, stream):
    with pytest.raises(anthropic.BadRequestError) as caught:
        claude.messages.create(model="auto", max_tokens=50, messages=turns(LONG), stream=stream)
    error = caught.value.body["error"]
    tokens, maximum = re.fullmatch(r"prompt is too long: (\d+) tokens > (\d+) maximum", error["message"]).groups()
    assert int(tokens) > int(maximum) == WINDOW
    assert error["type"] == "invalid_request_error"
    assert (small.arrivals(), IBAN in caught.value.response.text) == ([], False)


def test_a_limit_on_output_that_leaves_no_room_is_named_and_can_be_lowered(small, claude):
    with pytest.raises(anthropic.BadRequestError) as caught:
        claude.messages.create(model="auto", max_tokens=WINDOW, messages=turns(PERSONAL))
    figures = re.search(r"`max_tokens` exceed context limit: (\d+) \+ (\d+) > (\d+)", caught.value.message)
    read, asked, window = map(int, figures.groups())
    assert (asked, window) == (WINDOW, WINDOW)
    claude.messages.create(model="auto", max_tokens=window - read, messages=turns(PERSONAL))
    small.arrival("eu")


OPENAI_CALLS = {
    "chat": ("messages", lambda gpt: gpt.chat.completions.create(model="auto", messages=turns(LONG))),
    "chat-stream": (
        "messages",
        lambda gpt: gpt.chat.completions.create(model="auto", messages=turns(LONG), stream=True),
    ),
    "responses": ("input", lambda gpt: gpt.responses.create(model="auto", input=LONG)),
    "responses-stream": ("input", lambda gpt: gpt.responses.create(model="auto", input=LONG, stream=True)),
    "embeddings": ("input", lambda gpt: gpt.embeddings.create(model="auto", input=["short", LONG])),
}


@pytest.mark.parametrize(("param", "call"), OPENAI_CALLS.values(), ids=OPENAI_CALLS)
def test_a_long_prompt_gets_openais_error(small, gpt, param, call):
    with pytest.raises(openai.BadRequestError, match=f"maximum context length is {WINDOW} tokens") as caught:
        call(gpt)
    assert (caught.value.code, caught.value.param, small.arrivals()) == ("context_length_exceeded", param, [])


def test_a_prompt_that_fits_nowhere_can_be_counted(small, gpt, claude):
    assert claude.messages.count_tokens(model="auto", messages=turns(LONG)).input_tokens
    assert small.arrival("eu").json()["model"] == "eu-model"
    assert gpt.responses.input_tokens.count(model="auto", input=LONG).input_tokens
    assert small.arrival("eu").json()["model"] == "eu-model"


@contextmanager
def printed(target, service, *flags):
    flags = ("--listen", free_address(), "--cors-origin", APP, "--allow-anonymous", *flags)
    with envoy(config_for(target, service.file, service.extproc, *flags), service.folder, KEYS) as client:
        yield client


@pytest.fixture(scope="module", params=["inline", "envoy", *CONTROLLERS])
def gateway(request, _small):
    if request.param == "inline":
        yield _small.client
    else:
        with printed(request.param, _small) as client:
            yield client


@pytest.mark.parametrize("tenant", ["blocked", "open"], ids=["blocked", "nowhere to go"])
@pytest.mark.parametrize("path", ["/v1/responses", "/openai/responses/?api-version=1"])
def test_a_websocket_for_responses_is_told_to_use_http(small, gateway, tenant, path):
    answer = gateway.get(path, headers=UPGRADE | {"x-routed-tenant": tenant})
    assert (answer.status_code, answer.json()["error"]["code"], small.arrivals()) == (426, "routed_use_http", [])


def test_other_websockets_have_nothing_to_fall_back_on(gateway):
    assert gateway.get("/v1/realtime?next=/responses", headers=UPGRADE).status_code == 403


def preflight(client, origin):
    asks = {"access-control-request-method": "POST", "access-control-request-headers": "authorization,x-routed-step"}
    return client.options(CHAT, headers={"origin": origin, **asks})


def test_an_allowed_origin_may_call_and_read_answers_and_refusals(small, gateway):
    answer = preflight(gateway, APP)
    assert (answer.status_code, answer.headers["access-control-allow-origin"], small.arrivals()) == (204, APP, [])
    assert answer.headers["access-control-allow-headers"] == "authorization,x-routed-step"
    for prompt, status in ((PLAIN, 200), (INJECTION, 403)):
        answer = gateway.post(CHAT, json=chat(prompt), headers={"origin": APP})
        assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (status, APP)


@pytest.mark.parametrize("origin", ["https://app.example.evil.example", "http://app.example", "null"])
def test_no_other_origin_may_whatever_the_upstream_says(small, gateway, origin):
    small.us.extra_headers = (("access-control-allow-origin", "*"),)
    refused = preflight(gateway, origin)
    assert (refused.status_code, refused.json()["error"]["code"]) == (403, "routed_origin_not_allowed")
    assert small.arrivals() == []
    for answer in (refused, gateway.post(CHAT, json=chat(PLAIN), headers={"origin": origin})):
        assert "access-control-allow-origin" not in answer.headers


def test_no_origin_is_allowed_by_default(service):
    answer = preflight(service.client, APP)
    assert (answer.status_code, "--cors-origin" in answer.text, service.arrivals()) == (403, True, [])


@pytest.mark.parametrize("target", ["envoy", *CONTROLLERS])
def test_a_preflight_needs_no_token_and_a_call_does(small, target):
    issuer = Issuer()
    (keys := small.folder / "keys.json").write_text(issuer.jwks())
    jwt = ("--identity", "jwt", "--jwt-issuer", issuer.url, "--jwt-audience", issuer.audience, "--jwks", keys)
    with printed(target, small, *jwt) as client:
        assert preflight(client, APP).status_code == 204
        assert preflight(client, "https://other.example").json()["error"]["code"] == "routed_origin_not_allowed"
        answer = client.post(CHAT, json=chat(PLAIN), headers={"origin": APP})
        assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (401, APP)
    assert small.arrivals() == []


CALL = """([url, body]) => fetch(url, {
    method: "POST", headers: {"authorization": "Bearer dummy", "content-type": "application/json"}, body
}).then(answer => answer.headers.get("x-routed-tier"), () => "refused")"""


def test_a_browser_calls_from_an_allowed_page_only(small):
    with chromium() as browser:
        for site, result in ((small.eu, "us"), (small.us, "refused")):
            page = browser.new_page()
            page.goto(f"{site.url}/v1/models")
            assert page.evaluate(CALL, [small.url + CHAT, json.dumps(chat(PLAIN))]) == result
    assert [received.method for _, received in small.arrivals() if received.method != "GET"] == ["POST"]


POSTS_UNASKED = """([url, text]) => {
    const form = new FormData();
    form.set("model", "auto");
    const bodies = [text, new Blob([text]), new Blob([text], {type: "TEXT/Plain; x=application/json"}), form];
    const posts = bodies.flatMap(body => ["cors", "no-cors"].map(mode => fetch(url, {method: "POST", mode, body})));
    return Promise.allSettled(posts).then(results => results.length);
}"""


def test_no_page_gets_round_the_preflight(small):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{small.us.url}/v1/models")
        assert page.evaluate(POSTS_UNASKED, [small.url + CHAT, json.dumps(chat(PLAIN))]) == 8
    assert [received.method for _, received in small.arrivals() if received.method != "GET"] == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"origin": APP}, 403),
        ({"origin": APP, "authorization": "Bearer dummy"}, 200),
        ({"origin": APP, "sec-fetch-site": "same-origin"}, 200),
    ],
)
def test_a_mislabelled_body_is_refused_only_if_any_page_could_have_sent_it(gateway, headers, status):
    answer = gateway.post(CHAT, content=json.dumps(chat(PLAIN)), headers={"content-type": "text/plain"} | headers)
    assert answer.status_code == status


@pytest.mark.parametrize("origin", ["*", "null", "app.example", "https://*.example", "https://a.example/app", 'a://"]'])
def test_what_is_no_origin_is_refused(small, origin):
    result = routedctl("envoy-config", "--resources", small.file, "--cors-origin", origin)
    assert (result.exit_code, "--cors-origin takes one origin" in result.stderr) == (2, True)
