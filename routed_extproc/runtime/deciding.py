"""Puts a router together, the same way in a worker and in the supervisor."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from time import time
from typing import NamedTuple

from routed_extproc.ground.addresses import ServeError
from routed_extproc.live.signals import Signals
from routed_extproc.live.store import Store, StoreError
from routed_extproc.records.keys import Keyring
from routed_extproc.records.spool import Spool
from routed_extproc.runtime.messages import Shared
from routed_extproc.runtime.settings import Settings
from routed_extproc.serving.observer import Observer
from routed_extproc.serving.recorder import Recorder
from routed_extproc.serving.router import Router

_TIDY_SECONDS = 0.5


class Deciding(NamedTuple):
    router: Router
    recorder: Recorder
    store: Store
    spool: Spool


async def open_router(
    settings: Settings, shared: Shared, held: AsyncExitStack, observer: Observer | None = None
) -> Deciding:
    """Only a worker passes an `observer`. What is put on `held` is closed after the last request.

    Raises `ServeError`.
    """
    gateway, keys = settings.gateway, Keyring(shared.record_keys)
    spool = Spool(settings.state.spool, keys.signing, settings.max_spool_bytes, writers=gateway.workers + 1)
    recorder = Recorder(held.enter_context(closing(spool)), keys)
    try:
        # A worker must not start afresh where the file has gone: the supervisor still has it open, and puts it back.
        store = shared.live.open(settings.state.live, may_create=observer is None)
    except StoreError as error:
        raise ServeError(str(error)) from None
    await held.enter_async_context(_connected(store, observer))
    router = Router(
        settings.identity,
        gateway.max_body_bytes,
        names_upstream=gateway.default_upstream is not None,
        recorder=recorder,
        observer=observer,
        signals=Signals(store, shared.live.secret, has_identities=settings.identity.mode is not None),
    )
    held.push_async_callback(router.close)
    return Deciding(router, recorder, store, spool)


@asynccontextmanager
async def _connected(store: Store, observer: Observer | None) -> AsyncIterator[None]:
    """Connects the store, and keeps reconnecting it. A worker also tidies it, and counts lost outcomes."""

    async def tidy() -> None:
        with suppress(StoreError):
            await store.reconnect()
        # Tidy even while Valkey is away, since this host's own file still grows.
        if observer:
            with suppress(StoreError):
                observer.lost(await store.tidy(time()))

    async def keep_tidy() -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            await tidy()

    await tidy()
    task = asyncio.create_task(keep_tidy())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        await store.close()
