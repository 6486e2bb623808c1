"""Real Envoy, and routers with simple handlers, for tests that are not coroutines."""

import asyncio
import functools
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import h2.config
import h2.connection
import h2.events
import httpx

from routed_extproc.demo.process import free_ports
from routed_extproc.extproc.server import ExtProcServer
from routed_extproc.gateway.manifests import manager_of
from routed_extproc.gateway.printing import to_yaml
from routed_extproc.ground.addresses import Address
from routed_extproc.ground.traffic import TIER_HEADER, UPSTREAM_HEADER, Forward
from routed_extproc.runtime.envoy_process import find_envoy
from tests.support.resources import resource, snapshot_of
from tests.support.service import PATIENCE, as_yaml, eventually

ROOT = Path(__file__).parents[2]


@functools.cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def run(coroutine):
    """Runs it on the one background loop that all servers share."""
    return asyncio.run_coroutine_threadsafe(coroutine, _loop()).result(2 * PATIENCE)


def free_address():
    return Address("127.0.0.1", free_ports(1)[0])


def connect(address):
    peer = socket.socket(socket.AF_UNIX if address.path else socket.AF_INET)
    peer.settimeout(PATIENCE)
    try:
        peer.connect(address.path or (address.host, address.port))
    except OSError:
        peer.close()
        raise
    return peer


def accepts(address):
    try:
        connect(address).close()
    except (ConnectionError, FileNotFoundError):
        return False
    return True


def tiers(upstreams):
    return snapshot_of(tier_resources(upstreams))


def tier_resources(upstreams):
    """YAML with a tier for each name. The value is its `spec.upstream`, or None."""
    spec = {
        "contextWindow": 1000,
        "cost": {"inputPerMillion": 1, "outputPerMillion": 1},
        "sovereignty": {"jurisdiction": "EU", "operatorControl": "on-prem"},
    }
    resources = [
        resource("ModelTier", name, spec | {"gatewayModel": name} | ({"upstream": upstream} if upstream else {}))
        for name, upstream in upstreams.items()
    ]
    return as_yaml([*resources, resource("RoutingPolicy", "all", match={"modelAliases": ["auto"]})])


def to_tier(tier, body=None, decision_headers=()):
    route = ((TIER_HEADER, tier.name), *([(UPSTREAM_HEADER, tier.upstream.digest)] if tier.upstream else []))
    return Forward(route, body, decision_headers)


class Script:
    """A handler that keeps what it was asked, and answers with `verdict`: a value, an error or a coroutine function."""

    def __init__(self, verdict=None):
        self.verdict = verdict
        self.seen = []

    async def __call__(self, request):
        self.seen.append(request)
        if isinstance(self.verdict, BaseException):
            raise self.verdict
        return await self.verdict(request) if callable(self.verdict) else self.verdict


@contextmanager
def router(handler, address, *arguments, **options):
    server = ExtProcServer(handler, address, *arguments, **options)
    run(server.start())
    run(server.set_ready(True))
    try:
        yield server
    finally:
        run(server.stop(grace=0, notice=0))


@contextmanager
def router_process(address, tier):
    """A router that can be killed. It forwards to `tier`, and dies on a request for /crash."""
    command = [sys.executable, "-m", __name__, str(address), tier]
    with subprocess.Popen(command, cwd=ROOT) as process:
        try:
            eventually(lambda: accepts(address))
            yield process
        finally:
            process.kill()


def envoy_command(config_file, *more):
    return [find_envoy(), "-c", config_file, "--concurrency", "1", "--disable-hot-restart", "-l", "warn", *more]


@contextmanager
def envoy(config, folder, environment=None):
    """Runs the configuration as users would, from YAML, and yields a client. pytest shows the log on failure."""
    where = config["static_resources"]["listeners"][0]["address"]["socket_address"]
    listen = Address(where["address"], where["port_value"])
    file = folder / f"envoy-{listen.port}.yaml"
    file.write_text(to_yaml(config))
    with subprocess.Popen(envoy_command(file), env=os.environ | (environment or {})) as process:
        try:
            eventually(lambda: process.poll() is not None or accepts(listen))
            assert process.poll() is None, "Envoy refused the configuration"
            with client_for(listen) as client:
                yield client
        finally:
            process.kill()


def client_for(listen):
    return httpx.Client(base_url=f"http://{listen}", timeout=PATIENCE, trust_env=False, verify=False)


def deciding_manager(config):
    return manager_of(config["static_resources"]["listeners"][-1])


def ext_proc_settings(config):
    filters = deciding_manager(config)["http_filters"]
    return next(each for each in filters if each["name"].endswith("ext_proc"))["typed_config"]


def http2(listen, body, trailers=None, path="/v1/chat/completions", headers=()):
    """A POST over cleartext HTTP/2 that states no length. Returns the status, if any, and the body."""
    as_given = h2.config.H2Configuration(validate_outbound_headers=False, normalize_outbound_headers=False)
    connection = h2.connection.H2Connection(as_given)
    connection.initiate_connection()
    pseudo = [(":method", "POST"), (":scheme", "http"), (":authority", "gateway"), (":path", path)]
    connection.send_headers(1, [*pseudo, *headers])
    rest, ended, status, answer = memoryview(body), False, None, b""
    with connect(listen) as peer:
        while True:
            while rest and status is None and (room := min(connection.local_flow_control_window(1), 16384)):
                connection.send_data(1, bytes(rest[:room]))
                rest = rest[room:]
            if not (rest or ended):
                ended = True
                connection.send_headers(1, trailers, end_stream=True) if trailers else connection.end_stream(1)
            peer.sendall(connection.data_to_send())
            data = peer.recv(65536)
            if not data:
                return None, b""
            for event in connection.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived):
                    status = int(dict(event.headers)[b":status"])
                elif isinstance(event, h2.events.DataReceived):
                    answer += event.data
                    connection.acknowledge_received_data(event.flow_controlled_length, 1)
                elif isinstance(event, h2.events.StreamEnded | h2.events.StreamReset):
                    return status, answer


async def _serve(address, tier):
    async def handler(request):
        if request.path == "/crash":
            os._exit(1)
        return Forward(((TIER_HEADER, tier),), b'{"stream":true}' if b"stream" in request.body else b'{"decided":true}')

    server = ExtProcServer(handler, address)
    await server.start()
    await server.set_ready(True)
    await asyncio.sleep(10 * PATIENCE)


if __name__ == "__main__":
    asyncio.run(_serve(Address.parse(sys.argv[1]), sys.argv[2]))
