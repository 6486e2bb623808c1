"""What runs: one host, or a fleet."""

import os
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.faults.router import Router
from benchmarks.faults.traffic import Traffic
from routed_extproc.demo.providers import MockProvider
from tests.support.clock import Clock
from tests.support.postgres import Postgres
from tests.support.service import as_yaml, eventually, rules, tier
from tests.support.valkey import PASSWORD, Valkey

HOST, FLEET = "one host", "fleet"
RETENTION_DAYS = 12


class LastingValkey(Valkey):
    def start(self) -> None:
        # Under `everysec` a busy disk can put off the write itself, and a kill would then take acknowledged classes.
        settings = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD} --appendonly yes --appendfsync no"
        with (self._folder / "valkey.log").open("ab") as log:
            self._server = subprocess.Popen([self._binary, *settings.split()], cwd=self._folder, stdout=log)
        eventually(self._answers)


class Arrangement:
    """Its parts end with `held`. `source` is the tree that the routers run from."""

    def __init__(self, name: str, folder: Path, source: Path, held: ExitStack) -> None:
        self.name = name
        self.mocks = eu, us = [held.enter_context(MockProvider(each)) for each in ("eu", "us")]
        self.resources = folder / "resources.yaml"
        self.resources.write_text(as_yaml([tier("eu", eu.url, eu=True), tier("us", us.url, eu=False), *rules()]))
        # One for all, since a fleet's clocks must agree.
        self.clock, self.hours_off = Clock(folder), 0
        self._environment = {**self.clock.environment, "PATH": os.environ["PATH"]}
        self._environment["PYTHONPATH"] = f"{source}{os.pathsep}{self._environment['PYTHONPATH']}"
        flags = ["--resources", str(self.resources), "--retention-days", str(RETENTION_DAYS)]
        if name == FLEET:
            self.postgres = held.enter_context(Postgres())
            self.valkey = held.enter_context(LastingValkey(folder))
            flags += ["--valkey-url", self.valkey.url]
            self._environment |= {
                "ROUTED_DATABASE_URL": self.postgres.new_database(),
                "ROUTED_VALKEY_PASSWORD": PASSWORD,
                "ROUTED_RECORD_KEY": secrets.token_hex(32),
            }
        workers = {"router-a": 2, "router-b": 1} if name == FLEET else {"router": 2}
        self.routers = [
            held.enter_context(Router(folder / each, count, flags, self._environment))
            for each, count in workers.items()
        ]
        self.traffic = Traffic([each.port for each in self.routers], self.mocks)

    def step_clock(self, hours: int) -> None:
        self.hours_off += hours
        self.clock.set(hours=self.hours_off)

    def routedctl(self, router: Router, *words: str) -> subprocess.CompletedProcess[str]:
        command = [Path(sys.executable).with_name("routedctl"), *words, "--state-dir", router.state, "--json"]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True, timeout=120)
