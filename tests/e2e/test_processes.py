"""Deaths, stops and restarts."""

import os
import signal

import pytest

from tests.support.service import PERSONAL, PLAIN, Load, decision_of, eu_only_policy, eventually, is_running


@pytest.mark.parametrize("workers", [1, 2])
def test_killing_a_worker_under_load_lets_nothing_through_undecided(own, workers):
    own.start("--workers", workers)
    assert len(own.worker_pids()) == workers
    with Load(own) as load:
        for index in (0, -1):
            load.let_pass()
            with own.logging("worker started"):
                os.kill(own.worker_pids()[index], signal.SIGKILL)
            eventually(lambda: own.ask(PLAIN).status_code == 200)
        load.let_pass()

    failed = [response for _, response in load.answers if response.status_code != 200]
    assert {(each.status_code, each.json()["error"]["code"]) for each in failed} <= {(503, "routed_unavailable")}
    arrived = {(name, each.json()["model"], each.json()["messages"][0]["content"]) for name, each in own.arrivals()}
    assert arrived == {("eu", "eu-model", PERSONAL), ("us", "us-model", PLAIN)}


def test_replacements_serve_the_current_snapshot(own):
    own.start()
    with own.logging("snapshot installed") as installed:
        own.write([*own.resources(), eu_only_policy()])
    with own.logging("worker started"), own.logging("envoy started"):
        os.kill(own.worker_pids()[0], signal.SIGKILL)
        os.kill(own.envoy_pid(), signal.SIGKILL)
    response = eventually(lambda: (response := own.ask(PLAIN)).status_code == 200 and response)
    assert decision_of(response)["snapshotHash"] == installed["snapshotHash"]
    own.arrival("eu")
    assert own.api.get("/readyz").status_code == 200


def test_an_answer_outlives_the_worker_that_decided_it(own):
    own.start()
    with own.us.holding_streams():
        response = own.open_stream(PLAIN)
        own.ask(PERSONAL)  # by its answer, the worker has closed the first exchange
        with own.logging("worker exited"):
            os.kill(own.worker_pids()[0], signal.SIGKILL)
    assert response.read().endswith(b"data: [DONE]\n\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_lets_answers_finish(own, number):
    own.start()
    children = [*own.worker_pids(), own.envoy_pid()]
    with own.us.holding_streams():
        response = own.open_stream(PLAIN)
        with own.logging("stopping"):
            own.serve.process.send_signal(number)
        assert (own.api.get("/readyz").status_code, own.api.get("/healthz").status_code) == (503, 200)
    assert response.read().endswith(b"data: [DONE]\n\n")
    assert own.serve.process.wait(60) == 0
    assert not any(map(is_running, children))
    assert '"level":"error"' not in own.serve.log.read_text()


def test_a_second_signal_ends_the_wait(own):
    own.start("--grace-seconds", 600)
    children = [*own.worker_pids(), own.envoy_pid()]
    with own.us.holding_streams():
        response = own.open_stream(PLAIN)
        with own.logging("stopping"):
            own.serve.process.terminate()
        own.serve.process.terminate()
        own.serve.process.wait(60)
        response.close()
    assert not any(map(is_running, children))


def test_nothing_outlives_a_killed_supervisor_and_it_can_start_again(own, short_folder):
    flags = ("--workers", 2, "--extproc-addr", f"unix:{short_folder}/worker")
    own.start(*flags, environment={"TMPDIR": short_folder})
    children = [*own.worker_pids(), own.envoy_pid()]
    own.serve.process.kill()
    eventually(lambda: not any(map(is_running, children)))
    assert own.start(*flags).ask(PLAIN).status_code == 200
