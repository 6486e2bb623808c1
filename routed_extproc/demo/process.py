"""A real `routed serve` as a child process."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Self

_START_SECONDS = 120
_STOP_SECONDS = 60
_BLOCK = 4
_FIRST_PORTS = range(12_000, 32_000, _BLOCK)
_BLOCKS = cycle(random.sample(_FIRST_PORTS, len(_FIRST_PORTS)))


class StartError(Exception):
    """`routed serve` did not come up. The text is what it printed."""


def free_ports(count: int) -> list[int]:
    """Each is followed by free ports for further workers.

    Port 0 would give ports from the range of outgoing connections, one of which may take it before we listen.
    """
    ports = list(islice(filter(_is_free, islice(_BLOCKS, 1000)), count))
    if len(ports) < count:
        raise StartError("there are no free ports on 127.0.0.1")
    return ports


def _is_free(first: int) -> bool:
    try:
        for port in range(first, first + _BLOCK):
            socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def events_in(log: Path, message: str) -> list[dict[str, Any]]:
    """The log entries with this message, oldest first."""
    whole_lines = log.read_bytes().split(b"\n")[:-1]
    entries = (json.loads(line) for line in whole_lines if line.startswith(b'{"time":'))
    return [entry for entry in entries if entry.get("message") == message]


class ServeProcess:
    """Ready once entered, stopped on exit. The caller's own `ROUTED_*` and `OTEL_*` settings do not reach it.

    Its records go beside its log, and never among the user's own.
    """

    def __init__(self, arguments: Sequence[str], log: Path, environment: Mapping[str, str] | None = None) -> None:
        self.log = log
        self._command = [sys.executable, "-P", "-m", "routed_extproc.cli.routed", "serve", *arguments]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ROUTED_", "OTEL_"))}
        state = {"XDG_STATE_HOME": str(log.parent / "state")}
        self._environment = {**inherited, **state, **(environment or {})}

    def __enter__(self) -> Self:
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                self._command, env=self._environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            self._wait_until_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def events(self, message: str) -> list[dict[str, Any]]:
        return events_in(self.log, message)

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self.events("ready"):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise StartError(self.log.read_text(errors="replace"))
            time.sleep(0.03)
