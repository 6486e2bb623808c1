"""What upstreams receive through real Envoy when the router works."""

import gzip
import json
import ssl
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

from decision.vocabulary import DEFAULT_UPSTREAM
from routed_extproc.demo.providers import MockProvider
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.traffic import DECISION_HEADERS, TIER_HEADER, UPSTREAM_HEADER, Forward, Respond
from tests.support.certificates import Authority
from tests.support.envoy import Script, connect, envoy, free_address, http2, router, tiers, to_tier
from tests.support.service import CHAT, eventually

KEY = "sk-tier-100%-secret"
PASS = Forward(((TIER_HEADER, DEFAULT_UPSTREAM),), None)


def https_provider(authority, folder):
    authority.issue(folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    names = []
    context.sni_callback = lambda _, name, __: names.append(name)
    provider = MockProvider(tls=context)
    provider.server_names = names
    return provider


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("routing"), Authority()
    (folder / "ca.pem").write_bytes(authority.pem)
    with ExitStack() as stack:
        own, default = stack.enter_context(MockProvider("own")), stack.enter_context(MockProvider("default"))
        trusted = stack.enter_context(https_provider(authority, folder / "trusted"))
        stranger = stack.enter_context(https_provider(Authority("stranger"), folder / "stranger"))
        bases = {"bare": "", "v1": "/v1/", "deep": "/openai/v1", "odd": "/v1beta/openai", "prefix": "/anthropic"}
        snapshot = tiers(
            {name: {"url": own.url + base, "apiKeyEnv": "TIER_KEY"} for name, base in bases.items()}
            | {name: {"url": each.url} for name, each in {"keyless": own, "tls": trusted, "stranger": stranger}.items()}
            | {"behind-default": None, "gone": {"url": f"http://{free_address()}"}}
        )
        options = GatewayOptions(free_address(), free_address(), default_upstream=default.url)
        options = replace(options, upstream_ca=folder / "ca.pem")
        script = Script()
        stack.enter_context(router(script, options.extproc))
        client = stack.enter_context(envoy(static_config(snapshot, options), folder, {"TIER_KEY": KEY}))
        yield SimpleNamespace(**locals())


@pytest.fixture
def gateway(shared):
    def send_to(tier, *more):
        shared.script.verdict = to_tier(shared.snapshot.tiers[tier], *more)

    shared.send_to = send_to
    shared.own.extra_headers = ()
    for kept in (shared.own.received, shared.default.received, shared.script.seen):
        kept.clear()
    send_to("v1")
    return shared


def raw(gateway, request):
    with connect(gateway.options.listen) as peer:
        peer.sendall(request)
        return peer.recv(65536)


def test_a_rewritten_body_arrives_with_headers_that_describe_it(gateway):
    gateway.send_to("v1", b'{"model":"a-longer-name"}')
    sent = gzip.compress(b'{"model":"auto"}')
    headers = {"content-encoding": "gzip", "content-digest": "sha-256=:x:", "content-md5": "x"}
    assert gateway.client.post(CHAT, content=sent, headers=headers).status_code == 200
    assert gateway.script.seen[0].body == sent
    [got] = gateway.own.take()
    assert (got.body, got.header("content-length")) == (b'{"model":"a-longer-name"}', "25")
    assert not headers.keys() & dict(got.headers).keys()
    assert got.header("host") == f"127.0.0.1:{gateway.own.port}"
    assert not gateway.default.received


def test_a_compressed_body_that_is_not_rewritten_is_untouched(gateway):
    sent = gzip.compress(json.dumps({"input": "a" * 3_000_000}).encode())
    gateway.client.post(CHAT, content=sent, headers={"content-encoding": "gzip"})
    [got] = gateway.own.take()
    assert (gateway.script.seen[0].body, got.body, got.header("content-encoding")) == (sent, sent, "gzip")


@pytest.mark.parametrize(
    ("tier", "path", "expected"),
    [
        ("v1", CHAT, CHAT),
        ("v1", "/openai/v1/chat/completions?api-version=1", f"{CHAT}?api-version=1"),
        ("v1", "/chat/completions", CHAT),
        ("v1", "/v1/chat/completions/", CHAT),
        ("v1", "/v1/chat/completions;x", CHAT),
        ("v1", "/v1//x/../chat/completions", CHAT),
        ("v1", "/openai/deployments/d/chat/completions", CHAT),
        ("v1", "/v1/completions", "/v1/completions"),
        ("v1", "/v1/responses/compact", "/v1/responses/compact"),
        ("v1", "/v1/messages", "/v1/messages"),
        ("v1", "/openai/v1/audio/speech", "/v1/audio/speech"),
        ("bare", "/anthropic/v1/messages?beta=true", "/v1/messages?beta=true"),
        ("bare", "/v1/messages/count_tokens", "/v1/messages/count_tokens"),
        ("bare", "/openai/deployments/d/embeddings?api-version=1", "/openai/deployments/d/embeddings?api-version=1"),
        ("bare", "/embeddings", "/v1/embeddings"),
        ("bare", "/openai/v1/rerank", "/v1/rerank"),
        ("bare", "/model/a%2Fb/invoke", "/model/a%2Fb/invoke"),
        ("deep", CHAT, "/openai/v1/chat/completions"),
        ("deep", "/openai/v1/responses", "/openai/v1/responses"),
        ("deep", "/v1/rerank", "/openai/v1/rerank"),
        ("odd", CHAT, "/v1beta/openai/chat/completions"),
        ("odd", "/v1beta/openai/rerank", "/v1beta/openai/rerank"),
        ("prefix", "/v1/messages", "/anthropic/v1/messages"),
    ],
)
def test_the_url_works_as_an_sdks_base_url(gateway, tier, path, expected):
    gateway.send_to(tier)
    request = f"POST {path} HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n\r\n{{}}"
    assert raw(gateway, request.encode()).startswith(b"HTTP/1.1 200")
    assert [got.path for got in gateway.own.take()] == [expected]


@pytest.mark.parametrize(
    ("tier", "path", "headers", "expected"),
    [
        ("v1", CHAT, {}, {"authorization": f"Bearer {KEY}"}),
        ("v1", "/V1/Chat/Completions", {}, {"authorization": f"Bearer {KEY}"}),
        ("v1", "/v1/rerank", {}, {"authorization": f"Bearer {KEY}"}),
        ("bare", "/v1/messages", {}, {"x-api-key": KEY}),
        ("bare", "/v1/messages/batches", {"anthropic-version": "2023-06-01"}, {"x-api-key": KEY}),
        ("bare", "/openai/deployments/d/embeddings", {}, {"api-key": KEY, "authorization": f"Bearer {KEY}"}),
        ("keyless", CHAT, {}, {}),
    ],
)
def test_a_tier_gets_its_own_key_and_nothing_of_the_callers(gateway, tier, path, headers, expected):
    gateway.send_to(tier)
    names = ("authorization", "x-api-key", "api-key", "cookie", "openai-organization", "x-forwarded-for")
    gateway.client.post(f"{path}?key=mine&a=b%20c", json={}, headers=dict.fromkeys(names, "mine") | headers)
    [got] = gateway.own.take()
    assert {name: value for name, value in got.headers if name in names} == expected
    assert got.path.endswith("?a=b%20c")
    assert "mine" not in repr(got)


PARTY_HEADERS = """proxy-authorization x-goog-api-key x-amz-security-token ocp-apim-subscription-key forwarded x-real-ip
    openai-project OpenAI_Organization anthropic-workspace-id anthropic-user-profile-id anthropic-organization-id
    chatgpt-account-id x-goog-user-project x-goog-quota-user x-goog-iam-authority-selector x-ms-client-principal-id
    x-ms-authorization-auxiliary x-amz-source-account x-hf-bill-to x-litellm-api-key x-litellm-tags x-pass-anything
    x-portkey-config x-portkey-virtual-key x-team-id x-forwarded-host"""
PARTY_PARAMETERS = """key KEY aPi_kEy api-key access_token oauth_token $userProject %24userProject $userproject
    quotaUser userIp subscription-key X-Amz-Credential project_id a=1;key"""
OVERRIDE_HEADERS = """x-http-method-override x_http_method_override x-http-method x-method-override x-original-url
    x-rewrite-url x-original-uri x-forwarded-uri x-forwarded-method x-amz-target"""
OVERRIDE_PARAMETERS = "_method _METHOD %5Fmethod $httpMethod x-http-method-override $httpHeaders a=1;_method"
PLAIN_HEADERS = """user-agent anthropic-version anthropic-beta openai-beta idempotency-key x-stainless-os traceparent
    x-request-id http-referer x-title x-amzn-bedrock-guardrailidentifier x-goog-api-client x-forge"""
PLAIN_PARAMETERS = "api-version beta alt model pageToken page_token after include%5B%5D"


@pytest.mark.parametrize("body", [b"{}", b""])
@pytest.mark.parametrize("tier", ["v1", "keyless", "behind-default", DEFAULT_UPSTREAM])
def test_a_caller_picks_no_party_at_a_tiers_own_upstream_and_no_method_or_path_at_any(gateway, tier, body):
    own = tier in ("v1", "keyless")
    gateway.script.verdict = to_tier(gateway.snapshot.tiers[tier]) if own else Forward(((TIER_HEADER, tier),), None)
    headers = dict.fromkeys(f"{PARTY_HEADERS} {OVERRIDE_HEADERS} {PLAIN_HEADERS} x-routed-wants-mark".split(), "mine")
    query = "&".join(f"{name}=a%20b" for name in f"{PARTY_PARAMETERS} {OVERRIDE_PARAMETERS} {PLAIN_PARAMETERS}".split())
    assert gateway.client.post(f"{CHAT}?{query}", content=body, headers=headers).status_code == 200
    [got] = gateway.own.take() + gateway.default.take()
    expected = f"{'' if own else PARTY_HEADERS} {PLAIN_HEADERS}".lower().split()
    assert {name for name, value in got.headers if value == "mine"} == set(expected)
    expected = f"{'' if own else PARTY_PARAMETERS} {PLAIN_PARAMETERS}".split()
    assert got.path.partition("?")[2].split("&") == [f"{name}=a%20b" for name in expected]
    assert got.header("proxy-connection") is None


@pytest.mark.parametrize("tier", [DEFAULT_UPSTREAM, "behind-default"])
def test_the_default_upstream_gets_the_callers_key_and_path_and_no_tiers_key(gateway, tier):
    gateway.script.verdict = Forward(((TIER_HEADER, tier),), None)
    gateway.client.post("/anthropic/v1/messages", json={}, headers={"authorization": "Bearer mine"})
    [got] = gateway.default.take()
    assert (got.path, got.header("authorization")) == ("/anthropic/v1/messages", "Bearer mine")
    assert KEY not in repr(got)


@pytest.mark.parametrize(
    ("tier", "sent", "expected"),
    [
        ("behind-default", "/anthropic/v1/messages", "/v1/messages"),
        ("behind-default", "/anthropic/v1/messages?key=mine&a=b%20c?d", "/v1/messages?key=mine&a=b%20c?d"),
        ("prefix", "/openai/deployments/d/x?key=mine&a=b%20c", "/anthropic/v1/messages?a=b%20c"),
        ("bare", "/v1/messages?key=mine", "/v1/messages"),
    ],
)
@pytest.mark.parametrize("body", [b"{}", b""])
def test_a_request_goes_by_the_routers_path_with_the_callers_query(gateway, tier, sent, expected, body):
    gateway.script.verdict = Forward(to_tier(gateway.snapshot.tiers[tier]).route, None, path="/v1/messages")
    assert gateway.client.post(sent, content=body).status_code == 200
    assert [got.path for got in gateway.own.take() + gateway.default.take()] == [expected]


def test_a_caller_can_neither_choose_the_route_nor_steer_envoy(gateway):
    gateway.script.verdict = PASS
    gateway.default.fail_with = 500
    headers = dict(to_tier(gateway.snapshot.tiers["v1"]).route) | {
        "X-Routed-Tenant": "acme",
        "x-routed-anything": "1",
        "x-envoy-retry-on": "5xx",
        "x-envoy-max-retries": "3",
        "x-envoy-upstream-rq-timeout-ms": "1",
        "x-envoy-original-path": "/x",
        "x-envoy-internal": "true",
        "x-forwarded-for": "10.0.0.1",
    }
    try:
        assert gateway.client.post(CHAT, json={}, headers=headers).json()["error"]["message"] == "The mock failed."
    finally:
        gateway.default.fail_with = None
    [got] = gateway.default.take()
    assert not [name for name, _ in got.headers if name.startswith(("x-routed-", "x-envoy-"))]
    assert not gateway.own.received
    assert gateway.script.seen[0].values("x-routed-tenant") == ["acme"]


@pytest.mark.parametrize(
    "route",
    [
        ((TIER_HEADER, "v1"), (UPSTREAM_HEADER, "0" * 16)),
        ((TIER_HEADER, "v1"),),
        ((TIER_HEADER, "behind-default"), (UPSTREAM_HEADER, "0" * 16)),
        ((TIER_HEADER, "new"),),
        (),
    ],
)
def test_a_configuration_older_than_the_resources_sends_nothing(gateway, route):
    gateway.script.verdict = Forward(route, None)
    answer = gateway.client.post(CHAT, json={})
    assert (answer.status_code, answer.headers["content-type"]) == (503, "application/json")
    assert "envoy-config" in answer.json()["error"]["message"]
    assert not gateway.own.received + gateway.default.received


def test_decision_headers_are_the_routers_and_never_the_upstreams(gateway):
    gateway.own.extra_headers = tuple((name, "forged") for name in DECISION_HEADERS)
    ours = {"x-routed-tier": "v1", "x-routed-estimated-cost": "0.00156600", "x-routed-decision": "e30+/" * 1000 + "="}
    gateway.send_to("v1", None, tuple(ours.items()))
    answer = gateway.client.post(CHAT, json={})
    assert {name: value for name, value in answer.headers.items() if name.startswith("x-routed-")} == ours


def test_a_line_break_in_a_decision_header_stops_the_request(gateway):
    gateway.send_to("v1", None, (("x-routed-lineage", "a\r\nset-cookie: b"),))
    answer = gateway.client.post(CHAT, json={})
    assert (answer.status_code, "set-cookie" in answer.headers, gateway.own.received) == (503, False, [])


@pytest.mark.parametrize("status", [200, 400, 401, 403, 413, 503])
def test_the_routers_own_answer_reaches_the_caller_unchanged(gateway, status):
    gateway.script.verdict = Respond(status, b'{"a":"100%"}', (("x-routed-outcome", "BLOCK"),))
    answer = gateway.client.post(CHAT, json={})
    assert (answer.status_code, answer.content) == (status, b'{"a":"100%"}')
    assert (answer.headers["content-type"], answer.headers["x-routed-outcome"]) == ("application/json", "BLOCK")
    assert not gateway.own.received + gateway.default.received


def test_upstream_tls_is_verified_and_names_the_server(gateway):
    gateway.send_to("tls")
    assert gateway.client.post(CHAT, json={}).status_code == 200
    assert (len(gateway.trusted.take()), gateway.trusted.server_names) == (1, ["localhost"])
    gateway.send_to("stranger")
    answer = gateway.client.post(CHAT, json={})
    assert (answer.status_code, answer.json()["error"]["code"]) == (503, "routed_unavailable")
    assert not gateway.stranger.received


def test_a_trusted_certificate_for_another_name_is_refused(gateway, tmp_path):
    options = replace(gateway.options, listen=free_address())
    config = static_config(tiers({"tls": {"url": f"https://provider.test:{gateway.trusted.port}"}}), options)
    [cluster] = [each for each in config["static_resources"]["clusters"] if "provider.test" in each["name"]]
    # As if DNS led to the wrong server.
    cluster["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["endpoint"]["address"]["socket_address"] |= {
        "address": "127.0.0.1"
    }
    gateway.script.verdict = to_tier(
        tiers({"tls": {"url": f"https://provider.test:{gateway.trusted.port}"}}).tiers["tls"]
    )
    with envoy(config, tmp_path) as client:
        assert client.post(CHAT, json={}).status_code == 503
    assert gateway.trusted.server_names.pop() == "provider.test"
    assert not gateway.trusted.received


def test_an_unreachable_upstream_is_told_apart_from_a_router_that_is_down(gateway):
    gateway.send_to("gone", None, (("x-routed-tier", "gone"),))
    answer = gateway.client.post(CHAT, json={})
    assert (answer.status_code, answer.headers["x-routed-tier"]) == (503, "gone")
    assert "upstream did not answer" in answer.json()["error"]["message"]


def test_events_are_not_held_back(gateway):
    with gateway.own.holding_streams(), gateway.client.stream("POST", CHAT, json={"stream": True}) as answer:
        assert next(answer.iter_lines()).startswith("data: ")


@pytest.mark.parametrize(
    ("request_bytes", "body"),
    [
        (b"GET /v1/models HTTP/1.1\r\nhost: x\r\n\r\n", b""),
        (b"GET /v1/models HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n\r\n{}", b"{}"),
        (b"POST /a HTTP/1.1\r\nhost: x\r\ncontent-length: 0\r\n\r\n", b""),
        (b"POST /a HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n", b""),
        (b"POST /a HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n", b"{}"),
        (b"POST /a HTTP/1.1\r\nhost: x\r\nupgrade: websocket\r\ncontent-length: 2\r\n\r\n{}", b"{}"),
        (b"POST /a HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: h2c\r\ncontent-length: 2\r\n\r\n{}", b"{}"),
    ],
)
def test_the_router_reads_what_the_upstream_gets_however_it_is_framed(gateway, request_bytes, body):
    assert raw(gateway, request_bytes).startswith(b"HTTP/1.1 200")
    assert [each.body for each in (*gateway.script.seen, *gateway.own.take())] == [body, body]


def test_header_values_may_repeat_and_need_not_be_utf8(gateway):
    request = b"GET / HTTP/1.1\r\nhost: x\r\nx-routed-data-class: a\r\nX-Routed-Data-Class: \xff\xc3\xa9\r\n\r\n"
    assert raw(gateway, request).startswith(b"HTTP/1.1 200")
    assert gateway.script.seen[0].values("x-routed-data-class") == ["a", "\\xffé"]


def test_a_body_before_trailers_is_decided(gateway):
    gateway.send_to("v1", b'{"new":1}')
    assert http2(gateway.options.listen, b"{}", [("x-note", "unread")])[0] == 200
    [got] = gateway.own.take()
    assert (gateway.script.seen[0].body, got.body) == (b"{}", b'{"new":1}')


def test_trailers_without_a_body_are_dropped(gateway):
    http2(gateway.options.listen, b"", [("x-note", "unread")])
    [received] = gateway.own.received
    assert (received.body, received.header("x-note"), gateway.script.seen[-1].body) == (b"", None, b"")


UPGRADE = b"GET /v1/realtime HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: websocket\r\n"


def test_an_upgrade_is_decided_on_its_headers(gateway):
    gateway.script.verdict = Respond(403, b"{}")
    assert raw(gateway, UPGRADE + b"\r\n").startswith(b"HTTP/1.1 403")
    assert not gateway.own.received
    gateway.send_to("v1")
    raw(gateway, UPGRADE + b"\r\n")
    [got] = eventually(gateway.own.take)
    assert (got.header("upgrade"), got.header("authorization")) == ("websocket", f"Bearer {KEY}")


@pytest.mark.parametrize(("plain", "expected"), [(b"realtime, ", "realtime"), (b"", None)])
def test_an_upgrade_picks_no_party_by_a_subprotocol(gateway, plain, expected):
    offered = plain + b"openai-insecure-api-key.mine, openai-organization.mine,openai-project.mine"
    raw(gateway, UPGRADE + b"sec-websocket-key: a2V5\r\nsec-websocket-protocol: %b\r\n\r\n" % offered)
    [got] = eventually(gateway.own.take)
    assert (got.header("sec-websocket-protocol"), got.header("sec-websocket-key")) == (expected, "a2V5")


def test_an_upgrade_cannot_carry_a_body_past_the_router(gateway):
    assert raw(gateway, UPGRADE + b"content-length: 2\r\n\r\n{}").startswith(b"HTTP/1.1 400")
    assert not gateway.own.received
    # Envoy takes these bytes for frames, and holds them until the upstream has agreed to the upgrade.
    smuggled = b"POST /smuggled HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n\r\n{}"
    for rest in (b"transfer-encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", b"\r\n" + smuggled):
        raw(gateway, UPGRADE + rest)
    assert [(got.path, got.body) for got in gateway.own.take()] == [("/v1/realtime", b"")] * 2


@pytest.mark.parametrize("protocol", ["http1", "http2"])
def test_thirty_megabytes_pass_both_ways_through_the_router(gateway, protocol):
    sent, rewritten = (b'{"image":"%b"}' % (letter * 30_000_000) for letter in (b"a", b"b"))
    gateway.send_to("v1", rewritten)
    if protocol == "http1":
        assert gateway.client.post(CHAT, content=sent).status_code == 200
    else:
        assert http2(gateway.options.listen, sent)[0] == 200
    assert [gateway.script.seen.pop().body == sent, gateway.own.take()[0].body == rewritten] == [True, True]
