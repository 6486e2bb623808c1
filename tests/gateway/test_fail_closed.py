"""With the router or its filter broken, real Envoy forwards nothing that was not decided."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import grpc
import pytest

from routed_extproc._proto.ext_proc_pb2 import PhaseResponse, ProcessingResponse
from routed_extproc.demo.providers import MockProvider
from routed_extproc.extproc.server import SERVICE
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.addresses import Address
from routed_extproc.ground.contract import RESPONSE_PHASE_METADATA
from routed_extproc.ground.traffic import TIER_HEADER, Forward
from tests.support.envoy import (
    Script,
    envoy,
    ext_proc_settings,
    free_address,
    http2,
    router,
    router_process,
    run,
    tiers,
)
from tests.support.service import CHAT, eventually

LIMIT = 100_000
CHOSEN_BY_CALLER = {TIER_HEADER: "eu"}
TO_EU = Forward(((TIER_HEADER, "eu"),), None, (("x-routed-tier", "eu"),))


@contextmanager
def gateway_with(folder, change=lambda _: None, **settings):
    with MockProvider() as provider:
        options = GatewayOptions(free_address(), free_address(), default_upstream=provider.url, max_body_bytes=LIMIT)
        options = replace(options, **settings)
        config = static_config(tiers({"eu": None}), options)
        change(ext_proc_settings(config))
        with envoy(config, folder) as client:
            yield SimpleNamespace(provider=provider, options=options, client=client, extproc=options.extproc)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with gateway_with(tmp_path_factory.mktemp("closed")) as gateway:
        yield gateway


@pytest.fixture
def gateway(shared):
    shared.provider.take()
    return shared


def wait_for_router(gateway):
    eventually(lambda: gateway.client.post(CHAT, json={}).status_code == 200)
    gateway.provider.take()


def assert_refused(gateway, path=CHAT):
    answer = gateway.client.post(path, json={"secret": 1}, headers=CHOSEN_BY_CALLER)
    assert (answer.status_code, answer.headers["content-type"]) == (503, "application/json")
    assert answer.json()["type"] == "error"
    assert answer.json()["error"]["code"] == "routed_unavailable"
    assert not gateway.provider.received
    return answer.json()["error"]["message"]


def test_router_down(gateway):
    assert "router gave no decision" in assert_refused(gateway)
    assert gateway.client.get("/v1/models", headers=CHOSEN_BY_CALLER).status_code == 503


def test_router_hung(tmp_path):
    script = Script(lambda _: asyncio.Event().wait())
    with gateway_with(tmp_path, decision_timeout_seconds=0.3) as gateway, router(script, gateway.extproc):
        eventually(lambda: "router gave no decision" in assert_refused(gateway) and script.seen)


def test_a_decision_may_take_longer_than_envoys_default_allows(gateway):
    script = Script(TO_EU)
    with router(script, gateway.extproc):
        wait_for_router(gateway)
        script.verdict = lambda _: asyncio.sleep(0.3, TO_EU)
        assert gateway.client.post(CHAT, json={}).status_code == 200


@pytest.mark.parametrize("verdict", [ValueError("my IBAN"), asyncio.CancelledError("my IBAN"), None])
def test_handler_fails(gateway, verdict, caplog, capfd):
    script = Script(TO_EU)
    with router(script, gateway.extproc):
        wait_for_router(gateway)
        script.verdict = verdict
        message = assert_refused(gateway)
    assert "not decided" in caplog.text
    assert "IBAN" not in message + caplog.text + capfd.readouterr().err


@pytest.mark.parametrize("replies", [0, 1, 2])
def test_a_router_that_closes_cleanly_without_a_decision(gateway, replies):
    calls = []

    async def process(_, stream):
        for phase in ("request_headers", "request_body")[:replies]:
            await stream.read()
            await stream.write(ProcessingResponse(**{phase: PhaseResponse()}).SerializeToString())
        calls.append(replies)

    async def start():
        methods = {"Process": grpc.stream_stream_rpc_method_handler(process)}
        server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(SERVICE, methods)])
        server.add_insecure_port(str(gateway.extproc))
        await server.start()
        return server

    server = run(start())
    try:
        eventually(lambda: "has no route" in assert_refused(gateway) and calls)
    finally:
        run(server.stop(0))


def test_a_crash_stops_the_undecided_request_and_not_the_answer_in_flight(gateway):
    with router_process(gateway.extproc, "eu") as process:
        wait_for_router(gateway)
        request = gateway.client.build_request("POST", CHAT, json={"stream": True})
        with gateway.provider.holding_streams():
            answer = gateway.client.send(request, stream=True)
            gateway.provider.take()
            assert_refused(gateway, "/crash")
            assert process.wait() == 1
        assert answer.read().rstrip().endswith(b"[DONE]")
    with router(Script(TO_EU), gateway.extproc):
        wait_for_router(gateway)


def test_killing_a_worker_under_load_lets_nothing_through_undecided(tmp_path_factory):
    first = Address(path=str(tmp_path_factory.mktemp("w") / "s"))
    survivor = Script(Forward(TO_EU.route, b'{"decided":true}'))
    with (
        router(survivor, first.for_worker(1)),
        router_process(first, "eu") as doomed,
        gateway_with(tmp_path_factory.mktemp("kill"), extproc=first, workers=2) as gateway,
        ThreadPoolExecutor(4) as pool,
    ):
        sent = [pool.submit(gateway.client.post, CHAT, json={"decided": False}) for _ in range(300)]
        # Both have served, so each worker has its own endpoint.
        eventually(lambda: 10 < len(survivor.seen) < len(gateway.provider.received) - 10)
        doomed.kill()
        statuses = [each.result().status_code for each in sent]
        assert set(statuses) <= {200, 503}
        assert statuses.count(503) <= 4, "only requests that the dead worker held may fail"
        assert [got.json() for got in gateway.provider.received] == [{"decided": True}] * statuses.count(200)


def test_a_worker_that_stops_gracefully_drops_no_request(tmp_path_factory):
    first = Address(path=str(tmp_path_factory.mktemp("w") / "s"))
    leaving, staying = Script(TO_EU), Script(TO_EU)
    with (
        router(leaving, first) as server,
        router(staying, first.for_worker(1)),
        gateway_with(tmp_path_factory.mktemp("drain"), extproc=first, workers=2) as gateway,
    ):

        def served_by(script):
            before = len(script.seen)
            assert {gateway.client.post(CHAT, json={}).status_code for _ in range(25)} == {200}
            return len(script.seen) - before

        eventually(lambda: served_by(leaving))
        run(server.set_ready(False))
        eventually(lambda: not served_by(leaving))
        run(server.stop(notice=0))
        assert served_by(staying) == 25


@pytest.mark.parametrize("mode", ["NONE", "STREAMED", "BUFFERED_PARTIAL"])
def test_a_filter_that_could_leak_is_refused_by_name(tmp_path, mode):
    script, extproc = Script(TO_EU), free_address()
    change = lambda settings: settings["processing_mode"].update(request_body_mode=mode)  # noqa: E731
    with router(script, extproc), gateway_with(tmp_path, change, extproc=extproc) as gateway:
        answer = gateway.client.post(CHAT, json={})
        assert (answer.status_code, answer.json()["error"]["code"]) == (500, "routed_filter_misconfigured")
        assert "request_body_mode" in answer.json()["error"]["message"]
        assert not gateway.provider.received + script.seen


def test_a_filter_that_skips_headers_forwards_nothing(tmp_path):
    def skip_headers(settings):
        settings["processing_mode"]["request_header_mode"] = "SKIP"

    with gateway_with(tmp_path, skip_headers) as gateway, router(Script(TO_EU), gateway.extproc):
        assert_refused(gateway)


def test_a_filter_that_sends_response_headers_gets_the_decision_there(tmp_path):
    def send_response_headers(settings):
        key, value = RESPONSE_PHASE_METADATA
        settings["grpc_service"]["initial_metadata"] = [{"key": key, "value": value}]
        settings["processing_mode"]["response_header_mode"] = "SEND"
        del settings["metadata_options"]

    extproc = free_address()
    with (
        router(Script(TO_EU), extproc) as server,
        gateway_with(tmp_path, send_response_headers, extproc=extproc) as gateway,
        ThreadPoolExecutor(1) as pool,
    ):
        assert gateway.client.post(CHAT, json={}).headers["x-routed-tier"] == "eu"
        assert http2(gateway.options.listen, b"{}", [("x-note", "1")])[0] == 200
        gateway.provider.take()
        gateway.provider.delay_seconds = 1
        waiting = pool.submit(gateway.client.post, CHAT, json={})
        eventually(gateway.provider.take)
        run(server.stop(grace=0.5, notice=0))
        assert waiting.result().status_code == 200


def test_the_body_limit_is_exact_on_both_protocols(gateway):
    with router(Script(TO_EU), gateway.extproc):
        wait_for_router(gateway)
        over = gateway.client.post(CHAT, content=b"x" * (LIMIT + 1))
        for status, body in [(over.status_code, over.content), http2(gateway.options.listen, b"x" * (LIMIT + 1))]:
            error = json.loads(body)["error"]
            assert (status, error["code"], error["param"]) == (413, "routed_body_too_large", None)
            assert str(LIMIT) in error["message"]
        assert not gateway.provider.received
        assert gateway.client.post(CHAT, content=b"x" * LIMIT).status_code == 200
        assert http2(gateway.options.listen, b"x" * LIMIT)[0] == 200


def test_envoys_other_refusals_have_the_same_shape(gateway):
    answer = gateway.client.get("/", headers={"connection": "upgrade", "upgrade": "other"})
    assert (answer.status_code, answer.json()["error"]["code"]) == (403, "routed_invalid_request")
