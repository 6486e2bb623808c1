"""The process that `routed operator` starts."""

import asyncio
import logging
import socket
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from fastapi import FastAPI

from routed_extproc.ground.addresses import Address, ServeError
from routed_extproc.ground.contract import CERTIFICATE_FILE, KEY_FILE
from routed_extproc.kubernetes import webhook
from routed_extproc.kubernetes.cluster import Cluster
from routed_extproc.kubernetes.reconciler import Reconciler
from routed_extproc.publisher.publishing import Signer, bare_app, publisher_app
from routed_extproc.runtime import listeners
from routed_extproc.web.server import HttpServer

_GRACE_SECONDS = 10
_CERTIFICATE_POLL_SECONDS = 2

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Addresses:
    http: Address
    webhook: Address
    # None: no webhook.
    webhook_tls_dir: Path | None


async def operate(cluster: Cluster, signer: Signer, resign_seconds: float, addresses: Addresses) -> None:
    """Runs until it is cancelled. Raises `ServeError`."""
    reconciler = Reconciler(cluster, signer, resign_seconds)
    async with AsyncExitStack() as held:
        held.push_async_callback(cluster.close)
        listener = held.enter_context(listeners.bind(addresses.http, "--http-addr"))
        app = publisher_app(lambda: reconciler.published, reconciler.unready)
        await held.enter_async_context(HttpServer(app, listener, None, _GRACE_SECONDS))
        tls_dir = addresses.webhook_tls_dir
        webhook_listener = held.enter_context(listeners.bind(addresses.webhook, "--webhook-addr")) if tls_dir else None
        async with asyncio.TaskGroup() as tasks:
            if tls_dir and webhook_listener:
                tasks.create_task(_serve_webhook(bare_app(webhook.routes(cluster)), webhook_listener, tls_dir))
            tasks.create_task(reconciler.run())
            _log.info("started", extra={"http": str(addresses.http), "namespaces": cluster.namespaces})


async def _serve_webhook(app: FastAPI, listener: socket.socket, tls_dir: Path) -> None:
    """Takes up each renewed certificate. The listener stays open meanwhile, so that no connection is refused."""

    def load() -> tuple[list[bytes], HttpServer]:
        return _pair(tls_dir), HttpServer(app, listener.dup(), tls_dir, _GRACE_SECONDS)

    try:
        pair, server = load()
    except (OSError, ServeError):
        raise ServeError(
            f"--webhook-tls-dir {tls_dir} must hold {CERTIFICATE_FILE} and its unencrypted {KEY_FILE}, in PEM."
        ) from None
    while True:
        async with (running := server):
            while server is running:
                await asyncio.sleep(_CERTIFICATE_POLL_SECONDS)
                with suppress(OSError, ServeError):  # half of a new pair: keep the old one, and look again
                    if _pair(tls_dir) != pair:
                        pair, server = load()
        _log.info("webhook certificate renewed")


def _pair(tls_dir: Path) -> list[bytes]:
    return [(tls_dir / name).read_bytes() for name in (CERTIFICATE_FILE, KEY_FILE)]
