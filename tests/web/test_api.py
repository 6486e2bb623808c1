import asyncio
import gzip
import json

import httpx
import pytest

from routed_extproc.serving.identity import Identity
from routed_extproc.serving.router import Router
from routed_extproc.web import decide, health
from routed_extproc.web.app import create_app
from routed_extproc.web.auth import Access
from routed_extproc.web.tokens import Principal, TokenError, Tokens
from tests.support.resources import snapshot_of
from tests.support.service import INJECTION, PERSONAL, PLAIN, as_yaml, chat, eu_only_policy, rules, tier

LIMIT = 2000
SNAPSHOT = snapshot_of(as_yaml([tier("eu", eu=True), tier("us", eu=False), *rules(), eu_only_policy(tenants=["hr"])]))
OPEN = Access(Tokens({}), loopback_listener=True)
GUARDED = Access(Tokens({"root": Principal(), "hr-token": Principal("hr")}), loopback_listener=True)


def call(method, path, access=OPEN, snapshot=SNAPSHOT, deciding=None, **request):
    async def send():
        router = Router(Identity("header"), LIMIT)
        if snapshot:
            await router.install(snapshot)
        app = create_app(
            access,
            public=[health.routes(lambda: None if router.ready else "no usable snapshot")],
            guarded=[decide.routes(deciding or router.decide, LIMIT, router.probe)],
        )
        transport = httpx.ASGITransport(app, raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1:8080") as client:
            return await client.request(method, path, **request)

    return asyncio.run(send())


def ask(prompt=PLAIN, **more):
    return call("POST", "/v1/decide", json=chat(prompt), **more)


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.mark.parametrize(
    ("prompt", "outcome", "tier"), [(PLAIN, "ROUTE", "us"), (PERSONAL, "ROUTE", "eu"), (INJECTION, "BLOCK", None)]
)
def test_every_outcome_is_a_200(prompt, outcome, tier):
    response = ask(prompt)
    assert (response.status_code, response.json()["outcome"]) == (200, outcome)
    assert response.json().get("selectedTier") == tier


def test_the_path_header_names_the_api_and_is_no_hint():
    decision = ask(headers={"X-Routed-Path": "/anthropic/v1/messages"}).json()
    assert decision["request"]["api"] == "messages"
    assert "notes" not in decision
    assert refusal(ask(headers={"X-Routed-Path": "messages"})) == (400, "routed_invalid_request")


def test_a_compressed_body():
    body = gzip.compress(json.dumps(chat(PERSONAL)).encode())
    assert call("POST", "/v1/decide", content=body, headers={"content-encoding": "gzip"}).json()["selectedTier"] == "eu"


@pytest.mark.parametrize("body", [b"", b"{", b"\xff"])
def test_an_unreadable_body(body):
    assert refusal(call("POST", "/v1/decide", content=body)) == (400, "routed_invalid_request")


def test_reading_stops_at_the_limit():
    sent = []

    async def long():
        for _ in range(100):
            sent.append(1)
            yield b" " * LIMIT

    assert refusal(call("POST", "/v1/decide", content=long())) == (413, "routed_body_too_large")
    assert len(sent) == 2
    assert refusal(ask("a" * LIMIT)) == (413, "routed_body_too_large")


def test_without_a_snapshot_it_is_alive_but_not_ready():
    assert [call("GET", path, snapshot=None).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert refusal(ask(snapshot=None)) == (503, "routed_unavailable")


def test_a_fault_of_ours_quotes_nothing():
    async def broken(incoming):
        raise ValueError(incoming.body)

    response = ask(deciding=broken)
    assert refusal(response) == (500, "routed_internal_server_error")
    assert PLAIN not in response.text


def test_an_sdk_that_was_given_this_address_is_told_of_the_right_one():
    response = call("POST", "/v1/chat/completions")
    assert refusal(response) == (404, "routed_not_found")
    assert "--listen" in response.text
    assert "--listen" not in call("GET", "/docs").text


def test_the_schema_is_served_and_pages_with_outside_assets_are_not():
    assert {"/v1/decide", "/healthz", "/readyz"} <= set(call("GET", "/openapi.json").json()["paths"])
    assert [refusal(call("GET", path)) for path in ("/docs", "/redoc")] == [(404, "routed_not_found")] * 2


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8080"}, 200),
        ({"host": "[::1]:8080"}, 200),
        ({"origin": "http://127.0.0.1:8080", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "rebound.example:8080"}, 403),
        ({"host": "127.0.0.1.rebound.example"}, 403),
        ({"origin": "http://127.0.0.1:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ],
)
def test_without_tokens_only_local_callers_are_answered(headers, status):
    assert ask(headers=headers).status_code == status


@pytest.mark.parametrize("access", [GUARDED, Access(Tokens({}), loopback_listener=False)])
@pytest.mark.parametrize("header", [None, "Bearer wrong", "Bearer", "Basic root", b"Bearer \xff"])
def test_only_health_is_open(access, header):
    headers = {"authorization": header} if header else {}
    for response in (ask(access=access, headers=headers), call("GET", "/openapi.json", access, headers=headers)):
        assert refusal(response) == (401, "routed_unauthenticated")
        assert response.headers["www-authenticate"] == "Bearer"
    assert [call("GET", path, access, headers=headers).status_code for path in ("/healthz", "/readyz")] == [200, 200]


@pytest.mark.parametrize(
    ("token", "named", "expected"),
    [
        ("root", [], "us"),
        ("root", ["hr"], "eu"),
        ("hr-token", [], "eu"),
        ("hr-token", [""], "eu"),
        ("hr-token", ["hr"], "eu"),
        ("hr-token", ["sales"], 403),
        ("hr-token", ["hr", "sales"], 400),
    ],
)
def test_a_tenants_token_decides_only_as_that_tenant(token, named, expected):
    headers = [("authorization", f"bearer {token}"), *(("x-routed-tenant", name) for name in named)]
    response = ask(access=GUARDED, headers=headers)
    assert response.json().get("selectedTier", response.status_code) == expected


def test_a_token_file_as_people_save_it(tmp_path):
    (file := tmp_path / "tokens").write_bytes(b"\xef\xbb\xbfhr one\r\n\r\n  # rotating\r\nhr\ttwo \r\nsales three")
    tokens = Tokens.load("root\n", file)
    assert [tokens.principal(each).tenant for each in ("one", "two", "three", "root")] == ["hr", "hr", "sales", None]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("s3cret", ":1: expected"), ("hr s3cret\nsales s3cret", ":2: this token"), ("# s3cret", "holds no token")],
)
def test_a_bad_token_file_is_refused_without_quoting_it(tmp_path, text, complaint):
    (file := tmp_path / "tokens").write_text(text)
    with pytest.raises(TokenError, match=complaint) as caught:
        Tokens.load(None, file)
    assert "s3cret" not in str(caught.value).replace(str(file), "")


def test_an_empty_token_does_not_turn_authentication_off():
    with pytest.raises(TokenError, match="ROUTED_API_TOKEN"):
        Tokens.load("", None)
