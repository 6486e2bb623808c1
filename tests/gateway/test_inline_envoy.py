"""The Envoy of inline mode: starting, reloading and stopping."""

import os
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from routed_extproc.demo.providers import MockProvider
from routed_extproc.gateway.options import GatewayError, GatewayOptions
from routed_extproc.runtime.envoy import InlineEnvoy
from routed_extproc.runtime.envoy_process import find_envoy
from tests.support.envoy import (
    ROOT,
    Script,
    accepts,
    client_for,
    connect,
    free_address,
    router,
    run,
    tiers,
    to_tier,
)
from tests.support.service import CHAT, eventually

KEY = "sk-inline-secret"


@contextmanager
def inline(folder):
    with MockProvider("old") as old, MockProvider("new") as new, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIER_KEY", f"{KEY}\r\n")
        patch.setenv("TWO_LINES", f"{KEY}\nx-other: 1")
        before, after = (tiers({"eu": {"url": each.url, "apiKeyEnv": "TIER_KEY"}}) for each in (old, new))
        options, script = GatewayOptions(free_address(), free_address()), Script(to_tier(before.tiers["eu"]))
        envoy = InlineEnvoy(options, folder)
        with router(script, options.extproc), client_for(options.listen) as client:
            run(envoy.start(before))
            try:
                yield SimpleNamespace(**locals())
            finally:
                run(envoy.stop(grace=0))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with inline(tmp_path_factory.mktemp("inline")) as gateway:
        yield gateway


@pytest.fixture
def gateway(shared):
    reload(shared, shared.before)
    shared.old.take(), shared.new.take()
    return shared


def reload(gateway, snapshot):
    run(gateway.envoy.admit(snapshot))
    gateway.script.verdict = to_tier(snapshot.tiers["eu"])
    run(gateway.envoy.settle(snapshot, linger=0))


def test_the_key_reaches_the_upstream_and_no_file_or_command_line(gateway):
    assert gateway.client.post(CHAT, json={}).status_code == 200
    assert gateway.old.take()[0].header("authorization") == f"Bearer {KEY}"
    command = subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(gateway.envoy.pid)], text=True)
    assert "--config-path" in command
    assert KEY not in command + "".join(file.read_text() for file in gateway.folder.glob("*.json"))


def test_the_admin_interface_is_a_private_socket(gateway):
    socket = (gateway.folder / "admin.sock").stat()
    assert stat.S_ISSOCK(socket.st_mode)
    assert (stat.S_IMODE(socket.st_mode), stat.S_IMODE(gateway.folder.stat().st_mode)) == (0o600, 0o700)


def test_both_addresses_work_between_admit_and_settle(gateway):
    def answers():
        for snapshot in (gateway.before, gateway.after):
            gateway.script.verdict = to_tier(snapshot.tiers["eu"])
            yield gateway.client.post(CHAT, json={}).status_code

    assert list(answers()) == [200, 503]
    run(gateway.envoy.admit(gateway.after))
    assert list(answers()) == [200, 200]
    run(gateway.envoy.settle(gateway.after))
    assert list(answers()) == [503, 200]
    assert (len(gateway.old.received), len(gateway.new.received)) == (2, 2)


def test_reloads_under_load_drop_and_misdirect_nothing(gateway):
    current, done = [gateway.before], threading.Event()

    async def decide(_):
        tier = current[0].tiers["eu"]
        return to_tier(tier, tier.upstream.url.encode())

    def send():
        statuses = []
        while not done.is_set():
            statuses.append(gateway.client.post(CHAT, json={}).status_code)
        return statuses

    gateway.script.verdict = decide
    with ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(send) for _ in range(3)]
        try:
            for snapshot, provider in [(gateway.after, gateway.new), (gateway.before, gateway.old)] * 2:
                seen = len(provider.received)
                run(gateway.envoy.admit(snapshot))
                current[0] = snapshot
                run(gateway.envoy.settle(snapshot))
                eventually(lambda: len(provider.received) > seen)  # noqa: B023 - called at once
        finally:
            done.set()
    assert {status for sender in senders for status in sender.result()} == {200}
    for provider in (gateway.old, gateway.new):
        assert {got.body for got in provider.received} == {provider.url.encode()}


