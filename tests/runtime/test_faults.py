"""What a real service says and does while its log, its disk, its database or one of its processes hangs or fails."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from routed_extproc.runtime.running import CLEAN_UP_SECONDS
from tests.support.clock import Clock
from tests.support.disk import small_disk
from tests.support.postgres import Postgres
from tests.support.service import KEYS, PATIENCE, PLAIN, chat, eventually, is_running

PROMPTLY = 3
SALT = {"ROUTED_PROMPT_HASH_SALT": "s" * 32}


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition did not hold within {seconds} s"
        time.sleep(0.05)


def unready(service):
    answer = service.api.get("/readyz", timeout=PROMPTLY)
    assert answer.status_code == (503 if "reason" in answer.json() else 200)
    return answer.json().get("reason", "")


def metric(service, name):
    return float(re.search(rf"^{name} (.+)$", service.api.get("/metrics", timeout=PROMPTLY).text, re.MULTILINE)[1])


@contextmanager
def frozen(*pids):
    def send(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


@contextmanager
def logging_to_a_pipe(service):
    """Each request logs a line. Yields the process and the pipe, which holds one page, read up to `ready`."""
    ours, theirs = os.pipe()
    fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 4096)
    command = [Path(sys.executable).with_name("routed"), "serve", *service.arguments("--log-prompt-hashes")]
    process = subprocess.Popen(command, stderr=theirs, env={**os.environ, **KEYS, **SALT})
    os.close(theirs)
    service.client.timeout = PROMPTLY
    try:
        with os.fdopen(ours, "rb") as log:
            assert any(json.loads(line)["message"] == "ready" for line in log)
            yield process, log
    finally:
        process.terminate()
        process.wait(PATIENCE)


def test_a_log_that_nobody_reads_holds_up_nothing_and_a_closed_one_is_counted(service):
    with logging_to_a_pipe(service) as (process, log):
        assert {service.ask(PLAIN).status_code for _ in range(60)} == {200}
        service.file.write_text("kind: [")  # so that the supervisor logs too
        eventually(lambda: metric(service, "routed_snapshot_rejected"))
        assert unready(service) == ""
        messages = [json.loads(log.readline())["message"] for _ in range(61)]
        assert sorted(messages) == ["prompt hash"] * 60 + ["snapshot rejected"]

        log.close()
        assert {service.ask(PLAIN).status_code for _ in range(5)} == {200}
        within(PROMPTLY, lambda: metric(service, "routed_log_lines_dropped_total") == 5)
    assert process.returncode == 0


def test_readiness_follows_the_spool(service):
    with small_disk(service.state, 128) as disk:
        service.start("--workers", 2)
        disk.fill()
        answer = eventually(lambda: (answer := service.ask(PLAIN)).status_code != 200 and answer)
        within(PROMPTLY, lambda: unready(service) == "records cannot be written: No space left on device")
        assert answer.status_code == 503
        assert "could not be recorded" in service.ask(PLAIN).text
        disk.free()
        within(PROMPTLY, lambda: not unready(service))

        assert service.ask(PLAIN).status_code == 200
        disk.fill()
        eventually(lambda: service.api.post("/v1/decide", json=chat(PLAIN)).status_code == 503)
        assert "No space left" in unready(service)
        disk.free()
        within(PROMPTLY, lambda: not unready(service))

        spool = service.state / "spool"
        eventually(lambda: replace_with_a_file(spool))
        within(PROMPTLY, lambda: "records cannot be written" in unready(service))
        spool.unlink()
        within(PROMPTLY, lambda: not unready(service))
        assert service.ask(PLAIN).status_code == 200


def test_it_starts_on_a_full_disk(service):
    with small_disk(service.state, 128) as disk:
        assert service.start().serve.stop() == 0
        disk.fill()
        service.start()
        assert "No space left" in unready(service)
        disk.free()
        within(PROMPTLY, lambda: not unready(service))
        assert service.ask(PLAIN).status_code == 200


def replace_with_a_file(folder):
    """Fails if the service makes the folder again in between."""
    with suppress(OSError):
        shutil.rmtree(folder, ignore_errors=True)
        folder.write_text("")
    return folder.is_file()


def test_a_stopped_process_is_not_ready_and_a_stepped_clock_kills_none(service, tmp_path):
    clock = Clock(tmp_path)
    service.start("--grace-seconds", 1, environment=clock.environment)
    [worker], envoy = service.worker_pids(), service.envoy_pid()
    clock.set(days=400)
    time.sleep(0.6)  # two ticks of the watchdogs
    assert service.ask(PLAIN).status_code == 200
    clock.set(hours=-1)
    with frozen(envoy):
        with frozen(worker):
            within(6, lambda: unready(service) == "no worker is running")
        within(PROMPTLY, lambda: unready(service) == "Envoy is not running")
    within(PROMPTLY, lambda: not unready(service))
    assert '"level":"error"' not in service.serve.log.read_text()
    assert is_running(worker)


def test_a_frozen_database_with_many_readers_holds_up_neither_metrics_nor_a_reload_nor_a_stop(service):
    with Postgres() as postgres, ThreadPoolExecutor(70) as callers:
        service.start("--database-url", postgres.new_database(), "--grace-seconds", 1)
        feedback = {"decisionId": service.ask(PLAIN).headers["x-routed-decision-id"], "outcome": {"success": True}}
        assert service.api.post("/v1/feedback", json=feedback).status_code == 202
        readers = service.connect(f"http://{service.http}")
        with postgres.frozen():
            for _ in range(10):
                callers.submit(readers.post, "/v1/feedback", json=feedback)
            for _ in range(60):
                callers.submit(readers.get, "/api/org/-/routing/decisions")
            assert service.ask(PLAIN).status_code == 200
            service.file.write_text("kind: [")
            within(2 * PROMPTLY, lambda: metric(service, "routed_snapshot_rejected"))
            within(15, lambda: metric(service, "routed_records_loading") == 0)
            assert (unready(service), service.api.get("/healthz", timeout=PROMPTLY).status_code) == ("", 200)
            service.serve.process.terminate()
            assert service.serve.process.wait(1 + CLEAN_UP_SECONDS + 2) == 0


STUBBORN = """
import asyncio, os, signal, time
from routed_extproc.runtime import running

async def serve():
    try:
        os.kill(os.getpid(), signal.SIGTERM)
        await asyncio.sleep(60)
    finally:
        time.sleep(60)

running.CLEAN_UP_SECONDS = 0.1
running.run_until_signal(serve(), grace=0.1)
"""


def test_a_stop_ends_on_time_though_its_clean_up_blocks():
    assert subprocess.run([sys.executable, "-c", STUBBORN], timeout=10).returncode == 0
