"""One `routed serve` with its Envoy, its own small disk and its own standard error."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.faults import MissError, expect
from routed_extproc.demo.process import free_ports
from tests.support.disk import small_disk

_DISK_MEGABYTES = 256
_GRACE_SECONDS = 3
# The grace, ten seconds to load the spool, and some for a busy machine.
_STOP_SECONDS = 25


class Router:
    def __init__(self, folder: Path, workers: int, flags: list[str], environment: dict[str, str]) -> None:
        self.name, self.state, self.log, self.stderr = folder.name, folder / "state", folder / "log", folder / "stderr"
        self.worker_count = workers
        self.port, self._http_port, extproc = free_ports(3)
        self._flags = [
            *("--mode", "inline", "--state-dir", str(self.state), "--workers", str(workers)),
            *("--listen", f"127.0.0.1:{self.port}", "--http-addr", f"127.0.0.1:{self._http_port}"),
            *("--extproc-addr", f"127.0.0.1:{extproc}", "--grace-seconds", str(_GRACE_SECONDS), *flags),
        ]
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None
        # Whoever stops the router, or needs it to be running, holds this.
        self.turn = threading.RLock()
        self.log_is_read = threading.Event()
        self.log_is_read.set()

    def __enter__(self) -> "Router":
        with ExitStack() as held:
            self.disk = held.enter_context(small_disk(self.state, _DISK_MEGABYTES))
            self._api = held.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{self._http_port}", timeout=10))
            os.mkfifo(self.stderr)
            self._pipe = os.open(self.stderr, os.O_RDWR)
            threading.Thread(target=self._copy_log, daemon=True).start()
            held.callback(self.kill)
            self.start()
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def start(self) -> None:
        """As a service manager would: again, for as long as it exits."""

        def listens() -> bool:
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-P", "-m", "routed_extproc.cli.routed", "serve", *self._flags]
                streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": self._pipe}
                self._process = subprocess.Popen(command, env=self._environment, **streams)
            return self.answers("/readyz")

        expect(f"{self.name} starts", listens, 90)

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            raise MissError(f"not within {_STOP_SECONDS} s: {self.name} stops") from None

    def kill(self) -> None:
        family = self._family()
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self._process.wait()
        expect("killed processes end", lambda: not any(map(is_alive, family)))

    def workers(self) -> list[psutil.Process]:
        found = []
        for each in self._family():
            with suppress(psutil.NoSuchProcess):
                found += [each] if any(word.endswith(".worker") for word in each.cmdline()) else []
        return found

    def get(self, path: str, **parameters: str | int) -> httpx.Response | None:
        """None unless the answer is 200."""
        with suppress(httpx.TransportError):
            if (response := self._api.get(path, params=parameters)).status_code == 200:
                return response
        return None

    def answers(self, path: str) -> bool:
        return self.get(path) is not None

    def loads_records(self) -> bool | None:
        """What the metrics say, or None if they do not answer."""
        return "\nrouted_records_loading 1" in metrics.text if (metrics := self.get("/metrics")) else None

    def _family(self) -> list[psutil.Process]:
        if self._process.poll() is not None:
            return []
        supervisor = psutil.Process(self._process.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def _copy_log(self) -> None:
        with self.log.open("ab", buffering=0) as log:
            while self.log_is_read.wait():
                log.write(os.read(self._pipe, 2**16).replace(b"\0", b""))


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
