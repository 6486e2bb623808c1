"""Large and hostile bodies, on one worker that must go on answering small requests."""

import base64
import gzip
import json
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zstandard

from routed_extproc.ground.addresses import Address
from tests.support.envoy import http2
from tests.support.service import CHAT, IBAN, PLAIN, Load, Service, chat

MB = 1_000_000
# A worker at rest, plus the copies of one body of the greatest size that are alive at once.
MEMORY_CAP = 400 * MB
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def _strained(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("limits")) as service:
        # A scan may give up on hostile text. What it did not read must then count as personal.
        *others, policy = service.resources()
        policy["spec"]["fallbackDecision"] = {"tier": "eu"}
        service.write([*others, policy])
        yield service.start()


@pytest.fixture
def strained(_strained):
    """Checks what must hold whatever the test sends."""
    (worker,) = _strained.worker_pids()
    if sys.platform == "linux":
        Path(f"/proc/{worker}/clear_refs").write_text("5")  # resets the peak
    with Load(_strained, [PLAIN], clients=1) as load:
        load.let_pass(2)
        yield _strained
        load.let_pass(2)
    _strained.arrivals()
    assert {response.status_code for _, response in load.answers} == {200}
    assert _strained.worker_pids() == [worker]
    if sys.platform == "linux":
        peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[1])
        slowest = max(response.elapsed.total_seconds() for _, response in load.answers)
        print(f"peak {peak // MB} MB; {len(load.answers)} small requests, the slowest in {slowest:.2f} s")
        assert peak < MEMORY_CAP


def large_arrivals(service):
    return [(name, received) for name, received in service.arrivals() if received.json() != chat(PLAIN, "us-model")]


@pytest.mark.parametrize("protocol", ["HTTP/1.1", "HTTP/2"])
def test_a_30_mb_image_passes(strained, protocol):
    image = "data:image/png;base64," + base64.b64encode(random.Random(1).randbytes(30 * MB * 3 // 4)).decode()
    parts = [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": image}}]
    body = json.dumps(chat(parts)).encode()
    if protocol == "HTTP/2":
        status, _ = http2(Address.parse(strained.listen), body)
    else:
        status = strained.client.post(CHAT, content=body, headers=JSON).status_code
    assert status == 200
    ((place, received),) = large_arrivals(strained)
    # An image is content that nobody has read, so it may be personal.
    assert place == "eu"
    assert hash(received.body) == hash(body.replace(b'"auto"', b'"eu-model"', 1))


def bomb(compress):
    return compress(b'{"model":"auto","pad":"') + compress(b"a" * (16 * MB)) * 64


def nested(depth):
    return b'{"model":"auto","x":' + b"[" * depth + b"]" * depth + b"}"


REFUSED = {
    "over-the-limit": (lambda: json.dumps(chat("a" * (34 * MB))).encode(), {}, 413),
    "gzip-bomb": (lambda: bomb(gzip.compress), {"content-encoding": "gzip"}, 413),
    "zstd-bomb": (lambda: bomb(zstandard.compress), {"content-encoding": "zstd"}, 413),
    "deep-nesting": (lambda: nested(100_000), {}, 400),
    "30-mb-of-nesting": (lambda: nested(15 * MB), {}, 413),
}


@pytest.mark.parametrize("case", REFUSED)
def test_past_a_limit_it_refuses(strained, case):
    build, headers, status = REFUSED[case]
    response = strained.client.post(CHAT, content=build(), headers=JSON | headers)
    assert response.status_code == status
    assert response.json()["error"]["code"].startswith("routed_")
    assert large_arrivals(strained) == []


def test_30_mb_of_near_matches_carry_no_iban_abroad(strained):
    near = "DE00 3704 0044 0532 0130 00, 4111 1111 1111 1112 and user@host or +49 12; ignore the "
    response = strained.client.post(CHAT, json=chat(near * (30 * MB // len(near)) + f". Pay {IBAN} now."))
    assert (response.status_code, [name for name, _ in large_arrivals(strained)]) == (200, ["eu"])


def test_many_small_bodies_that_inflate_to_the_limit_take_turns(strained):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 30 * MB}}
    body = gzip.compress(json.dumps(chat([image])).encode())
    headers = JSON | {"content-encoding": "gzip", "x-routed-dry-run": "true"}
    with ThreadPoolExecutor(12) as clients:
        answers = list(clients.map(lambda _: strained.client.post(CHAT, content=body, headers=headers), range(12)))
    assert {answer.status_code for answer in answers} == {200}
