"""A throw-away Valkey on loopback."""

import shutil
import signal
import socket
import subprocess

from routed_extproc.demo.process import free_ports
from tests.support.programs import skip_unless_in_ci
from tests.support.service import PATIENCE, eventually

PASSWORD = "valkey-secret-password"


class Valkey:
    """It saves nothing, so each start is empty."""

    def __init__(self, folder):
        self._binary = shutil.which("valkey-server") or shutil.which("redis-server")
        if not self._binary:
            skip_unless_in_ci("valkey-server is not installed")
        self._folder = folder
        (self.port,) = free_ports(1)
        self.url = f"valkey://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        settings = f'bind 127.0.0.1\nport {self.port}\nsave ""\nrequirepass {PASSWORD}\n'
        (self._folder / "valkey.conf").write_text(settings)
        with (self._folder / "valkey.log").open("ab") as log:
            self._server = subprocess.Popen([self._binary, "valkey.conf"], cwd=self._folder, stdout=log, stderr=log)
        eventually(self._answers)

    def stop(self):
        self._server.kill()
        self._server.wait(PATIENCE)

    def freeze(self):
        """Connections stay open, and nothing is answered."""
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._server.send_signal(signal.SIGCONT)

    def client(self):
        import valkey

        return valkey.Valkey("127.0.0.1", self.port, password=PASSWORD)

    def _answers(self):
        assert self._server.poll() is None, (self._folder / "valkey.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
