"""Puts a router together, the same way in a worker and in the supervisor."""

from contextlib import AsyncExitStack, closing

from routed_extproc.records.keys import Keyring
from routed_extproc.records.recorder import Recorder
from routed_extproc.records.spool import Spool
from routed_extproc.router import Router
from routed_extproc.runtime.messages import Shared
from routed_extproc.runtime.settings import Settings
from routed_extproc.telemetry.observer import Observer


def open_router(settings: Settings, shared: Shared, held: AsyncExitStack, observer: Observer | None = None) -> Router:
    """What is put on `held` is closed after the last request."""
    gateway, keys = settings.gateway, Keyring(shared.record_keys)
    spool = Spool(settings.state.spool, keys.signing, settings.max_spool_bytes, writers=gateway.workers + 1)
    router = Router(
        settings.identity,
        gateway.max_body_bytes,
        lists_models=gateway.default_upstream is None,
        recorder=Recorder(held.enter_context(closing(spool)), keys),
        observer=observer,
    )
    held.push_async_callback(router.close)
    return router
