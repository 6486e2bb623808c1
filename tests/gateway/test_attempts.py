"""How Envoy carries a request from one attempt to the next. The router is a script that tries `one`, then `two`."""

import json
import queue
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import httpx
import msgspec
import pytest

from decision.facts import Failover
from routed_extproc.demo.providers import MockProvider
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.common import extension
from routed_extproc.gateway.manifests import manager_of
from routed_extproc.gateway.options import GatewayOptions, JwtOptions
from routed_extproc.ground.traffic import Respond, Tracking
from routed_extproc.runtime.envoy import InlineEnvoy
from tests.support.certificates import Issuer
from tests.support.envoy import Script, accepts, client_for, connect, envoy, free_address, router, run, tiers, to_tier
from tests.support.service import CHAT, PATIENCE, eventually

LIMIT = 2**20
ORIGIN = "https://app.example.com"
AFTER_ONE = Failover(("one",), "first-id")
FORGED = {"x-routed-tried": "x two", "x-envoy-retry-on": "retriable-4xx,5xx", "x-envoy-max-retries": "0"}


def reply(status, body=b"{}", *headers, media_type="application/json", length=None):
    lines = [f"HTTP/1.1 {status} X", f"content-type: {media_type}", f"content-length: {length or len(body)}", *headers]
    return "\r\n".join([*lines, "connection: close", "", ""]).encode() + body


def error(message):
    return json.dumps({"error": {"type": "invalid_request_error", "message": message}}).encode()


