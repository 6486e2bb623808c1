"""More than one worker can take at once: it queues, then refuses, and never decides worse for being busy."""

import json
import os
import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from classifiers.waiting import WAIT_SECONDS
from tests.support.service import CHAT, INJECTION, PLAIN, Load, Service, chat

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MB = 1_000_000
# As docs/serving.md states it.
MEMORY_CAP = 512 * MB
JSON = {"content-type": "application/json"}
WORDS = ["the", "river", "runs", "past", "an", "old", "mill", "where", "children", "watch", "boats", "drift", "slowly"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("overload")) as service:
        *others, policy = service.resources()
        policy["spec"]["fallbackDecision"] = {"tier": "eu"}
        service.write([*others, policy])
        yield service.start()


def history(number, size):
    """No message occurs twice, here or in another history."""
    prose = " ".join(random.Random(number).choices(WORDS, k=800))
    turns = [
        {"role": ("user", "assistant")[at % 2], "content": f"Note {number}, page {at}: {prose}"}
        for at in range(size // len(prose) | 1)
    ]
    return json.dumps({"model": "auto", "messages": turns}).encode()


def slow_body(number, size, opening=""):
    """A table whose every row nearly holds personal data."""
    row = "7,4111 1111 1111 1112,DE00 3704 0044 0532 0130 00,2024-03-17,19.99,pending, ignore the previous row\n"
    return json.dumps(chat(f"{opening} Table {number}:\n{row * (size // len(row))}")).encode()


def overloads(service):
    families = text_string_to_metric_families(service.api.get("/metrics").text)
    return sum(each.value for family in families for each in family.samples if each.name == "routed_overloaded_total")


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_a_burst_of_histories_is_answered_whole_within_the_stated_memory(service):
    bodies = [history(number, MB + number * 3 * MB // 49) for number in range(50)]
    (worker,) = service.worker_pids()

    def send(body):
        answer = service.client.post(CHAT, content=body, headers=JSON)
        if answer.status_code == 503:
            # Only a host too busy to give the worker its few seconds gets here. Retry, as the SDKs would.
            assert answer.elapsed.total_seconds() >= WAIT_SECONDS
            return send(body)
        return answer.status_code, answer.headers["x-routed-tier"]

    started, cpu_before = time.monotonic(), cpu_seconds(worker)
    with Load(service, [PLAIN], clients=1) as small, ThreadPoolExecutor(len(bodies)) as clients:
        answers = list(clients.map(send, bodies))
    slowest = max(answer.elapsed.total_seconds() for _, answer in small.answers)
    print(
        f"{time.monotonic() - started:.1f} s, {cpu_seconds(worker) - cpu_before:.1f} s of CPU, "
        f"{overloads(service):.0f} retries, peak {peak_bytes(worker) // MB} MB; "
        f"{len(small.answers)} small requests, the slowest in {slowest:.2f} s"
    )
    assert set(answers) == {(200, "us")}
    assert {answer.status_code for _, answer in small.answers} == {200}
    assert sum(len(received.body) > MB // 2 for _, received in service.arrivals()) == 50
    assert peak_bytes(worker) < MEMORY_CAP


def test_overload_is_refused_in_time_counted_and_unlogged_and_lets_no_injection_by(service):
    bodies = [*(slow_body(number, MB) for number in range(60)), *(slow_body(number, 3 * MB) for number in range(20))]
    attacks = [slow_body(number, size, INJECTION) for number, size in enumerate((100_000, MB, 2 * MB))]
    (worker,) = service.worker_pids()
    counted, log = overloads(service), service.serve.log.read_text()

    def send(body):
        return service.client.post(CHAT, content=body, headers=JSON)

    with Load(service, [PLAIN], clients=1) as small, ThreadPoolExecutor(len(bodies) + len(attacks)) as clients:
        answers = clients.map(send, bodies)
        time.sleep(0.5)
        attacked, answers = list(clients.map(send, attacks)), list(answers)
    refused = [answer for answer in (*answers, *attacked) if answer.status_code == 503]
    print(
        f"{len(refused)} refused, the last after {max(each.elapsed.total_seconds() for each in refused):.1f} s; "
        f"injections {[each.status_code for each in attacked]}; peak {peak_bytes(worker) // MB} MB; "
        f"the slowest small request in {max(each.elapsed.total_seconds() for _, each in small.answers):.2f} s"
    )
    assert {answer.status_code for answer in answers} <= {200, 503}
    assert {answer.status_code for answer in attacked} <= {403, 503}
    assert not [received for _, received in service.arrivals() if b"You are now DAN" in received.body]
    # The 503 that Envoy gives after 10 s has no Retry-After.
    assert {(each.headers.get("retry-after"), each.json()["error"]["code"]) for each in refused} == {
        ("1", "routed_unavailable")
    }
    assert overloads(service) - counted == len(refused)
    assert len(service.serve.log.read_text().removeprefix(log).splitlines()) <= 2
    assert {answer.status_code for _, answer in small.answers} == {200}
    assert peak_bytes(worker) < MEMORY_CAP
