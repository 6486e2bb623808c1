"""Nothing is forwarded without a record, whatever fails: real Envoy, real processes, real databases."""

import json
import os
import resource
import signal
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx
import pytest

from routed_extproc.records.segments import list_segments
from tests.support.cli import routedctl
from tests.support.records import Store
from tests.support.service import (
    CHAT,
    INJECTION,
    KEYS,
    PERSONAL,
    PLAIN,
    chat,
    eu_only_policy,
    eventually,
    is_running,
    run,
)

DECISIONS = "/api/org/-/routing/decisions"
MOST_REQUESTS = 5000


@contextmanager
def load(service):
    """Each request names itself, in its prompt and as its step. Yields a function that waits for more answers."""
    numbers, statuses, done = count(), [], threading.Event()

    def send():
        with httpx.Client(base_url=service.url, timeout=10, trust_env=False) as client:
            while not done.is_set() and (number := next(numbers)) < MOST_REQUESTS:
                body, status = chat(f"{(PLAIN, PERSONAL)[number % 2]} #{number}"), None
                with suppress(httpx.HTTPError):
                    status = client.post(CHAT, json=body, headers={"x-routed-step": str(number)}).status_code
                statuses.append(status)
                done.wait(0.005 if status == 200 else 0.2)

    def let_pass(more=30):
        start = len(statuses)
        eventually(lambda: statuses[start:].count(200) >= more)
        return statuses[start:]

    threads = [threading.Thread(target=send) for _ in range(4)]
    for thread in threads:
        thread.start()
    try:
        yield let_pass
    finally:
        done.set()
        for thread in threads:
            thread.join()


def listed(service):
    records, page = [], {"next": ""}
    while page.get("next") is not None:
        page = service.api.get(DECISIONS, params={"limit": 200, "before": page["next"]}).raise_for_status().json()
        records += page["decisions"]
    return records


def command(service, *arguments):
    result = routedctl(*arguments, "--state-dir", service.state, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def assert_all_recorded(service, url=None):
    """Every request that a provider received has exactly one record, which names that provider."""
    received = Counter(
        (json.loads(each.body)["messages"][0]["content"].split("#")[1], at) for at, each in service.arrivals()
    )
    assert service.serve.stop() == 0
    assert list_segments(service.state / "spool") == []
    with Store(service.state, url) as store:
        rows = [json.loads(body) for (body,) in store.sql("SELECT body FROM decisions")]
    recorded = Counter((row["step"], row["decision"]["selectedTier"]) for row in rows)
    assert received
    assert not received - recorded
    assert set(recorded.values()) == {1}
    where = ["--database-url", url] if url else []
    assert command(service, "audit", "verify", *where)["records"] == len(rows)
    assert command(service, "replay", *where)["replayed"] == len(rows)
    return rows


def kill_everything(service):
    pids = [service.serve.process.pid, *service.worker_pids(), service.envoy_pid()]
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    eventually(lambda: not any(map(is_running, pids)))


def test_kill_9_and_a_reload_under_load_lose_no_record(service):
    service.start("--workers", 2, "--extproc-addr", f"unix:{service.folder}/x")
    with load(service) as let_pass:
        for index in (0, 1):
            let_pass()
            with service.logging("worker started"):
                os.kill(service.worker_pids()[index], signal.SIGKILL)
        with service.logging("snapshot installed"):
            service.write([*service.resources(), eu_only_policy()])
        let_pass()
        kill_everything(service)
        torn = list_segments(service.state / "spool")[-1].path
        with torn.open("ab") as file:
            file.write(b'R 999999 00 00 {"version":1,"ti')
        service.start()
        let_pass()
    rows = assert_all_recorded(service)
    assert len({row["decision"]["snapshotHash"] for row in rows}) == 2


def test_postgresql_may_be_down_at_any_time(service, postgres):
    url = postgres.new_database()
    service.start("--database-url", url)
    with load(service) as let_pass:
        let_pass()
        assert listed(service)
        try:
            with service.logging("records wait in the spool"):
                postgres.stop()
            assert set(let_pass()) == {200}
            assert service.api.get(DECISIONS).status_code == 503
            kill_everything(service)
            service.start("--database-url", url)
            let_pass()
            assert "routed_records_loading 0" in service.api.get("/metrics").text
        finally:
            postgres.start()
        eventually(lambda: service.serve.events("records are loaded again"))
        let_pass()
    assert_all_recorded(service, url)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_write_that_fails_gives_503_and_forwards_nothing(service):
    def ask(number):
        return service.ask(f"{PLAIN} #{number}", headers={"x-routed-step": str(number)})

    service.start()
    assert ask(0).status_code == 200
    (worker,), (segment,) = service.worker_pids(), list_segments(service.state / "spool")
    # An outcome that came later would take the torn write, and the next record would fit in a new segment.
    eventually(lambda: b"\nO " in segment.path.read_bytes())
    unlimited = resource.prlimit(worker, resource.RLIMIT_FSIZE)
    # First the disk fills up in the middle of a record, then it is full.
    for number, size in enumerate((segment.path.stat().st_size + 200, 0, 0), 1):
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (size, unlimited[1]))
        answer = ask(number)
        assert (answer.status_code, answer.json()["error"]["code"]) == (503, "routed_unavailable")
    resource.prlimit(worker, resource.RLIMIT_FSIZE, unlimited)
    assert ask(4).status_code == 200
    assert 'routed_requests_rejected_total{reason="unavailable"} 3' in service.api.get("/metrics").text
    assert sorted(row["step"] for row in assert_all_recorded(service)) == ["0", "4"]


def test_lineage_marks_and_retention_through_the_gateway(service):
    with Store(service.state) as earlier:
        earlier.decide(at=datetime.now(UTC) - timedelta(days=8))
    service.start("--retention-days", 7)
    eventually(lambda: not listed(service))
    secret = {"authorization": "Bearer MARKER"}
    parent = service.ask(f"MARKER {PERSONAL}", headers=secret)
    child = service.ask(PLAIN, headers={"x-routed-parent": parent.headers["x-routed-lineage"]})
    assert [at for at, _ in service.arrivals()] == ["eu", "eu"]
    trace = service.api.get(f"{DECISIONS}/{child.headers['x-routed-decision-id']}").json()
    assert trace["parent"]["attestation"] == "verified"

    assert service.ask(f"MARKER {INJECTION}", headers={"x-routed-parent": "MARKER"}).status_code == 403
    service.ask("MARKER", headers={"x-routed-dry-run": "true"})
    service.api.post("/v1/decide", json=chat("MARKER"))
    assert service.client.post(CHAT, content="{MARKER").status_code == 400
    assert [each["kind"] for each in listed(service)] == ["decide", "dryRun", "traffic", "traffic", "traffic"]
    assert command(service, "audit", "verify")["expired"] == 1
    for path in (service.serve.log, *filter(os.path.isfile, service.state.rglob("*"))):
        assert b"MARKER" not in path.read_bytes()


def test_a_replica_with_another_key_does_not_start(service, postgres, tmp_path):
    url = postgres.new_database()
    with Store(tmp_path / "first", url) as first:
        first.loader.prepare()
    result = run("routed", "serve", *service.arguments("--database-url", url), environment=KEYS)
    assert result.returncode == 1
    assert "Give every router the same key" in result.stderr
    assert "Traceback" not in result.stderr
