"""Signed snapshots, a publisher that sends whatever a test wants, and real commands as processes."""

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from routed_extproc.demo.process import events_in
from routed_extproc.snapshots import envelope, keys
from tests.support.resources import snapshot_of
from tests.support.service import PATIENCE, as_yaml, eu_only_policy, eventually, rules, tier

LAX = [tier("eu", eu=True), tier("us", eu=False), *rules()]
STRICT = [*LAX, eu_only_policy()]


class KeyPair:
    def __init__(self, folder):
        self.pinned = keys.pinned(keys.generate(folder))
        self.private, self.public = folder / keys.PRIVATE_FILE, folder / keys.PUBLIC_FILE

    def sign(self, resources, revision, *, age=0.0, audience="default"):
        snapshot = snapshot_of(as_yaml(resources))
        return envelope.sign(snapshot, keys.load_private(self.private), revision, audience, time.time() - age).data

    def verify(self, data, audience="default"):
        return envelope.verify(data, self.pinned, audience)


def altered(data, **fields):
    return json.dumps({**json.loads(data), **fields}).encode()


class Shelf(ThreadingHTTPServer):
    """Serves `data` with an ETag, or answers `status`. `cut` stops each body halfway; `sized` sends its length."""

    def __init__(self, data=b""):
        super().__init__(("127.0.0.1", 0), _ShelfHandler)
        self.data, self.status, self.cut, self.sized = data, 200, False, True
        self.answered = []
        self.url = f"http://127.0.0.1:{self.server_port}/snapshot"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _ShelfHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        shelf, data = self.server, self.server.data
        etag = f'"{hashlib.sha256(data).hexdigest()}"'
        status = 304 if shelf.status == 200 and self.headers["if-none-match"] == etag else shelf.status
        shelf.answered.append(status)
        self.send_response(status)
        self.send_header("ETag", etag)
        if shelf.sized and status == 200:
            self.send_header("Content-Length", str(len(data)))
        with suppress(ConnectionError):
            self.end_headers()
            if status == 200:
                self.wfile.write(data[: len(data) // 2] if shelf.cut else data)

    def log_message(self, *_):
        pass


class Daemon:
    """A command of ours that serves HTTP at `address`. It runs while it is entered, and can be stopped and started."""

    def __init__(self, program, arguments, address, log, environment=None, tls=None):
        self.url = f"{'https' if tls else 'http'}://{address}"
        self.log = log
        self._command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        self._environment = {**os.environ, **(environment or {})}
        # A kept connection would not outlive a restart.
        limits = httpx.Limits(max_keepalive_connections=0)
        self.client = httpx.Client(
            base_url=self.url, timeout=PATIENCE, trust_env=False, verify=tls or False, limits=limits
        )
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        self.client.close()
        print(self.log.read_text())  # pytest shows it on failure

    def start(self):
        """Returns once it is alive, which is not yet ready."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self._environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        eventually(self._is_alive)
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def get(self, path, **headers):
        return self.client.get(path, headers=headers)

    def wait_until_ready(self):
        eventually(lambda: self.get("/readyz").status_code == 200)
        return self

    def events(self, message):
        return events_in(self.log, message)

    def _is_alive(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.get("/healthz").status_code == 200
