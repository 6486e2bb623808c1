"""The Envoy of inline mode, and how a reload reaches it.

A reload is `admit(new)`, then the workers switch, then `settle(new)`. In between, Envoy has the routes of both
snapshots, so a decision from either finds its own upstream.
"""

import asyncio
import codecs
import os
import ssl
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import certifi
import httpx
import msgspec

from decision.snapshot import Snapshot
from routed_extproc.gateway import dynamic
from routed_extproc.gateway.bootstrap import STAT_PREFIX
from routed_extproc.gateway.common import Config
from routed_extproc.gateway.destinations import Destination, destinations
from routed_extproc.gateway.options import GatewayError, GatewayOptions
from routed_extproc.runtime.envoy_process import EnvoyProcess, find_envoy

T = TypeVar("T")

_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.02
_LONGEST_SOCKET_PATH = 103


class InlineEnvoy:
    """`run_dir` is made private to the user: it holds the configuration and the admin socket.

    `start`, `admit` and `settle` raise `GatewayError`. After a failed `admit`, the old routes still work.
    """

    def __init__(self, options: GatewayOptions, run_dir: Path) -> None:
        system_ca = Path(ssl.get_default_verify_paths().cafile or certifi.where())
        self._options = replace(options, upstream_ca=options.upstream_ca or system_ca)
        self._dir = run_dir.absolute()
        # Envoy reads keys from its environment. A secret made with `echo` ends in a newline.
        self._environment = {name: value.strip() for name, value in os.environ.items()}
        if self._environment.get("AWS_ACCESS_KEY_ID"):
            # Otherwise Envoy keeps asking the metadata address for credentials that it would never use.
            self._environment.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        self._process: EnvoyProcess | None = None
        self._routed: list[Destination] = []
        self._version = 0
        transport = httpx.AsyncHTTPTransport(uds=str(self._dir / dynamic.ADMIN_SOCKET), verify=False)
        self._admin = httpx.AsyncClient(transport=transport, base_url="http://envoy", trust_env=False)

    @property
    def pid(self) -> int:
        return self._envoy.pid

    async def start(self, snapshot: Snapshot) -> None:
        """Returns once Envoy listens."""
        self._routed = self._destinations(snapshot)
        command = await _on_disk(self._prepare)
        self._process = await EnvoyProcess.spawn(command, self._environment)
        try:
            await self._until("start", self._listens)
        except BaseException:
            await self.stop(grace=0)
            raise

    async def admit(self, snapshot: Snapshot) -> None:
        """Returns once Envoy routes this snapshot's tiers as well as those it had."""
        await self._route(list(dict.fromkeys([*self._destinations(snapshot), *self._routed])))

    async def settle(self, snapshot: Snapshot, linger: float = 1) -> None:
        """Drops every other route. Call it once no worker decides by an older snapshot.

        The last old decision, perhaps with a large body, has `linger` seconds to travel back to Envoy.
        """
        wanted = self._destinations(snapshot)
        if not set(self._routed) <= set(wanted):
            await asyncio.sleep(linger)
        await self._route(wanted)

    async def wait(self) -> int:
        """Envoy's exit status, once it has exited."""
        return await self._envoy.wait()

    async def ping(self) -> None:
        """Returns unless Envoy hangs. Errors are ignored: an admin socket that was deleted is no sign of a hang."""
        with suppress(httpx.HTTPError):
            await self._admin.get("/ready", timeout=None)

    def kill(self) -> None:
        self._envoy.kill()

    async def stop(self, grace: float = 30) -> None:
        """Stops accepting connections, and gives the answers in flight `grace` seconds to finish."""
        try:
            if self._process and self._process.running:
                with suppress(httpx.HTTPError, TimeoutError):
                    async with asyncio.timeout(grace):
                        await self._drain()
        finally:
            if self._process:
                await self._process.end()
            await self._admin.aclose()

    @property
    def _envoy(self) -> EnvoyProcess:
        if self._process is None:
            raise GatewayError("Envoy has not been started.")
        return self._process

    def _destinations(self, snapshot: Snapshot) -> list[Destination]:
        """Raises `GatewayError` for a tier with no upstream, or without its key."""
        found = destinations(snapshot, self._options)
        for each in found:
            if each.upstream and (variable := each.upstream.api_key_env):
                key = self._environment.get(variable, "")
                if not key:
                    raise GatewayError(f"tier {each.tier} takes its key from {variable}, which is not set. Export it.")
                if not (key.isascii() and key.isprintable()):
                    raise GatewayError(f"{variable}, the key of tier {each.tier}, must be one line of plain ASCII.")
        return found

    def _prepare(self) -> list[str | Path]:
        """Writes the configuration, and returns the command."""
        program = find_envoy()
        if len(bytes(self._dir / dynamic.ADMIN_SOCKET)) > _LONGEST_SOCKET_PATH:
            raise GatewayError(f"{self._dir} is too long a path for a Unix socket. Use a shorter one.")
        self._dir.mkdir(parents=True, exist_ok=True)
        self._dir.chmod(0o700)
        self._write(dynamic.CLUSTERS_FILE, dynamic.clusters(self._routed, self._options, "0"))
        self._write(dynamic.ROUTES_FILE, dynamic.routes(self._routed, self._options, "0"))
        bootstrap = self._write("envoy.json", dynamic.watching_bootstrap(self._with_clean_jwks(), self._dir))
        threads = (self._options.workers + 3) // 4  # one of Envoy's threads keeps four workers busy
        return [program, "--config-path", bootstrap, "--concurrency", str(threads)]

    def _with_clean_jwks(self) -> GatewayOptions:
        """Envoy cannot read a key set that starts with a byte order mark."""
        jwt = self._options.jwt
        if jwt is None or jwt.jwks_is_url:
            return self._options
        try:
            keys = Path(jwt.jwks).read_bytes().removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            raise GatewayError(f"cannot read --jwks {jwt.jwks}: {error.strerror}.") from None
        copy = self._dir / "jwks.json"
        copy.write_bytes(keys)
        return replace(self._options, jwt=replace(jwt, jwks=str(copy)))

    def _write(self, name: str, config: Config) -> Path:
        """Envoy reloads a file when it is moved into place."""
        draft = self._dir / f"{name}.new"
        draft.write_bytes(msgspec.json.encode(config))
        return draft.replace(self._dir / name)

    async def _route(self, wanted: list[Destination]) -> None:
        if wanted == self._routed:
            return
        self._version += 1
        version = str(self._version)
        # Add clusters before the routes that name them. Remove them only in the change after those routes went.
        await self._load(dynamic.CLUSTERS_FILE, dynamic.clusters([*wanted, *self._routed], self._options, version))
        await self._load(dynamic.ROUTES_FILE, dynamic.routes(wanted, self._options, version))
        self._routed = wanted

    async def _load(self, name: str, config: Config) -> None:
        """Writes the file, and waits until Envoy's counters show that it took or refused it."""
        prefix = dynamic.STATS[name]
        accepted, warming = f"{prefix}.update_success", "cluster_manager.warming_clusters"
        refused = (f"{prefix}.update_rejected", f"{prefix}.update_failure")
        before: dict[str, int] = {}

        async def loaded() -> bool:
            now = await self._stats([accepted, warming, *refused])
            if not before:  # the first answer gives the counters to compare with
                before.update(now)
                await _on_disk(lambda: self._write(name, config))
            if any(now[stat] > before[stat] for stat in refused):
                raise GatewayError(f"Envoy refused the new routes: {self._envoy.last_complaint}")
            return now[accepted] > before[accepted] and not now[warming]

        await self._until("take the new routes", loaded)

    async def _listens(self) -> bool:
        started = "listener_manager.workers_started"
        return (await self._admin.get("/ready")).is_success and bool((await self._stats([started]))[started])

    async def _drain(self) -> None:
        await self._admin.post("/healthcheck/fail")  # open connections close after their next answer
        await self._admin.post("/drain_listeners?inboundonly")
        busy = [f"http.{STAT_PREFIX}.downstream_{name}" for name in ("rq_active", "cx_tx_bytes_buffered")]
        while any((await self._stats(busy)).values()):  # noqa: ASYNC110 - Envoy can only be polled
            await asyncio.sleep(_POLL_SECONDS * 5)

    async def _stats(self, names: Iterable[str]) -> dict[str, int]:
        answer = await self._admin.get("/stats", params={"filter": f"^({'|'.join(names)})$"})
        lines = answer.raise_for_status().text.splitlines()
        return {name: int(value) for name, value in (line.split(": ") for line in lines)}

    async def _until(self, goal: str, reached: Callable[[], Awaitable[bool]]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while self._envoy.running:
                    with suppress(httpx.HTTPError):
                        if await reached():
                            return
                    await asyncio.sleep(_POLL_SECONDS)
        raise GatewayError(f"Envoy did not {goal}: {self._envoy.last_complaint}")


async def _on_disk(write: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(write)
    except OSError as error:
        raise GatewayError(
            f"cannot write Envoy's configuration: {error.strerror}. Set TMPDIR to a writable folder with room."
        ) from None
