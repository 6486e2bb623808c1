"""Live state under faults, in real routers. The mocks say where the follow-ups went."""

import os
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from routed_extproc.live.health import FAILURES
from tests.support.clock import Clock
from tests.support.live import LiveService
from tests.support.service import PERSONAL, PLAIN, Traffic, eventually, is_running
from tests.support.valkey import PASSWORD, Valkey

TENANT = "fixed-a"
SESSIONS = [f"session-{letter}{other}" for letter in "abcdef" for other in "abcde"]
VALKEY_ENVIRONMENT = {"ROUTED_VALKEY_PASSWORD": PASSWORD}


@pytest.fixture
def service(tmp_path):
    with LiveService(tmp_path) as service:
        yield service


def tell(service):
    assert {service.send(TENANT, PERSONAL, session).status_code for session in SESSIONS} == {200}
    service.arrivals()


def assert_remembered(service):
    """The class is known, not merely assumed."""
    answers = [service.send(TENANT, PLAIN, session) for session in SESSIONS]
    assert {name for name, _ in service.arrivals()} == {"eu"}
    assert {each.headers.get("x-routed-data-class") for each in answers} == {"personal"}


def goes_to_the_us(service):
    answer = service.send(TENANT, PLAIN, "clean")
    service.arrivals()
    return answer.headers.get("x-routed-tier") == "us"


def test_what_is_owed_to_valkey_is_delivered_after_a_restart(tmp_path, service):
    with Valkey(tmp_path) as valkey, LiveService(tmp_path / "b", beside=service) as other:
        for each in (service, other):
            each.start("--valkey-url", valkey.url, environment=VALKEY_ENVIRONMENT)
        valkey.freeze()
        tell(service)
        assert not goes_to_the_us(other)
        service.serve.stop()
        service.start("--valkey-url", valkey.url, environment=VALKEY_ENVIRONMENT)
        valkey.thaw()
        for session in SESSIONS:  # at once, while the debt may still be on its way
            other.send(TENANT, PLAIN, session)
        assert {name for name, _ in other.arrivals()} == {"eu"}
        eventually(lambda: goes_to_the_us(other))
        assert_remembered(other)


def test_a_hung_valkey_delays_no_request_and_no_stop_past_its_deadline(tmp_path, service):
    def timed():
        started = time.monotonic()
        service.send(TENANT, PERSONAL, "s")
        return time.monotonic() - started

    with Valkey(tmp_path) as valkey:
        service.start("--valkey-url", valkey.url, environment=VALKEY_ENVIRONMENT)
        with Traffic(timed, clients=24) as traffic:
            for _ in range(2):
                traffic.let_pass(50)
                valkey.freeze()
                time.sleep(1.5)
                valkey.thaw()
            valkey.freeze()
        started = time.monotonic()
        assert service.serve.stop() == 0
    assert time.monotonic() - started < 10
    assert max(traffic.answers) < 4


def test_no_class_is_lost_when_live_state_is_moved_away_and_a_worker_dies(service):
    service.start("--workers", 2)
    tell(service)
    (service.state / "live").rename(service.folder / "moved")
    with service.logging("worker started"):
        os.kill(service.worker_pids()[0], signal.SIGKILL)
    for _ in range(4):  # until Envoy has taken the new worker in
        assert_remembered(service)
        time.sleep(0.5)
    assert service.serve.events("live state was moved or deleted, and has been put back")


def test_a_stopped_worker_that_holds_the_lock_is_replaced(service):
    service.start("--workers", 2)
    tell(service)
    victim, client = service.worker_pids()[0], service.connect(service.url)
    headers, body = {"x-routed-tenant": "fixed-b"}, {"model": "fixed", "input": PLAIN}

    def stopped_with_the_lock():
        os.kill(victim, signal.SIGSTOP)
        with closing(sqlite3.connect(service.state / "live" / "live.db", timeout=0.05)) as database:
            try:
                database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        os.kill(victim, signal.SIGCONT)
        return False

    with Traffic(lambda: client.post("/v1/responses", json=body, headers=headers), clients=8):
        eventually(stopped_with_the_lock)
        assert service.metric("routed_live_store_up") == 1
        assert service.api.get("/healthz").status_code == 200
    eventually(lambda: not is_running(victim) and victim not in service.worker_pids())
    eventually(lambda: service.send(TENANT, PERSONAL, "later").status_code == 200)
    service.arrivals()
    assert_remembered(service)


@pytest.mark.parametrize(("during", "after"), [({}, {"hours": -1}), ({"days": 400}, {})])
def test_a_step_of_the_clock_keeps_no_tier_down_and_loses_no_class(tmp_path, service, during, after):
    clock = Clock(tmp_path)
    service.start(environment=clock.environment)
    tell(service)
    clock.set(**during)
    assert_remembered(service)
    service.us.fail_with = 500
    for _ in range(FAILURES):
        service.send(TENANT, PLAIN)
    eventually(lambda: service.live(TENANT)["us"]["health"] != "healthy")
    service.us.fail_with = None
    clock.set(**after)
    started = time.monotonic()
    eventually(lambda: goes_to_the_us(service))
    assert time.monotonic() - started < 20
    assert_remembered(service)
