"""The router that answers the HTTP API, on an event loop of its own.

A router writes its spool and uses the live store on its loop. The supervisor's loop runs the watchdog and the health
checks, so it must never wait for either.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

import uvloop

from decision.snapshot import Snapshot
from routed_extproc.ground.traffic import Incoming, Respond
from routed_extproc.live.monitor import Monitor
from routed_extproc.records.spool import Spool
from routed_extproc.runtime.deciding import Deciding, open_router
from routed_extproc.runtime.messages import Shared
from routed_extproc.runtime.settings import Settings
from routed_extproc.serving.pipeline import Ruling
from routed_extproc.serving.shown_matches import ShownMatch
from routed_extproc.snapshots.ageing import Lease

T = TypeVar("T")

_CLOSE_SECONDS = 2
_RETRY_SECONDS = 0.5

_log = logging.getLogger(__name__)


class ApiRouter:
    """As `Router`, for callers on another loop."""

    def __init__(self, deciding: Deciding) -> None:
        """Make it on the router's loop."""
        self._router = deciding.router
        self._spool = deciding.spool
        self._loop = asyncio.get_running_loop()
        monitor = Monitor(deciding.store, lambda: deciding.router.snapshot)
        self.tiers, self.budgets = monitor.tiers, monitor.budgets

    @property
    def spool_trouble(self) -> str | None:
        return self._spool.trouble

    async def install(self, snapshot: Snapshot, lease: Lease | None) -> None:
        await _on(self._loop, self._router.install(snapshot, lease))

    async def decide(self, incoming: Incoming) -> Respond:
        return await _on(self._loop, self._router.decide(incoming))

    async def probe(self, incoming: Incoming) -> Ruling:
        return await _on(self._loop, self._router.probe(incoming))

    async def explain(self, incoming: Incoming) -> tuple[Ruling, list[ShownMatch] | None]:
        return await _on(self._loop, self._router.explain(incoming))


@asynccontextmanager
async def open_api_router(settings: Settings, shared: Shared) -> AsyncIterator[ApiRouter]:
    """Raises `ServeError`."""
    loop, held, closed = uvloop.new_event_loop(), AsyncExitStack(), asyncio.Event()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(closed.wait())

    async def start() -> ApiRouter:
        deciding = await open_router(settings, shared, held)
        held.callback(asyncio.create_task(_keep_retrying(deciding.spool)).cancel)
        return ApiRouter(deciding)

    threading.Thread(target=run, name="api-router", daemon=True).start()
    try:
        yield await _on(loop, start())
    finally:
        try:
            await asyncio.wait_for(_on(loop, held.aclose()), _CLOSE_SECONDS)
        except TimeoutError:
            _log.warning("the API's router did not close in time")
        finally:
            loop.call_soon_threadsafe(closed.set)


async def _keep_retrying(spool: Spool) -> None:
    while True:
        await asyncio.sleep(_RETRY_SECONDS)
        spool.retry()


def _on(loop: asyncio.AbstractEventLoop, call: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, loop))
