"""The server, driven with envoy-data-plane's messages, which share nothing with proto/."""

import asyncio
import json
import queue
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
from envoy_data_plane.envoy.config.core import v3 as core
from envoy_data_plane.envoy.extensions.filters.http.ext_proc.v3 import ProcessingModeBodySendMode as Mode
from envoy_data_plane.envoy.service.ext_proc import v3 as wire
from envoy_data_plane.google.protobuf import Struct
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from classifiers import waiting
from routed_extproc.extproc.server import UNDECIDED, ExtProcServer
from routed_extproc.ground.addresses import ServeError
from routed_extproc.ground.contract import RESPONSE_PHASE_METADATA
from routed_extproc.ground.refusals import Problem
from routed_extproc.ground.traffic import Forward, Incoming, Respond
from tests.support.certificates import Authority
from tests.support.envoy import PATIENCE, Script, eventually, free_address, router, run

MIB = 1024 * 1024
LIMIT = 16 * MIB
FORWARD = Forward((("x-routed-tier", "eu"),), b'{"model":"m"}', (("x-routed-outcome", "ROUTE"),))


def headers(*pairs, mode=Mode.BUFFERED, end=False, **more):
    pairs = ((":method", "POST"), (":path", "/v1/messages?a=1"), *pairs)
    values = [core.HeaderValue(key=name, raw_value=str(value).encode()) for name, value in pairs]
    return wire.ProcessingRequest(
        request_headers=wire.HttpHeaders(headers=core.HeaderMap(headers=values), end_of_stream=end),
        protocol_config=None if mode is None else wire.ProtocolConfiguration(request_body_mode=mode),
        **more,
    )


def body(content=b"{}", end=True):
    return wire.ProcessingRequest(request_body=wire.HttpBody(body=content, end_of_stream=end))


class Stream:
    """Like Envoy, it keeps its own side open."""

    def __init__(self, channel, metadata=None):
        self._outbox = queue.SimpleQueue()
        method = "/envoy.service.ext_proc.v3.ExternalProcessor/Process"
        process = channel.stream_stream(method, bytes, wire.ProcessingResponse.parse)
        self.call = process(iter(self._outbox.get, None), timeout=PATIENCE, metadata=metadata)

    def send(self, message):
        self._outbox.put(message)

    def ask(self, message):
        self.send(message)
        return next(self.call)

    def close(self):
        self.call.cancel()
        self.send(None)

    def assert_closed_cleanly(self):
        assert (list(self.call), self.call.code()) == ([], grpc.StatusCode.OK)

    def assert_aborted(self):
        with pytest.raises(grpc.RpcError):
            next(self.call)
        assert (self.call.code(), self.call.details()) == (grpc.StatusCode.INTERNAL, UNDECIDED)


@pytest.fixture
def served():
    script, address, refusals = Script(FORWARD), free_address(), []
    with ExitStack() as stack:
        server = stack.enter_context(router(script, address, LIMIT, on_refusal=lambda it: refusals.append(it.problem)))
        channel = stack.enter_context(grpc.insecure_channel(str(address), [("grpc.enable_http_proxy", 0)]))

        def stream(metadata=None):
            opened = Stream(channel, metadata)
            stack.callback(opened.close)
            return opened

        yield SimpleNamespace(**locals())


def set_headers(mutation):
    overwrite = core.HeaderValueOptionHeaderAppendAction.OVERWRITE_IF_EXISTS_OR_ADD
    assert {option.append_action for option in mutation.set_headers} == {overwrite}
    return {option.header.key: option.header.raw_value.decode() for option in mutation.set_headers}


def error_of(reply):
    return reply.immediate_response.status.code, json.loads(reply.immediate_response.body)["error"]


@pytest.mark.parametrize("end_of_stream", [True, False])
def test_a_request_is_rewritten_and_the_stream_closes(served, end_of_stream):
    sent = (("x-routed-tenant", "a"), ("x-routed-tier", "us"), ("content-encoding", "gzip"), ("content-length", "2"))
    stream = served.stream()
    first = stream.ask(headers(*sent))
    assert first.request_headers.response.header_mutation.remove_headers == ["x-routed-tenant", "x-routed-tier"]
    assert not first.request_headers.response.header_mutation.set_headers
    last = stream.ask(body(end=end_of_stream))
    response = last.request_body.response
    assert served.script.seen == [Incoming("POST", "/v1/messages?a=1", sent, b"{}")]
    assert (response.body_mutation.body, response.clear_route_cache) == (FORWARD.body, True)
    assert set_headers(response.header_mutation) == {"x-routed-tier": "eu", "content-length": "13"}
    assert response.header_mutation.remove_headers == ["x-routed-tenant", "content-encoding"]
    assert last.dynamic_metadata.to_dict() == {"routed": {"x-routed-outcome": "ROUTE"}}
    assert first.mode_override is last.mode_override is None
    stream.assert_closed_cleanly()