def test_a_request_still_uploading_during_a_reload_finds_the_new_route(gateway):
    with connect(gateway.options.listen) as peer:
        peer.sendall(b"POST /v1/embeddings HTTP/1.1\r\nhost: x\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n")
        assert peer.recv(1000).startswith(b"HTTP/1.1 100")
        reload(gateway, gateway.after)
        peer.sendall(b"{}")
        assert peer.recv(1000).startswith(b"HTTP/1.1 200")
    assert (len(gateway.old.received), len(gateway.new.received)) == (0, 1)


def test_an_answer_in_flight_outlives_its_route_and_cluster(gateway):
    with gateway.old.holding_streams():
        answer = gateway.client.send(gateway.client.build_request("POST", CHAT, json={"stream": True}), stream=True)
        reload(gateway, gateway.after)
        reload(gateway, tiers({"eu": {"url": f"{gateway.new.url}/v1"}}))
        assert str(gateway.old.port) not in (gateway.folder / "clusters.json").read_text()
    assert answer.read().rstrip().endswith(b"[DONE]")


@pytest.mark.parametrize(
    ("upstream", "message"),
    [
        (None, "no upstream for tier eu"),
        ({"url": "http://127.0.0.1:1", "apiKeyEnv": "NOT_SET_ANYWHERE"}, "NOT_SET_ANYWHERE, which is not set"),
        ({"url": "http://127.0.0.1:1", "apiKeyEnv": "TWO_LINES"}, "TWO_LINES, the key of tier eu, must be one line"),
    ],
)
def test_a_snapshot_that_cannot_be_routed_is_refused_and_changes_nothing(gateway, upstream, message):
    with pytest.raises(GatewayError, match=message) as raised:
        run(gateway.envoy.admit(tiers({"eu": upstream})))
    assert KEY not in str(raised.value)
    assert gateway.client.post(CHAT, json={}).status_code == 200


def test_a_port_in_use_is_a_clear_error(gateway, tmp_path_factory):
    with pytest.raises(GatewayError, match=r"^Envoy did not start: cannot bind '[\d.:]+': Address already in use$"):
        run(InlineEnvoy(gateway.options, tmp_path_factory.mktemp("second")).start(gateway.before))


def test_stopping_lets_an_answer_finish(tmp_path_factory):
    with inline(tmp_path_factory.mktemp("stop")) as gateway, ThreadPoolExecutor(1) as pool:
        with gateway.old.holding_streams():
            answer = gateway.client.send(gateway.client.build_request("POST", CHAT, json={"stream": True}), stream=True)
            stopped = pool.submit(run, gateway.envoy.stop())
            eventually(lambda: not accepts(gateway.options.listen))
            assert not stopped.done()
        assert answer.read().rstrip().endswith(b"[DONE]")
        stopped.result()
        assert run(gateway.envoy.wait()) == 0


def test_wait_returns_when_envoy_dies(tmp_path_factory):
    with inline(tmp_path_factory.mktemp("dies")) as gateway:
        os.kill(gateway.envoy.pid, signal.SIGKILL)
        assert run(gateway.envoy.wait()) == -signal.SIGKILL
        with pytest.raises(GatewayError, match="did not take the new routes"):
            run(gateway.envoy.admit(gateway.after))


PARENT = """
import pathlib, sys
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.addresses import Address
from routed_extproc.runtime.envoy import InlineEnvoy
from tests.support.envoy import free_address, run, tiers

options = GatewayOptions(Address.parse(sys.argv[1]), free_address(), default_upstream=f"http://{free_address()}")
run(InlineEnvoy(options, pathlib.Path(sys.argv[2])).start(tiers({"eu": None})))
print("started", flush=True)
sys.stdin.read()
"""


def test_envoy_does_not_outlive_a_killed_parent(tmp_path_factory):
    listen = free_address()
    command = [sys.executable, "-c", PARENT, str(listen), tmp_path_factory.mktemp("orphan")]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        assert accepts(listen)
        parent.kill()
    eventually(lambda: not accepts(listen))


def test_envoy_is_taken_from_path_then_from_the_wheel(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_envoy().parts[-3:] == ("envoy", "_bin", "envoy")
    monkeypatch.setitem(sys.modules, "envoy", None)
    with pytest.raises(GatewayError, match=r"\[envoy\]"):
        find_envoy()
    Path(tmp_path, "envoy").touch(0o755)
    assert find_envoy() == tmp_path / "envoy"
