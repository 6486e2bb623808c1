"""The guide to running a fleet, from start to end, on real PostgreSQL and Valkey."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from routed_extproc.demo.process import events_in, free_ports
from routed_extproc.demo.providers import MockProvider
from tests.support.manual import add_to_spec, output_of
from tests.support.service import PATIENCE, eventually
from tests.support.valkey import PASSWORD, Valkey

DEFAULTS = {"ROUTED_LISTEN": 4000, "ROUTED_HTTP_ADDR": 8080, "ROUTED_EXTPROC_ADDR": 9002, "ROUTED_SERVER": 8080}


class Terminal:
    """Runs a step whose last command stays in the foreground."""

    def __init__(self, step, log):
        self._step, self._log = re.sub(r"(?m)^routed", f"exec {Path(sys.executable).parent}/routed", step), log

    def __enter__(self):
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(["bash", "-ec", self._step], stdout=log, stderr=log)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(PATIENCE)
        print(self._log.read_text())  # pytest shows it on failure

    def interrupt(self):
        self._process.send_signal(signal.SIGINT)
        return self._process.wait(PATIENCE)

    def wait_for(self, message, times=1):
        """The last log entry with this message."""

        def entries():
            assert self._process.poll() is None, self._log.read_text()
            return events_in(self._log, message)[times - 1 :]

        return eventually(entries)[-1]


def test_two_routers_share_conversations_rules_and_records(guide, folder, resources, postgres, monkeypatch):
    ports = dict(zip((4000, 8080, 9002, 4100, 8180, 9102, 8090), free_ports(7), strict=True))
    for variable, port in DEFAULTS.items():
        monkeypatch.setenv(variable, f"127.0.0.1:{ports[port]}")
    monkeypatch.setenv("ROUTED_SNAPSHOT_POLL_SECONDS", "0.2")
    monkeypatch.setenv("ROUTED_VALKEY_PASSWORD", PASSWORD)
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "own-state"))
    monkeypatch.setenv("PATH", f"{postgres._bin}{os.pathsep}{os.environ['PATH']}")
    database = postgres.new_database()

    def step(words):
        """With each address replaced by one of this test's servers."""
        text = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(ports[int(port[0])]), guide.step(words))
        return re.sub(r"postgresql://[^']+", database, text)

    def models():
        return [each.json()["model"] for each in gateway.take()]

    with ExitStack() as held:
        gateway, valkey = held.enter_context(MockProvider()), held.enter_context(Valkey(folder))
        ports |= {8000: gateway.port, 6379: valkey.port, 5432: postgres.port}
        output_of(step("snapshot keygen"))
        publishing = f"{step('snapshot serve').strip()} --listen 127.0.0.1:{ports[8090]}"
        publisher = held.enter_context(Terminal(publishing, folder / "publisher.log"))
        routers = [held.enter_context(Terminal(step(f"state/{name}"), folder / f"{name}.log")) for name in "ab"]
        revision = publisher.wait_for("snapshot published")["revision"]
        for router in routers:
            assert router.wait_for("snapshot installed")["revision"] == revision
            router.wait_for("ready")

        # On a busy machine Valkey may answer too late, and every session then counts as personal for a moment.
        eventually(lambda: output_of(step("ask() {")) == step("x-routed-tier: us-small"))
        *in_the_eu, last = models()
        assert (set(in_the_eu), last) == ({"eu-large-model"}, "us-small-model")

        add_to_spec(resources / "data-classes.yaml", step("patterns:"), under="  detection:\n")
        changed = publisher.wait_for("snapshot published", times=2)["revision"]
        assert [router.wait_for("snapshot installed", times=2)["revision"] for router in routers] == [changed] * 2
        ask = step("ask() {").partition("\nask ")[0]
        assert output_of(f"{ask}\n{step('CUST-12345678')}") == "x-routed-tier: eu-large\n"
        assert models() == ["eu-large-model"]

        printed = output_of(step("routing show"))
        assert printed.startswith('{"status":"ready"}\n')
        assert f"Ruleset snapshot: {changed} age=" in printed
        intact = f"intact: {len(in_the_eu) + 2} record(s) of 2 writer(s)"
        printed = eventually(lambda: intact in (text := output_of(step("audit verify"))) and text)
        assert {"refund", "rivers"} <= set(printed.split())

        output_of(f". ./fleet.env\n{step('pg_dump')}")
        assert "refund" in (folder / "records.sql").read_text()
        assert routers[0].interrupt() == 0
        assert publisher.interrupt() == 0
        restarted = held.enter_context(Terminal(publishing, folder / "restarted.log"))
        assert restarted.wait_for("snapshot published")["revision"] == changed
