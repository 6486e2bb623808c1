"""The response phase in real Envoy, on every gateway. The handler masks whenever it is told that it can."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import msgspec
import openai
import pytest

from decision.facts import Failover
from decision.vocabulary import Api
from routed_extproc.demo.providers import MockProvider
from routed_extproc.dialects.failures import Exposure
from routed_extproc.extproc import server as server_module
from routed_extproc.ground.contract import RESPONSE_PHASE_METADATA
from routed_extproc.ground.traffic import TIER_HEADER, Forward, Respond, Restore, Tracking
from tests.support.controllers import CONTROLLERS, config_for
from tests.support.envoy import Script, envoy, ext_proc_settings, free_address, router, run, tier_resources
from tests.support.service import CHAT, chat, eventually

ADDRESS, PLACEHOLDER = "erika@mailbox.org", "MASKED_EMAIL_bcdfghjklmnq"
SAID = f"Write to {ADDRESS} today."
UNMASKED = Forward(((TIER_HEADER, "us"),), None, (("x-routed-tier", "us"),))


async def mask(request):
    if not (request.restorable and ADDRESS.encode() in request.body):
        return UNMASKED
    body = request.body.replace(ADDRESS.encode(), PLACEHOLDER.encode())
    return msgspec.structs.replace(UNMASKED, body=body, restore=Restore(Api.CHAT, {PLACEHOLDER: ADDRESS}))


@contextmanager
def gateway_for(target, folder, **modes):
    with MockProvider() as provider:
        file, extproc = folder / "tiers.yaml", free_address()
        file.write_text(tier_resources({"us": None}))
        flags = ("--listen", free_address(), "--upstream", provider.url, "--max-body-bytes", 100_000)
        config = config_for(target, file, extproc, *flags)
        if modes:
            ext_proc_settings(config)["processing_mode"] |= modes
        with envoy(config, folder) as client:
            sdk = openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="unused", max_retries=0, http_client=client)
            yield SimpleNamespace(provider=provider, client=client, extproc=extproc, chat=sdk.chat.completions)


@contextmanager
def serving(gateway, **options):
    provider, script = gateway.provider, Script(mask)
    provider.echoes = True
    provider.compresses, provider.fail_with, provider.delay_seconds = "if accepted", None, 0
    with router(script, gateway.extproc, 100_000, **options) as server:
        eventually(lambda: gateway.client.post(CHAT, json={}).status_code == 200)
        provider.take()
        server.script = script
        yield server


@pytest.fixture(scope="module", params=["envoy", *CONTROLLERS])
def each(request, tmp_path_factory):
    with gateway_for(request.param, tmp_path_factory.mktemp("each")) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    with gateway_for("envoy", tmp_path_factory.mktemp("plain")) as gateway:
        yield gateway


def text_of(stream):
    return "".join(chunk.choices[0].delta.content or "" for chunk in stream)


@pytest.mark.parametrize("response_phase", [False, True])
def test_only_masked_answers_are_restored(each, response_phase):
    with serving(each, response_phase=response_phase):
        assert each.chat.create(**chat(SAID)).choices[0].message.content == SAID
        assert text_of(each.chat.create(**chat(SAID), stream=True)) == SAID
        assert [PLACEHOLDER.encode() in got.body for got in each.provider.take()] == [True, True]
        assert text_of(each.chat.create(**chat(PLACEHOLDER), stream=True)) == PLACEHOLDER
        assert each.chat.create(**chat(PLACEHOLDER)).choices[0].message.content == PLACEHOLDER


def test_losing_the_router_breaks_masked_streams_and_no_others(each):
    with serving(each) as server:
        with each.provider.holding_streams():
            masked, unmasked = (each.chat.create(**chat(said), stream=True) for said in (SAID, PLACEHOLDER))
            run(server.stop(grace=0, notice=0))
            with pytest.raises((httpx.TransportError, openai.APIConnectionError)):
                text_of(masked)
        assert text_of(unmasked) == PLACEHOLDER


def test_losing_the_router_before_the_answer_is_an_error(each):
    with serving(each) as server, ThreadPoolExecutor(1) as pool:
        each.provider.delay_seconds = 5
        waiting = pool.submit(each.client.post, CHAT, json=chat(SAID))
        eventually(each.provider.take)
        run(server.stop(grace=0, notice=0))
        assert waiting.result().status_code == 503
        assert "masked values" in waiting.result().json()["error"]["message"]


def test_a_stop_lets_a_masked_stream_finish(plain):
    with serving(plain) as server, ThreadPoolExecutor(1) as pool:
        with plain.provider.holding_streams():
            masked = plain.chat.create(**chat(SAID), stream=True)
            stopped = pool.submit(run, server.stop(grace=30, notice=0))
            eventually(lambda: plain.client.post(CHAT, json={}).status_code == 503)
        assert text_of(masked) == SAID
        stopped.result()


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_cannot_be_restored_fails(plain, stream, caplog):
    with serving(plain):
        plain.provider.compresses = "always"
        assert plain.client.post(CHAT, json=chat(SAID, stream=stream)).status_code == 503
    assert "not restored: the answer is compressed" in caplog.text


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_may_be_larger_than_a_request(plain, stream):
    with serving(plain):
        plain.provider.echoes, plain.provider.text = False, "x" * 2_000_000 + PLACEHOLDER
        answer = plain.chat.create(**chat(SAID), stream=stream)
        assert (text_of(answer) if stream else answer.choices[0].message.content) == "x" * 2_000_000 + ADDRESS


def test_an_unmasked_answer_keeps_its_length(plain):
    with serving(plain):
        answer = plain.client.post(CHAT, json=chat(PLACEHOLDER))
    assert int(answer.headers["content-length"]) == len(answer.content)


def test_a_masked_stream_holds_a_place_until_its_caller_leaves(plain, monkeypatch):
    monkeypatch.setattr(server_module, "MOST_MASKED_ANSWERS", 1)

    def restorable():
        plain.client.post(CHAT, json={})
        return server.script.seen[-1].restorable

    with serving(plain) as server, plain.provider.holding_streams():
        with plain.chat.create(**chat(SAID), stream=True):
            assert not restorable()
        eventually(restorable)


def test_a_masked_stream_holds_no_room_for_its_request(plain, monkeypatch):
    monkeypatch.setattr("routed_extproc.extproc.limits.SMALL_BODIES_BYTES", 200)
    with serving(plain), ExitStack() as held, plain.provider.holding_streams():
        streams = [held.enter_context(plain.chat.create(**chat(SAID), stream=True)) for _ in range(3)]
        assert [each.response.status_code for each in streams] == [200] * 3


def test_the_error_that_is_kept_for_failover_holds_no_value(plain, monkeypatch):
    async def once(request):
        if request.failover:
            return Respond(403, b"{}")
        tracking = Tracking("", exposure=Exposure.OPERATION)
        return msgspec.structs.replace(await mask(request), next_attempt=Failover(("us",), "id"), tracking=tracking)

    with serving(plain) as server:
        server.script.verdict = once
        monkeypatch.setattr(plain.provider, "reply", lambda got: (500, {"error": {"message": got.body.decode()}}))
        answer = plain.client.post(CHAT, json=chat(SAID))
    assert server.script.seen[-1].failover
    assert (answer.status_code, PLACEHOLDER in answer.text, ADDRESS in answer.text) == (500, True, False)


@pytest.mark.parametrize("body_mode", ["NONE", "BUFFERED"])
def test_a_filter_that_does_not_stream_answers_cannot_restore(tmp_path, body_mode):
    claims = dict([RESPONSE_PHASE_METADATA]) | {"x-routed-restorable": "true"}
    with gateway_for("envoy", tmp_path, response_body_mode=body_mode) as gateway, serving(gateway) as server:
        gateway.client.post(CHAT, json=chat(SAID), headers=claims)
        assert not server.script.seen[-1].restorable
        gateway.provider.take()
        server.script.verdict = msgspec.structs.replace(UNMASKED, restore=Restore(Api.CHAT, {PLACEHOLDER: ADDRESS}))
        assert gateway.client.post(CHAT, json=chat(SAID)).status_code == 503
        assert not gateway.provider.received


def test_a_filter_that_skips_an_answers_headers_passes_no_placeholder(tmp_path, caplog):
    skipping = gateway_for("envoy", tmp_path, response_header_mode="SKIP")
    with skipping as gateway, serving(gateway), pytest.raises(openai.APIError):
        gateway.chat.create(**chat(SAID))
    assert "response_header_mode" in caplog.text
