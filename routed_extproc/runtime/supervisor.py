"""The process that `routed serve` starts. It decides no traffic: it keeps the parts that do running and current."""

import asyncio
import logging
import signal
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Any

import uvloop

from routed_extproc.router import Router
from routed_extproc.runtime import listeners
from routed_extproc.runtime.front import Front, InlineFront
from routed_extproc.runtime.pool import WorkerPool
from routed_extproc.runtime.rollout import REFUSALS, Rollout
from routed_extproc.runtime.settings import ServeError, Settings
from routed_extproc.snapshots.source import SnapshotSource
from routed_extproc.telemetry import logs
from routed_extproc.web import decide, health
from routed_extproc.web.app import create_app
from routed_extproc.web.auth import Access
from routed_extproc.web.server import HttpServer
from routed_extproc.web.tokens import Tokens

# Runs until it is cancelled. One that raises stops the service, with exit code 1.
Job = Callable[[], Coroutine[Any, Any, None]]

_log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, settings: Settings, source: SnapshotSource, tokens: Tokens) -> None:
        self._settings = settings
        self._source = source
        self._access = Access(tokens, settings.http.is_loopback)
        self._running = False

    async def serve(self) -> None:
        """Serves until it is cancelled, then stops its parts in the reverse order of their start."""
        async with AsyncExitStack() as held:
            jobs = await self._start(held)
            try:
                async with asyncio.TaskGroup() as tasks:
                    for job in jobs:
                        tasks.create_task(job())
                    self._running = True
                    self._announce()
            finally:
                self._running = False
                _log.info("stopping")

    async def _start(self, held: AsyncExitStack) -> list[Job]:
        settings, gateway = self._settings, self._settings.gateway
        offers = await held.enter_async_context(aclosing(self._source.offers()))
        first_offer = await anext(offers)
        if first_offer.snapshot is None:
            raise ServeError("there is no snapshot to serve:", *first_offer.errors)
        http_socket = held.enter_context(listeners.bind(settings.http, "--http-addr"))
        listeners.check_free(settings)

        router = Router(settings.identity, gateway.max_body_bytes)
        held.push_async_callback(router.close)
        pool = WorkerPool(settings)
        front = InlineFront(settings) if settings.inline else Front()
        rollout = Rollout(settings, router, pool, front)

        app = create_app(
            self._access,
            public=[health.routes(lambda: self._unready(router, pool, front))],
            guarded=[decide.routes(router.decide, gateway.max_body_bytes)],
        )
        # Envoy drains while the workers still decide, and /healthz answers until both have stopped.
        await held.enter_async_context(HttpServer(app, http_socket, gateway.tls_dir, settings.grace_seconds))
        held.push_async_callback(pool.stop)
        held.push_async_callback(front.stop)

        await rollout.begin(first_offer)
        return [lambda: rollout.follow(offers), pool.keep_running, front.keep_running]

    def _unready(self, router: Router, pool: WorkerPool, front: Front) -> str | None:
        if not self._running:
            return "starting or stopping"
        if not router.ready:
            return "no usable snapshot"
        if not pool.serving:
            return "no worker is running"
        return None if front.up else "Envoy is not running"

    def _announce(self) -> None:
        settings = self._settings
        addresses = {"http": str(settings.http), "extproc": str(settings.gateway.extproc)}
        if settings.inline:
            addresses["listen"] = str(settings.gateway.listen)
        if not (self._access.tokens or self._access.loopback_listener):
            _log.warning("the HTTP API answers only health checks: it is off loopback, and no token is set")
        _log.info("ready", extra=addresses)


def run(settings: Settings, source: SnapshotSource, tokens: Tokens) -> None:
    """Serves until SIGTERM or SIGINT; a second signal cuts the drain short. Raises `ServeError`."""
    logs.configure("supervisor")
    try:
        uvloop.run(_until_signal(Supervisor(settings, source, tokens)))
    except* REFUSALS as refusals:
        failure = ServeError(*map(str, refusals.exceptions))
    else:
        return
    raise failure


async def _until_signal(supervisor: Supervisor) -> None:
    serving = asyncio.create_task(supervisor.serve())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving
    _log.info("stopped")
