"""Both gateways' manifests in real Envoy, by way of stand-ins for their controllers."""

import json
import ssl
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from decision.vocabulary import DEFAULT_UPSTREAM
from routed_extproc.demo.answers import INPUT_TOKENS, OUTPUT_TOKENS
from routed_extproc.demo.providers import MockProvider
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.addresses import Address
from routed_extproc.ground.contract import MARK, WANTS_MARK_HEADER
from routed_extproc.ground.traffic import DECISION_HEADERS, TIER_HEADER, UPSTREAM_HEADER, Forward, Tracking
from routed_extproc.live.access_log import AccessLog
from routed_extproc.live.ticket import Ending, Ticket, encode_ticket
from routed_extproc.records.ids import new_id
from routed_extproc.serving.caller_keys import editing
from routed_extproc.serving.caller_keys.file import new_key
from tests.support.certificates import Authority, Issuer
from tests.support.controllers import CONTROLLERS, ROUTERS, manifests_for, spec_of
from tests.support.envoy import Script, connect, envoy, free_address, http2, router, tier_resources, tiers, to_tier
from tests.support.service import CHAT, INJECTION, KEYS, PERSONAL, PLAIN, Service, chat, decision_of, eventually

LIMIT = 12_000_000
KEY = "sk-tier-100%-secret"


@pytest.fixture(scope="module", params=CONTROLLERS)
def target(request):
    return request.param


@contextmanager
def gateway_for(target, resources, router_port, folder, *flags, without=lambda _: False, **controller):
    listen = free_address()
    manifests = manifests_for(target, resources, "--listen", listen, "--max-body-bytes", LIMIT, *flags)
    config = CONTROLLERS[target](
        [each for each in manifests if not without(each)], {ROUTERS: router_port}, **controller
    )
    with envoy(config, folder, KEYS | {"TIER_KEY": KEY}) as client:
        client.listen = listen
        yield client


@pytest.fixture(scope="module")
def issuer():
    return Issuer()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service")) as service:
        yield service.start("--mode", "extproc", "--identity", "jwt", "--max-body-bytes", LIMIT)


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("keyed")) as service:
        service.key, file = new_key(), service.folder / "callers.keys"
        editing.add(file, service.key, "acme", "")
        yield service.start("--mode", "extproc", "--identity", "key", "--caller-keys-file", file, "--workers", 1)


@pytest.fixture(scope="module")
def running(target, service, issuer):
    (service.folder / "keys.json").write_text(issuer.jwks())
    jwt = ("--identity", "jwt", "--jwt-issuer", issuer.url, "--jwt-audience", issuer.audience)
    jwt += ("--jwks", service.folder / "keys.json", "--upstream", service.us.url)
    with gateway_for(target, service.file, Address.parse(service.extproc).port, service.folder, *jwt) as client:
        client.headers["authorization"] = f"Bearer {issuer.token(tenant='acme')}"
        yield client


@pytest.fixture
def client(running, service):
    service.arrivals()
    service.eu.extra_headers = ()
    return running


def test_personal_data_stays_in_the_eu_whatever_route_the_caller_names(client, service):
    assert client.post(CHAT, json=chat(PLAIN)).headers["x-routed-tier"] == "us"
    assert service.arrival("us").header("authorization") == f"Bearer {KEYS['US_KEY']}"
    to_us = dict(to_tier(tiers({"us": {"url": service.us.url}}).tiers["us"]).route)
    answer = client.post(CHAT, json=chat(PERSONAL), headers=to_us)
    got = service.arrival("eu")
    assert (got.json()["model"], got.header("authorization")) == ("eu-model", f"Bearer {KEYS['EU_KEY']}")
    assert not [
        name
        for name, _ in got.headers
        if name.startswith(("x-routed-", "x-envoy-", "x-forwarded-f", "x-forwarded-c", "proxy-"))
    ]
    assert (answer.headers["x-routed-tier"], answer.headers["x-routed-data-class"]) == ("eu", "personal")


def test_codexs_session_header_reaches_the_router_and_the_upstream(client, service):
    session = str(uuid.uuid4())
    answer = client.post(CHAT, json=chat(PLAIN), headers={"session_id": session})
    assert (answer.status_code, service.arrival("us").header("session_id")) == (200, session)
    record = f"/api/org/acme/routing/decisions/{answer.headers['x-routed-decision-id']}"
    eventually(lambda: session in service.api.get(record).text)


