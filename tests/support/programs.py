"""Other projects' programs: running one, and what a test does when one is absent."""

import os
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support.service import PATIENCE, eventually


def skip_unless_in_ci(reason):
    """CI installs every program, so a skip there would hide that something went untested."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@contextmanager
def outside_server(command, health_url, log, **process_options):
    """Runs a server that could call out, so only in a network that has nothing but loopback. Enters once it is up."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], f"{command[0]} must not be able to reach anything"
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **process_options)

    def is_up():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(health_url, trust_env=False).is_success

    try:
        eventually(is_up)
        yield
    finally:
        process.terminate()
        process.wait(PATIENCE)