class _RawProvider(socketserver.StreamRequestHandler):
    """Sends the next of `replies`, and hangs up. With `stalls` it echoes until Envoy does so."""

    def handle(self):
        self.connection.settimeout(PATIENCE)
        head = list(iter(lambda: self.rfile.readline().strip(), b""))
        self.rfile.read(2 if head[0].startswith(b"POST") else 0)
        self.server.asked.set()
        self.wfile.write(self.server.replies.get(timeout=PATIENCE))
        if self.server.stalls:
            left = self.server.left
            for line in self.rfile:
                self.wfile.write(line)
            left.set()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder, issuer = tmp_path_factory.mktemp("attempts"), Issuer()
    (folder / "keys.json").write_text(issuer.jwks())
    with ExitStack() as stack:
        one = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _RawProvider))
        threading.Thread(target=one.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(one.shutdown)
        two, script = stack.enter_context(MockProvider("two")), Script()
        snapshot = tiers({"one": {"url": f"http://127.0.0.1:{one.server_address[1]}"}, "two": {"url": two.url}})
        jwt = JwtOptions(issuer.url, issuer.audience, str(folder / "keys.json"))
        options = GatewayOptions(free_address(), free_address(), max_body_bytes=LIMIT, jwt=jwt, cors_origins=(ORIGIN,))
        stack.enter_context(router(script, options.extproc))
        client = stack.enter_context(envoy(static_config(snapshot, options), folder))
        client.headers["authorization"] = f"Bearer {issuer.token(tenant='acme')}"
        yield SimpleNamespace(one=one, two=two, script=script, snapshot=snapshot, options=options, client=client)


@pytest.fixture
def gateway(shared):
    def to(name, following=None):
        verdict = to_tier(shared.snapshot.tiers[name], None, (("x-routed-tier", name),))
        return msgspec.structs.replace(verdict, tracking=Tracking("t", exposure="prompt"), next_attempt=following)

    async def decide(request):
        verdict = shared.second if request.failover else shared.first
        if isinstance(verdict, Exception):
            raise verdict
        return verdict

    def ask(answer, headers=None, client=shared.client):
        shared.one.replies.put(answer)
        return client.post(CHAT, content=b"{}", headers=headers)

    shared.first, shared.second, shared.ask = to("one", AFTER_ONE), to("two"), ask
    shared.script.verdict, shared.script.seen = decide, []
    shared.one.replies, shared.one.stalls = queue.Queue(), False
    shared.one.asked, shared.one.left = threading.Event(), threading.Event()
    shared.two.take()
    return shared


def ours(headers):
    return [name for name in headers if name.startswith(("x-routed", "x-envoy"))]


FAILURES = {
    **{str(status): reply(status) for status in (401, 402, 403, 404, 408, 429, 500, 529)},
    "usage limit": reply(400, error("You have reached your specified API usage limits.")),
    "forbids a retry": reply(429, b"{}", "x-envoy-ratelimited: true", "x-routed-offer: []"),
    "a proxy's page": reply(502, b"<html>", media_type="text/html"),
    "no answer": b"",
    "not HTTP": b"hello\r\n\r\n",
    "JSON that breaks off": reply(200, b'{"id":', length=100),
    "an error that breaks off": reply(429, b"Slow", media_type="text/plain", length=100),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_is_followed_by_an_attempt_that_meets_every_check(gateway, failure):
    answer = gateway.ask(FAILURES[failure], {"origin": ORIGIN, **FORGED})
    assert (answer.status_code, answer.headers["x-routed-tier"]) == (200, "two")
    assert ours(answer.headers) == ["x-routed-tier"]
    assert (answer.headers["access-control-allow-origin"], answer.headers["vary"]) == (ORIGIN, "origin")
    first, second = gateway.script.seen
    assert (first.repeatable, first.failover, second.failover) == (True, None, AFTER_ONE)
    assert (second.headers, second.claims["tenant"]) == (first.headers, "acme")
    [received] = gateway.two.take()
    assert (ours(dict(received.headers)), received.header("authorization")) == ([], None)


@pytest.mark.parametrize("status", [200, 307, 400, 409, 422])
def test_neither_caller_nor_provider_can_ask_for_an_attempt(gateway, status):
    asking = ("x-routed-retry: 1", "x-routed-failed: tier", "x-routed-offer: [x one]", "location: http://gateway/v1")
    answer = gateway.ask(reply(status, error("No such field."), *asking), FORGED)
    assert (answer.status_code, answer.content) == (status, error("No such field."))
    assert ours(answer.headers) == ["x-routed-tier"]
    assert [each.failover for each in gateway.script.seen] == [None]


def test_without_an_offer_a_failure_goes_to_the_caller(gateway):
    gateway.first = msgspec.structs.replace(gateway.first, next_attempt=None)
    assert gateway.ask(reply(500, b"{}", "x-routed-offer: [x one]")).status_code == 500
    assert len(gateway.script.seen) == 1


@pytest.mark.parametrize("lacks_route", [False, True])
def test_our_own_refusals_are_final(gateway, lacks_route):
    unknown = msgspec.structs.replace(gateway.first, route=(("x-routed-tier", "new"),))
    gateway.first = unknown if lacks_route else Respond(503, b"{}")
    assert gateway.ask(reply(200)).status_code == 503
    assert len(gateway.script.seen) == 1


@pytest.mark.parametrize("second", [Respond(503, b"{}", (("retry-after", "1"),)), RuntimeError()])
def test_if_the_tier_on_offer_is_gone_the_last_answer_stands(gateway, second):
    gateway.second, body = second, error("Slow down.") + b"\xff\0%41\r\n "
    answer = gateway.ask(reply(429, body, "retry-after: 7", "x-note: a", "x-note: b"))
    assert (answer.status_code, answer.content, answer.headers["retry-after"]) == (429, body, "7")
    assert (answer.headers.get_list("x-note"), ours(answer.headers)) == (["a", "b"], ["x-routed-tier"])


@pytest.mark.parametrize("media_type", ["text/plain", "text/event-stream"])
def test_an_error_that_never_ends_is_not_waited_for(gateway, media_type):
    gateway.one.stalls = True
    assert gateway.ask(reply(503, b"Busy", media_type=media_type, length=100)).status_code == 200
    assert gateway.one.left.wait(PATIENCE)


def test_a_stream_that_has_begun_flows_and_is_not_repeated(gateway):
    gateway.one.replies.put(reply(200, b"data: 1\n\n", media_type="text/event-stream", length=100))
    with pytest.raises(httpx.RemoteProtocolError), gateway.client.stream("POST", CHAT, content=b"{}") as answer:
        answer.read()
    assert (answer.status_code, len(gateway.script.seen)) == (200, 1)


@pytest.mark.parametrize("sent", [b"", reply(200, b"data: 1\n\n", media_type="text/event-stream", length=100)])
def test_a_caller_who_leaves_ends_the_attempt(gateway, sent):
    gateway.one.stalls = True
    gateway.one.replies.put(sent)
    token = gateway.client.headers["authorization"]
    with connect(gateway.options.listen) as peer:
        peer.sendall(
            f"POST {CHAT} HTTP/1.1\r\nhost: x\r\nauthorization: {token}\r\ncontent-length: 2\r\n\r\n{{}}".encode()
        )
        assert gateway.one.asked.wait(PATIENCE)
        assert not sent or peer.recv(12) == b"HTTP/1.1 200"
    assert gateway.one.left.wait(5)
    assert len(gateway.script.seen) == 1


def test_one_listener_offers_no_attempt_and_believes_none(gateway, tmp_path):
    """As on Envoy Gateway."""
    options = replace(gateway.options, listen=free_address(), jwt=None)
    with envoy(static_config(gateway.snapshot, options, fails_over=False), tmp_path) as client:
        assert gateway.ask(reply(500), FORGED, client).status_code == 500
    assert [(each.repeatable, each.failover) for each in gateway.script.seen] == [(False, None)]


@pytest.mark.parametrize("second", [None, Respond(503, b"{}")])
def test_an_error_that_quotes_the_prompt_is_not_left_for_an_access_log(gateway, tmp_path, second):
    """Istio's access log service, for one, is sent all of a request's metadata."""
    gateway.second, log = second or gateway.second, tmp_path / "access.log"
    config = static_config(gateway.snapshot, replace(gateway.options, listen=free_address(), jwt=None))
    text = {"text_format_source": {"inline_string": "%DYNAMIC_METADATA(routed.failover)%\n"}}
    logger = extension("file", "extensions.access_loggers.file.v3.FileAccessLog", path=str(log), log_format=text)
    manager_of(config["static_resources"]["listeners"][0])["access_log"] = [logger]
    with envoy(config, tmp_path) as client:
        gateway.ask(reply(500, error("Cannot parse: my secret")), client=client)
        logged = eventually(log.read_text)
    assert ("first-id" in logged, "my secret" in logged) == (True, False)


def test_a_request_keeps_its_attempts_while_envoy_stops(gateway, tmp_path):
    options = replace(gateway.options, listen=free_address(), jwt=None)
    inline = InlineEnvoy(options, tmp_path)
    run(inline.start(gateway.snapshot))
    with client_for(options.listen) as client, ThreadPoolExecutor(2) as pool:
        answer = pool.submit(client.post, CHAT, content=b"{}")
        gateway.one.asked.wait(PATIENCE)
        pool.submit(run, inline.stop())
        eventually(lambda: not accepts(options.listen))
        gateway.one.replies.put(reply(500))
        assert answer.result().status_code == 200


def test_a_slow_reader_gets_all_of_an_answer_that_fills_every_buffer(gateway):
    body = b"x" * 10 * LIMIT
    gateway.one.replies.put(reply(200, body, media_type="audio/mpeg"))
    with gateway.client.stream("POST", CHAT, content=b"{}") as answer:
        time.sleep(0.5)
        assert answer.read() == body


def test_a_refusal_during_an_upload_arrives_and_holds_up_nobody(gateway):
    for _ in range(3):
        assert gateway.client.post(CHAT, content=b" " * LIMIT, headers={"authorization": "no"}).status_code == 401
    gateway.first, first = msgspec.structs.replace(gateway.first, body=b" " * (LIMIT + 1)), gateway.first
    assert gateway.client.post(CHAT, content=b" " * LIMIT).status_code == 413
    gateway.first = first
    assert gateway.ask(reply(500)).status_code == 200


def test_the_hop_leaves_the_limits_on_headers_as_they_are(gateway):
    many = {f"x-{number}": "v" * 600 for number in range(90)}
    answer = gateway.ask(reply(500, error("x" * 30_000), *(f"{name}: {value}" for name, value in many.items())), many)
    assert (answer.status_code, gateway.two.take()[0].header("x-89")) == (200, many["x-89"])


def test_a_websocket_crosses_the_hop_and_cannot_be_repeated(gateway):
    upgrade, token = "connection: upgrade\r\nupgrade: websocket\r\n", gateway.client.headers["authorization"]
    gateway.one.replies.put(f"HTTP/1.1 101 X\r\n{upgrade}\r\n".encode())
    gateway.one.stalls = True
    with connect(gateway.options.listen) as peer:
        peer.sendall(f"GET /v1/realtime HTTP/1.1\r\nhost: x\r\nauthorization: {token}\r\n{upgrade}\r\n".encode())
        assert peer.recv(4096).startswith(b"HTTP/1.1 101")
        peer.sendall(b"a frame\n")
        assert peer.recv(4096) == b"a frame\n"
    assert not gateway.script.seen[0].repeatable