@pytest.mark.parametrize("dashes", [0, 1])
def test_underscores_are_no_way_round_the_checks_of_headers(client, service, dashes):
    to_us = dict(to_tier(tiers({"us": {"url": service.us.url}}).tiers["us"]).route)
    names = ("x-envoy-original-path", "x-envoy-internal", "content-encoding", "content-type", "accept-encoding")
    names += ("transfer-encoding", "x-http-method-override", "x-api-key", "openai-project", WANTS_MARK_HEADER)
    sent = to_us | dict([MARK]) | dict.fromkeys(names, "mine")
    sent = {"_".join(name.split("-")).replace("_", "-", dashes): value for name, value in sent.items()}
    sent = {name: value for name, value in sent.items() if "_" in name}
    assert client.post(CHAT, json=chat(PERSONAL), headers=sent).status_code == 200
    assert not sent.keys() & dict(service.arrival("eu").headers)


@pytest.mark.parametrize("name", ["x_routed_data_class", "x-routed_data-class", "x_routed-data-class"])
def test_a_hint_with_underscores_is_refused_and_not_lost(client, service, name):
    answer = client.post(CHAT, json=chat(PLAIN), headers={name: "personal"})
    assert (answer.status_code, "X-Routed-Data-Class" in answer.text, service.arrivals()) == (400, True, [])


@pytest.mark.parametrize(("opening", "tier"), [(PERSONAL, "eu"), (PLAIN, "us")])
def test_a_streamed_responses_conversation_keeps_its_tier(client, service, opening, tier):
    request = {"model": "auto", "stream": True, "input": opening}
    for _ in range(3):
        events = client.post("/v1/responses", json=request).text
        assert service.arrival(tier).json().get("previous_response_id") == request.get("previous_response_id")
        last = json.loads(events.rpartition("data: ")[2])
        request |= {"input": PLAIN, "previous_response_id": last["response"]["id"]}


@pytest.mark.parametrize(("status", "stream", "words"), [(429, True, 1), (401, False, 1), (500, False, 625_000)])
def test_only_istio_fails_over(target, client, service, issuer, monkeypatch, status, stream, words):
    monkeypatch.setattr(service.us, "fail_with", status)
    tenant = f"{target}-{status}"
    token = {"authorization": f"Bearer {issuer.token(tenant=tenant)}"}
    answer = client.post(CHAT, json=chat("a river " * words, stream=stream), headers=token)
    got = [(each.json()["model"], each.header("authorization")) for _, each in service.arrivals()]
    at_us, at_eu = (("us-model", f"Bearer {KEYS['US_KEY']}"), ("eu-model", f"Bearer {KEYS['EU_KEY']}"))
    assert (answer.status_code, got) == ((200, [at_eu, at_us]) if target == "istio" else (status, [at_us]))
    assert set(DECISION_HEADERS) >= {name for name in answer.headers if name.startswith("x-routed-")}
    record = f"/api/org/{tenant}/routing/decisions/{answer.headers['x-routed-decision-id']}"
    eventually(lambda: service.api.get(record).status_code == 200)
    assert ('"failover"' in service.api.get(record).text) == (target == "istio")
    # A success ends the run of failures, so that the next test finds the tier up.
    service.us.fail_with = None
    assert client.post(CHAT, json=chat(PLAIN, "us-model"), headers=token).status_code == 200


def test_a_block_reaches_the_caller_with_its_decision(client, service):
    answer = client.post(CHAT, json=chat(INJECTION))
    assert (answer.status_code, answer.headers["x-routed-outcome"], service.arrivals()) == (403, "BLOCK", [])


