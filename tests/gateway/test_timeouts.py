"""How long each kind of gateway waits for an upstream."""

import json
import time
from pathlib import Path

import pytest

from routed_extproc.ground.traffic import Incoming
from routed_extproc.offline.router import OfflineRouter
from routed_extproc.serving import answers
from tests.support.controllers import CONTROLLERS, config_for
from tests.support.envoy import envoy, free_address
from tests.support.resources import snapshot_of
from tests.support.service import CHAT, KEYS, PLAIN, Service, as_yaml, chat, rules, tier

TIMEOUT = 0.4
ENVOYS_TIMEOUTS = ("x-envoy-upstream-rq-per-try-timeout-ms", "x-envoy-upstream-rq-timeout-ms")


def serving(folder, mode):
    with Service(folder) as service:
        eu, us, *rules = service.resources()
        us["spec"]["timeoutSeconds"] = TIMEOUT
        service.write([eu, us, *rules])
        yield service.start("--mode", mode)


@pytest.fixture(scope="module")
def inline(tmp_path_factory):
    yield from serving(tmp_path_factory.mktemp("inline"), "inline")


@pytest.fixture(scope="module")
def extproc(tmp_path_factory):
    yield from serving(tmp_path_factory.mktemp("extproc"), "extproc")


@pytest.fixture(scope="module", params=["inline", "envoy", *CONTROLLERS])
def gateway(request):
    if request.param == "inline":
        service = request.getfixturevalue("inline")
        yield service.client, service
        return
    service, flags = request.getfixturevalue("extproc"), ("--listen", free_address(), "--allow-anonymous")
    with envoy(config_for(request.param, service.file, service.extproc, *flags), service.folder, KEYS) as client:
        yield client, service


def test_a_tier_that_does_not_begin_in_time_has_failed_whatever_the_caller_asks(gateway, monkeypatch):
    client, service = gateway
    monkeypatch.setattr(service.us, "delay_seconds", 20)
    answer = client.post(CHAT, json=chat(PLAIN, "us-model"), headers=dict.fromkeys(ENVOYS_TIMEOUTS, "0"))
    assert (answer.status_code, "timeoutSeconds" in answer.json()["error"]["message"]) == (504, True)
    assert not [name for name, _ in service.arrival("us").headers if name.startswith("x-envoy")]


@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_cannot_shorten_the_wait(gateway, monkeypatch, stream):
    client, service = gateway
    monkeypatch.setattr(service.eu, "delay_seconds", 0.05)
    answer = client.post(CHAT, json=chat(PLAIN, "eu-model", stream=stream), headers=dict.fromkeys(ENVOYS_TIMEOUTS, "1"))
    assert (answer.status_code, service.arrival("eu").json()["stream"]) == (200, stream)


def test_an_answer_that_has_begun_is_not_cut_and_its_connection_is_kept_alive(gateway):
    client, service = gateway
    request = client.build_request("POST", CHAT, json=chat(PLAIN, "us-model", stream=True))
    with service.us.holding_streams():
        answer = client.send(request, stream=True)
        time.sleep(TIMEOUT + 0.1)
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert answer.read().endswith(b"data: [DONE]\n\n")
    assert service.arrival("us").json()["stream"]
    established, keepalive_timer = "01", "02"
    timers = {each[5][:2] for each in sockets if each[2].endswith(f":{service.us.port:04X}") and each[3] == established}
    assert timers == {keepalive_timer}


@pytest.mark.parametrize("path", [CHAT, "/v1/messages", "/v1/responses"])
@pytest.mark.parametrize(
    ("model", "stream", "seconds"),
    [("eu-model", True, 180), ("eu-model", False, None), ("us-model", True, 700), ("unlisted", True, None)],
)
def test_only_a_tiers_stream_has_a_default(path, model, stream, seconds):
    eu, us = tier("eu", eu=True), tier("us", eu=False)
    us["spec"]["timeoutSeconds"] = 700
    body = json.dumps(chat(PLAIN, model, stream=stream)).encode()
    with OfflineRouter(snapshot_of(as_yaml([eu, us, *rules()])), upstream=True) as router:
        assert answers.answer(router.decide(Incoming("POST", path, (), body))).timeout_seconds == seconds
