"""The process that `routed serve` starts. It handles no traffic, and keeps workers and Envoy running and up to date."""

import asyncio
import gc
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, aclosing
from typing import Any

from routed_extproc.ground.addresses import ServeError
from routed_extproc.records.store import RecordStore
from routed_extproc.runtime import listeners
from routed_extproc.runtime.api import Sources, build_api
from routed_extproc.runtime.api_router import ApiRouter, open_api_router
from routed_extproc.runtime.gateways import ExternalGateway, Gateway, InlineGateway
from routed_extproc.runtime.messages import Shared
from routed_extproc.runtime.pool import WorkerPool
from routed_extproc.runtime.rollout import Rollout
from routed_extproc.runtime.running import CLEAN_UP_SECONDS, exit_within
from routed_extproc.runtime.secrets import Secrets
from routed_extproc.runtime.settings import Settings
from routed_extproc.serving.caller_keys.checking import CallerKeys
from routed_extproc.snapshots.source import SnapshotSource
from routed_extproc.telemetry.shared_metrics import SharedMetrics
from routed_extproc.web.auth import Access
from routed_extproc.web.server import HttpServer

# Runs until it is cancelled. One that raises stops the service, with exit code 1.
Job = Callable[[], Coroutine[Any, Any, None]]

_log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, settings: Settings, source: SnapshotSource, secrets: Secrets) -> None:
        self._secrets = secrets
        self._settings = settings
        self._source = source
        self._caller_keys = CallerKeys(settings.identity.keys_file) if settings.identity.keys_file else None
        self._access = Access(secrets.tokens, settings.http.is_loopback, self._caller_keys)
        self._running = False
        self._grace_ends: float | None = None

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
            except Exception:
                exit_within(self._settings.grace_seconds + CLEAN_UP_SECONDS, status=1)
                raise
            finally:
                self._running = False
                _log.info("stopping")

    async def _start(self, held: AsyncExitStack) -> list[Job]:
        settings, options = self._settings, self._settings.gateway
        if caller_keys := self._caller_keys:
            await caller_keys.look()
            if caller_keys.trouble:
                raise ServeError(f"--caller-keys-file {caller_keys.trouble}")
        offers = await held.enter_async_context(aclosing(self._source.offers()))
        first_offer = await anext(offers)
        while first_offer.waiting_for:
            first_offer = await anext(offers)
        if first_offer.snapshot is None and not settings.published:
            raise ServeError("there is no snapshot to serve:", *first_offer.errors)
        http_socket = held.enter_context(listeners.bind(settings.http, "--http-addr"))
        listeners.check_free(settings)

        # The store is entered first and so stops last: it loads the final records after every writer has stopped.
        keys, database_url = self._secrets.record_keys, self._secrets.database_url
        store = await held.enter_async_context(RecordStore(settings.state, keys, database_url, settings.retention))
        metrics = held.enter_context(SharedMetrics.create(rows=options.workers))
        shared = Shared(keys.secrets, metrics.descriptor, self._secrets.live)
        router = await held.enter_async_context(open_api_router(settings, shared))
        pool = WorkerPool(settings, shared)
        gateway = InlineGateway(settings) if settings.inline else ExternalGateway()
        rollout = Rollout(settings, router, pool, gateway)

        sources = Sources(
            router, store, metrics, lambda: rollout.status, lambda: self._unready(rollout, router, pool, gateway)
        )
        app = build_api(self._access, sources, options.max_body_bytes)
        # Envoy drains while the workers still decide, and /healthz answers until both have stopped.
        http = HttpServer(app, http_socket, options.tls_dir, settings.grace_seconds)
        await held.enter_async_context(http)
        held.callback(lambda: http.shorten_grace(self._grace_left()))
        # Once our own Envoy is gone, no answer depends on a worker.
        held.push_async_callback(lambda: pool.stop(0 if settings.inline else self._grace_left()))
        held.push_async_callback(lambda: gateway.stop(self._grace_left()))

        await rollout.begin(first_offer)
        gc.freeze()  # keeps the garbage collector from scanning every imported module while records load
        return [
            lambda: rollout.follow(offers),
            rollout.widenings.keep_judging,
            pool.keep_running,
            gateway.keep_running,
            store.keep_running,
            *([caller_keys.keep_logging_changes] if caller_keys else []),
        ]

    def _grace_left(self) -> float:
        """All parts share one grace period, which begins when the first of them is stopped."""
        if self._grace_ends is None:
            self._grace_ends = time.monotonic() + self._settings.grace_seconds
        return max(0.0, self._grace_ends - time.monotonic())

    def _unready(self, rollout: Rollout, router: ApiRouter, pool: WorkerPool, gateway: Gateway) -> str | None:
        """Says why the service is not ready, or None. It reads only what the parts last reported, and never waits."""
        if not self._running:
            return "starting or stopping"
        if not rollout.usable:
            return "no usable snapshot"
        if self._caller_keys and self._caller_keys.trouble:
            return "--caller-keys-file is missing, empty or broken"
        if not pool.serving:
            return "no worker is running"
        if trouble := pool.spool_trouble or router.spool_trouble:
            return f"records cannot be written: {trouble}"
        return None if gateway.up else "Envoy is not running"

    def _announce(self) -> None:
        settings = self._settings
        addresses = {"http": str(settings.http), "extproc": str(settings.gateway.extproc)}
        if settings.inline:
            addresses["listen"] = str(settings.gateway.listen)
        if not (self._access.tokens or self._access.loopback_listener):
            _log.warning("the HTTP API answers only health checks: it is off loopback, and no token is set")
        _log.info("ready", extra={**addresses, "stateDir": str(settings.state.path)})