def test_the_token_names_the_tenant_and_goes_no_further(client, service):
    answer = client.post(CHAT, json=chat(PLAIN))
    record = f"/api/org/acme/routing/decisions/{answer.headers['x-routed-decision-id']}"
    eventually(lambda: service.api.get(record).status_code == 200)
    service.arrivals()
    assert client.post(CHAT, json=chat(PLAIN, "unlisted")).status_code == 200
    assert service.arrival("us").header("authorization") is None
    refused = client.post(CHAT, json=chat(PLAIN), headers={"authorization": f"Bearer {Issuer().token()}"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (401, "routed_unauthenticated")
    assert not service.arrivals()


def test_a_large_body_is_read_to_its_end(client, service):
    assert client.post(CHAT, json=chat("a river " * 400_000 + PERSONAL)).status_code == 200
    assert len(service.arrival("eu").body) > 3_000_000


@pytest.fixture(scope="module")
def upstreams(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("upstreams"), Authority()
    authority.issue(folder, with_ca=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    with ExitStack() as stack:
        own, default = stack.enter_context(MockProvider("own", context)), stack.enter_context(MockProvider("default"))
        urls = {"bare": own.url, "deep": f"{own.url}/openai/v1", "misnamed": f"https://provider.test:{own.port}"}
        given = {name: {"url": url, "apiKeyEnv": "TIER_KEY"} for name, url in urls.items()} | {"Behind_Default": None}
        file, snapshot, script, address = folder / "tiers.yaml", tiers(given), Script(), free_address()
        file.write_text(tier_resources(given))
        reports = []

        async def hear(batch):
            reports.extend(batch)

        stack.enter_context(router(script, address, access_log=AccessLog(hear)))
        options = GatewayOptions(free_address(), address, 1, f"{default.url}/v1", upstream_ca=folder / "ca.crt")
        plain = stack.enter_context(envoy(static_config(snapshot, options), folder, {"TIER_KEY": KEY}))
        flags = ("--upstream", options.default_upstream, "--upstream-ca", options.upstream_ca, "--allow-anonymous")
        yield SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def scripted(target, upstreams):
    with gateway_for(target, upstreams.file, upstreams.address.port, upstreams.folder, *upstreams.flags) as client:
        yield client


@pytest.fixture
def gateway(upstreams, scripted):
    upstreams.client = scripted
    return reset(upstreams)


def reset(upstreams):
    def send_to(tier, *more):
        upstreams.script.verdict = to_tier(upstreams.snapshot.tiers[tier], *more)

    upstreams.send_to = send_to
    upstreams.arrivals = lambda: upstreams.own.take() + upstreams.default.take()
    upstreams.arrivals()
    upstreams.own.extra_headers = ()
    send_to("deep")
    return upstreams


@pytest.mark.parametrize("tier", ["bare", "deep", "Behind_Default"])
def test_upstreams_get_the_path_and_the_credentials_that_plain_envoy_gives_them(gateway, tier):
    gateway.send_to(tier)
    names = ("authorization", "x-api-key", "api-key", "cookie", "anthropic-workspace-id", "x-http-method-override")
    credentials = dict.fromkeys(names, "mine")
    for path, more in [
        (f"{CHAT}?a=b%20c", {}),
        ("/anthropic/v1/messages", {}),
        ("/openai/deployments/d/chat/completions", {}),
        ("/openai/deployments/d/messages", {}),
        ("/v1/messages/batches", {"anthropic-version": "2023-06-01"}),
        ("/openai/v1/rerank", {}),
    ]:
        for client in (gateway.plain, gateway.client):
            assert client.post(path, json={}, headers=credentials | more).status_code == 200
        expected, got = ((each.path, *map(each.header, credentials)) for each in gateway.arrivals())
        assert got == expected


def test_tls_is_verified_against_the_upstreams_name(gateway):
    assert gateway.client.post(CHAT, json={}).status_code == 200
    assert [got.header("host").partition(":")[0] for got in gateway.arrivals()] == ["localhost"]
    gateway.send_to("misnamed")
    assert (gateway.client.post(CHAT, json={}).status_code, gateway.arrivals()) == (503, [])


@pytest.mark.parametrize("path", [CHAT, "/v1/rerank"])
@pytest.mark.parametrize(
    "route",
    [
        (),
        ((TIER_HEADER, "new"),),
        ((TIER_HEADER, "deep"),),
        ((TIER_HEADER, "deep"), (UPSTREAM_HEADER, "0" * 16)),
        ((TIER_HEADER, "Behind_Default"), (UPSTREAM_HEADER, "0" * 16)),
        ((TIER_HEADER, DEFAULT_UPSTREAM), (UPSTREAM_HEADER, "0" * 16)),
    ],
)
def test_manifests_older_than_the_resources_send_nothing(gateway, route, path):
    gateway.script.verdict = Forward(route, None)
    answer = gateway.client.post(path, json={}, headers={"anthropic-version": "2023-06-01"})
    assert (answer.status_code, answer.json()["error"]["code"], gateway.arrivals()) == (503, "routed_unavailable", [])


def test_the_callers_routing_headers_are_gone_before_the_router_is_asked(gateway):
    chosen = dict(gateway.script.verdict.route)
    gateway.script.verdict = Forward((), None)
    assert gateway.client.post("/stray", json={}, headers=chosen | {"x-envoy-max-retries": "9"}).status_code == 503
    assert not {name for name, _ in gateway.script.seen[-1].headers} & {*chosen, "x-envoy-max-retries"}


def test_without_a_router_nothing_is_forwarded(target, gateway, tmp_path):
    with gateway_for(target, gateway.file, free_address().port, tmp_path, *gateway.flags) as client:
        answer = client.post(CHAT, json={}, headers=dict(gateway.script.verdict.route))
    assert (answer.status_code, answer.json()["error"]["code"], gateway.arrivals()) == (503, "routed_unavailable", [])


def assert_no_caller_gets_through(gateway, client):
    """The caller has read the manifests, and sends all that any route matches on."""
    routes = [to_tier(tier).route for tier in gateway.snapshot.tiers.values()] + [((TIER_HEADER, DEFAULT_UPSTREAM),)]
    name, value = MARK
    spellings = [[], [MARK], [MARK, MARK], [(name.title(), value)]]
    over_http2 = []
    for route in routes:
        known = [*route, (WANTS_MARK_HEADER, "1")]
        for marks in spellings:
            answer = client.post(CHAT, json={}, headers=known + marks)
            assert (answer.status_code, "envoy-config" in answer.json()["error"]["message"]) == (503, True)
        assert client.post(CHAT, json={}, headers=[*known, (name.replace("-", "_"), value)]).status_code in (400, 503)
        assert client.get("/v1/files", headers=[*known, MARK]).status_code == 503
        over_http2 += [{"headers": [*known, MARK]}, {"headers": known, "trailers": [MARK]}]
        lines = "".join(f"{name}: {value}\r\n" for name, value in [*known, MARK])
        with connect(client.listen) as peer:
            peer.sendall(
                f"GET / HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: websocket\r\n{lines}\r\n".encode()
            )
            assert peer.recv(65536).split()[1] in (b"403", b"503")
    # All at once, since Envoy takes a second to close each of these connections.
    with ThreadPoolExecutor(len(over_http2)) as pool:
        assert 200 not in pool.map(lambda sent: http2(client.listen, b"{}", **sent)[0], over_http2)
    assert gateway.arrivals() == []


def test_istio_still_decides_when_its_own_listener_is_not_patched(upstreams, tmp_path):
    gateway = reset(upstreams)
    gateway.script.verdict = Forward((), None)
    arguments = ("istio", gateway.file, gateway.address.port, tmp_path, *gateway.flags)
    with gateway_for(*arguments, listener_rejected=True) as client:
        assert_no_caller_gets_through(gateway, client)


def test_istios_route_leads_nowhere_without_the_deciding_listener(upstreams, tmp_path):
    gateway, listen = reset(upstreams), free_address()
    manifests = manifests_for("istio", gateway.file, "--listen", listen, *gateway.flags)
    patches = spec_of(manifests, "EnvoyFilter")["configPatches"]
    patches[:] = [each for each in patches if (each["applyTo"], each["patch"]["operation"]) != ("LISTENER", "ADD")]
    with envoy(CONTROLLERS["istio"](manifests, {ROUTERS: gateway.address.port}), tmp_path) as client:
        answer = client.post(CHAT, json={}, headers=dict(gateway.script.verdict.route))
    assert (answer.status_code, answer.json()["error"]["code"], gateway.arrivals()) == (503, "routed_unavailable", [])


def test_no_caller_can_claim_an_earlier_attempt(target, gateway):
    names = ("x-routed-tried", "x_routed_tried", "x-routed-retry", "x-routed-offer", "x-envoy-attempt-count")
    for name in names:
        gateway.script.seen.clear()
        gateway.client.post(CHAT, json={}, headers=[(name, f"{'0' * 26} deep")] * 2)
        assert {(each.failover, each.repeatable) for each in gateway.script.seen} <= {(None, target == "istio")}
    assert gateway.script.seen


@pytest.mark.parametrize("patched", [True, False])
@pytest.mark.parametrize(
    "deleted", [{"ClientTrafficPolicy"}, {"EnvoyExtensionPolicy"}, {"ClientTrafficPolicy", "EnvoyExtensionPolicy"}]
)
def test_envoy_gateways_routes_lead_nowhere_without_its_policies(upstreams, tmp_path, deleted, patched):
    gateway = reset(upstreams)
    arguments = ("envoy-gateway", gateway.file, gateway.address.port, tmp_path, *gateway.flags)
    with gateway_for(*arguments, without=lambda each: each["kind"] in deleted, patched=patched) as client:
        assert client.post(CHAT, json={}).status_code == 503
        assert_no_caller_gets_through(gateway, client)


def test_envoy_gateway_decides_and_reports_without_the_patch(upstreams, tmp_path):
    gateway = reset(upstreams)
    heard = track(gateway)
    arguments = ("envoy-gateway", gateway.file, gateway.address.port, tmp_path, *gateway.flags)
    with gateway_for(*arguments, patched=False) as client:
        assert (client.post(CHAT, json={}).status_code, len(gateway.arrivals())) == (200, 1)
        eventually(lambda: heard(Ending.SUCCEEDED))
        chosen, gateway.script.verdict = dict(gateway.script.verdict.route), RuntimeError()
        assert (client.post(CHAT, json={}, headers=chosen).status_code, gateway.arrivals()) == (503, [])


def test_decision_headers_are_the_routers_and_never_the_upstreams(gateway):
    gateway.own.extra_headers = tuple((name, "forged") for name in DECISION_HEADERS)
    ours = {"x-routed-tier": "deep", "x-routed-decision": "e30="}
    gateway.send_to("deep", None, tuple(ours.items()))
    answer = gateway.client.post(CHAT, json={})
    assert [each for each in answer.headers.multi_items() if each[0].startswith("x-routed-")] == list(ours.items())


def test_the_body_limit_is_the_only_one(gateway):
    sent, rewritten = (b'"%b"' % (letter * (LIMIT - 2)) for letter in (b"a", b"b"))
    gateway.send_to("deep", rewritten)
    assert gateway.client.post(CHAT, content=sent).status_code == http2(gateway.client.listen, sent)[0] == 200
    assert [got.body == rewritten for got in gateway.arrivals()] == [True, True]
    gateway.script.seen.clear()
    status, body = http2(gateway.client.listen, sent + b" ")
    assert (status, json.loads(body)["error"]["code"], gateway.arrivals()) == (413, "routed_body_too_large", [])


def track(gateway, urgent=False):
    """Makes the router ask for the next request's outcome. Returns a function that lists what has come."""
    decision, ticket = new_id(datetime.now(UTC)), encode_ticket(Ticket("acme", "deep", 1, 1)).decode()
    headers = (("x-routed-decision-id", decision),)
    gateway.script.verdict = Forward(gateway.script.verdict.route, None, headers, Tracking(ticket, urgent))
    return lambda ending: [each for each in gateway.reports if (each.decision_id, each.ending) == (decision, ending)]


@pytest.mark.parametrize(("stream", "urgent"), [(False, False), (True, False), (False, True)])
def test_outcomes_reach_the_router_with_their_usage(gateway, stream, urgent):
    heard = track(gateway, urgent)
    gateway.client.post(CHAT, json={"stream": stream}, headers={"accept-encoding": "br"})
    [report] = eventually(lambda: heard(Ending.SUCCEEDED))
    assert (report.status, report.input_tokens, report.output_tokens) == (200, INPUT_TOKENS, OUTPUT_TOKENS)
    assert (report.cached_tokens, report.cache_write_tokens, bool(report.streamed_tokens)) == (0, 0, stream)
    assert [got.header("accept-encoding") for got in gateway.arrivals()] == ["identity"]


def test_events_are_not_held_back_and_a_long_answer_is_reported_as_running(gateway):
    heard = track(gateway)
    with gateway.own.holding_streams(), gateway.client.stream("POST", CHAT, json={"stream": True}) as answer:
        lines = answer.iter_lines()
        assert next(lines).startswith("data: ")
        eventually(lambda: heard(Ending.RUNNING))


def test_a_gateway_printed_for_keys_serves_only_through_a_router_that_checks_them(target, service, keyed, tmp_path):
    @contextmanager
    def before(routers, *flags):
        (folder := tmp_path / uuid.uuid4().hex).mkdir()
        with gateway_for(target, routers.file, Address.parse(routers.extproc).port, folder, *flags) as client:
            yield client

    headers = {"x-api-key": keyed.key}
    service.arrivals()
    with before(service, "--identity", "key") as client:
        answer = client.post(CHAT, json=chat(PLAIN), headers=headers)
        assert (answer.status_code, "--identity key" in answer.text, service.arrivals()) == (500, True, [])
    with before(keyed, "--identity", "key") as client:
        assert (client.post(CHAT, json=chat(PLAIN)).status_code, keyed.arrivals()) == (401, [])
        assert not decision_of(client.post(CHAT, json=chat(PLAIN), headers=headers)).get("notes")
        assert not [each for each in keyed.arrival("us").headers if keyed.key in each[1] or "x-routed-" in each[0]]
