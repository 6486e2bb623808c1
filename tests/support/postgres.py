"""A throw-away PostgreSQL on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from routed_extproc.demo.process import free_ports
from tests.support.programs import skip_unless_in_ci
from tests.support.service import PATIENCE, eventually


def _binaries():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = shutil.which("initdb") or (installed and installed[-1])
    if not found:
        skip_unless_in_ci("PostgreSQL is not installed")
    return Path(found).resolve().parent


class Postgres:
    def __init__(self):
        self._bin = _binaries()
        self._names = count()
        self._server = None
        (self.port,) = free_ports(1)
        self._url = f"postgresql://routed@127.0.0.1:{self.port}/postgres"
        # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        self._owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}

    def __enter__(self):
        # Not under pytest's own folder, which only its owner may enter.
        self._folder = Path(tempfile.mkdtemp(prefix="routed-postgres-"))
        if self._owner:
            os.chown(self._folder, self._owner["user"], self._owner["group"])
        initdb = [self._bin / "initdb", "-D", "data", "-U", "routed", "-A", "trust", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run(initdb, cwd=self._folder, check=True, capture_output=True, **self._owner)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", "fsync=off"]
        command = [self._bin / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        with (self._folder / "log").open("ab") as log:
            self._server = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **self._owner)
        eventually(self._answers)

    def stop(self):
        """As in a crash: connections are cut, and the next start recovers."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait(PATIENCE)

    @contextmanager
    def failing_over(self):
        """Copies the data on entry. On leaving, the server crashes and that copy takes its place."""
        copy = [self._bin / "pg_basebackup", "-d", self._url, "-D", "copy", "--checkpoint=fast", "--no-sync"]
        subprocess.run(copy, cwd=self._folder, check=True, capture_output=True, **self._owner)
        yield
        self.stop()
        shutil.rmtree(self._folder / "data")
        (self._folder / "copy").rename(self._folder / "data")
        self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing is answered."""
        self._server.send_signal(signal.SIGSTOP)
        listed = subprocess.run(["ps", "-o", "pid=", "--ppid", str(self._server.pid)], capture_output=True, text=True)
        children = list(map(int, listed.stdout.split()))
        try:
            for pid in children:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in (*children, self._server.pid):
                os.kill(pid, signal.SIGCONT)

    def new_database(self):
        """The URL of an empty schema, which is far cheaper to make and to remove than a database."""
        import psycopg

        name = f"records{next(self._names)}"
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self._url}?options=-csearch_path%3D{name}"

    def _answers(self):
        assert self._server.poll() is None, (self._folder / "log").read_text()
        return subprocess.run([self._bin / "pg_isready", "-q", "-d", self._url]).returncode == 0