def test_a_request_without_a_body_is_decided_on_its_headers(served):
    served.script.verdict = Forward(FORWARD.route, None)
    claims = core.Metadata(
        filter_metadata={"envoy.filters.http.jwt_authn": Struct.from_dict({"jwt_payload": {"t": 7}})}
    )
    stream = served.stream()
    response = stream.ask(headers(end=True, metadata_context=claims)).request_headers.response
    assert (set_headers(response.header_mutation), response.clear_route_cache) == ({"x-routed-tier": "eu"}, True)
    assert repr(served.script.seen[0].claims) == "{'t': 7}"
    stream.assert_closed_cleanly()


def test_an_answer_has_a_status_and_a_type(served):
    served.script.verdict = Respond(403, b"{}", (("x-routed-outcome", "BLOCK"),))
    stream = served.stream()
    answer = stream.ask(headers(end=True)).immediate_response
    assert (answer.status.code, answer.body) == (403, b"{}")
    assert set_headers(answer.headers) == {"content-type": "application/json", "x-routed-outcome": "BLOCK"}
    stream.assert_closed_cleanly()


def test_the_response_phase_replaces_the_upstreams_decision_headers(served):
    stream = served.stream([RESPONSE_PHASE_METADATA])
    stream.ask(headers())
    stream.ask(body())
    mutation = stream.ask(wire.ProcessingRequest(response_headers=wire.HttpHeaders())).response_headers.response
    assert set_headers(mutation.header_mutation) == {"x-routed-outcome": "ROUTE"}
    assert "x-routed-decision" in mutation.header_mutation.remove_headers
    stream.assert_closed_cleanly()


@pytest.mark.parametrize(
    ("message", "problem", "words"),
    [
        *[(headers(mode=mode), Problem.FILTER_MISCONFIGURED, "BUFFERED") for mode in Mode if mode != Mode.BUFFERED],
        (headers(mode=None), Problem.FILTER_MISCONFIGURED, "protocol_config"),
        (headers(observability_mode=True), Problem.FILTER_MISCONFIGURED, "observability_mode"),
        (body(), Problem.FILTER_MISCONFIGURED, "request_header_mode"),
        (headers(("content-length", LIMIT + 1)), Problem.BODY_TOO_LARGE, "--max-body-bytes"),
        (headers(("content-length", "-1")), Problem.INVALID_REQUEST, "Content-Length"),
        (headers(("x-routed-tenant", "a" * 1025)), Problem.INVALID_REQUEST, "1024"),
        (headers(("cookie", "a" * 32769)), Problem.INVALID_REQUEST, "32768"),
        (headers(("upgrade", "websocket")), Problem.INVALID_REQUEST, "upgrade"),
    ],
)
def test_refusals_before_the_handler(served, message, problem, words):
    stream = served.stream()
    status, error = error_of(stream.ask(message))
    assert (status, error["code"]) == (problem.status, problem.code)
    assert words in error["message"]
    assert (served.refusals, served.script.seen) == ([problem], [])
    stream.assert_closed_cleanly()


def test_a_body_is_measured_whatever_length_it_declared(served):
    stream = served.stream()
    stream.ask(headers(("content-length", 2)))
    assert error_of(stream.ask(body(bytes(LIMIT + 1))))[0] == 413


def admitted(served, size):
    stream = served.stream()
    assert stream.ask(headers(("content-length", size))).request_headers
    return stream


@pytest.mark.parametrize(("size", "count", "smaller"), [(LIMIT, 2, MIB), (MIB, 32, 2)])
def test_a_body_waits_for_room_before_it_is_sent_and_smaller_ones_pass_it(served, size, count, smaller):
    holders = [admitted(served, size) for _ in range(count)]
    leaving, staying = served.stream(), served.stream()
    for stream in (leaving, staying):
        stream.send(headers(("content-length", size)))
        assert admitted(served, smaller).ask(body()).request_body
    leaving.close()
    holders[0].close()
    assert next(staying.call).request_headers
    assert staying.ask(body(bytes(size))).request_body
    assert served.script.seen[-1].waited_seconds > 0
    assert served.refusals == []


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_that_cannot_wait_is_told_when_to_retry(served, monkeypatch, declared):
    holders, stream = [admitted(served, LIMIT) for _ in range(2)], served.stream()
    if declared:
        monkeypatch.setattr(waiting, "MOST_WAITING", 0)
        reply = stream.ask(headers(("content-length", 2 * MIB)))
    else:
        stream.ask(headers())
        reply = stream.ask(body(bytes(2 * MIB)))
    status, error = error_of(reply)
    assert (status, error["code"], served.refusals) == (503, "routed_unavailable", [Problem.UNAVAILABLE])
    assert set_headers(reply.immediate_response.headers)["retry-after"] == "1"
    monkeypatch.undo()
    for holder in holders:
        holder.close()
    assert [admitted(served, LIMIT) for _ in range(2)]


@pytest.mark.parametrize(
    "second",
    [None, b"\xff\xff", b"", headers(), wire.ProcessingRequest(response_headers=wire.HttpHeaders())],
    ids=["half-close", "garbage", "empty", "headers-twice", "answer-before-body"],
)
def test_every_other_end_is_an_abort(served, second):
    stream = served.stream()
    stream.ask(headers())
    stream.send(second)
    stream.assert_aborted()
    assert not served.script.seen


@pytest.mark.parametrize("error", [KeyError("DE89 3704"), asyncio.CancelledError("DE89"), SystemExit("DE89")])
def test_a_failing_handler_aborts_and_only_the_errors_type_and_place_are_logged(served, error, caplog):
    caplog.set_level("DEBUG")
    served.script.verdict = error
    stream = served.stream()
    stream.send(headers(end=True))
    stream.assert_aborted()
    assert f"{type(error).__name__} at " in caplog.text
    assert "DE89" not in caplog.text


def test_stopping_says_so_first_and_finishes_what_it_began(served):
    health = HealthStub(served.channel)
    watch = health.Watch(HealthCheckRequest(), timeout=PATIENCE)
    assert next(watch).status == HealthCheckResponse.SERVING
    stream = served.stream()
    stream.ask(headers())

    async def begin_stop():
        return asyncio.create_task(served.server.stop(grace=PATIENCE, notice=0.05))

    stopping = run(begin_stop())
    assert next(watch).status == HealthCheckResponse.NOT_SERVING
    watch.cancel()
    assert stream.ask(body()).request_body
    stream.assert_closed_cleanly()
    eventually(stopping.done)


def test_a_request_that_outlasts_the_grace_is_not_closed_cleanly(served):
    served.script.verdict = lambda _: asyncio.Event().wait()
    stream = served.stream()
    stream.send(headers(end=True))
    eventually(lambda: served.script.seen)
    run(served.server.stop(grace=0.05, notice=0))
    with pytest.raises(grpc.RpcError):
        next(stream.call)


def test_health_follows_readiness(served):
    check = HealthStub(served.channel).Check
    request = HealthCheckRequest(service="envoy.service.ext_proc.v3.ExternalProcessor")
    assert check(request).status == HealthCheckResponse.SERVING
    run(served.server.set_ready(False))
    assert check(request).status == HealthCheckResponse.NOT_SERVING
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        check(HealthCheckRequest(service="other"))


def test_a_server_is_not_ready_at_first_nor_again_once_it_stops():
    server = ExtProcServer(Script(), address := free_address())
    run(server.start())
    with grpc.insecure_channel(str(address), [("grpc.enable_http_proxy", 0)]) as channel:
        check = HealthStub(channel).Check
        assert check(HealthCheckRequest()).status == HealthCheckResponse.NOT_SERVING

        async def become_ready_while_stopping():
            stopping = asyncio.create_task(server.stop(notice=PATIENCE))
            await asyncio.sleep(0)
            await server.set_ready(True)
            stopping.cancel()

        run(become_ready_while_stopping())
        assert check(HealthCheckRequest()).status == HealthCheckResponse.NOT_SERVING
    run(server.stop(grace=0, notice=0))


def test_a_port_in_use_is_a_clear_error(served):
    with pytest.raises(ServeError, match="in use"):
        run(ExtProcServer(Script(), served.address).start())


def test_unusable_tls_files_are_a_clear_error(tmp_path):
    mismatched = Authority().issue(tmp_path / "a")
    (mismatched / "tls.key").write_bytes((Authority().issue(tmp_path / "b") / "tls.key").read_bytes())
    empty_authority = Authority().issue(tmp_path / "c")
    (empty_authority / "ca.crt").touch()
    for folder in (tmp_path / "missing", mismatched, empty_authority):
        with pytest.raises(ServeError, match="cannot use the TLS files"):
            run(ExtProcServer(Script(), free_address(), tls_dir=folder).start())
