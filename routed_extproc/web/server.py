"""Runs the HTTP application on the supervisor's event loop."""

import asyncio
import math
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from routed_extproc.ground.addresses import ServeError
from routed_extproc.ground.contract import CERTIFICATE_FILE, KEY_FILE

# How long a closed connection may take to send its last bytes during a stop.
_LINGER_SECONDS = 1


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the supervisor handles signals

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        dropping = asyncio.create_task(self._drop_closed_connections())
        try:
            await super().shutdown(sockets)
        finally:
            dropping.cancel()

    async def _drop_closed_connections(self) -> None:
        """Closing TLS waits 30 s for the client's reply, which an idle client never sends."""
        while True:
            closed = [each.transport for each in self.server_state.connections if each.transport.is_closing()]
            await asyncio.sleep(_LINGER_SECONDS)
            for transport in closed:
                transport.abort()


class HttpServer:
    """Serves on `listener` while it is entered."""

    def __init__(self, app: FastAPI, listener: socket.socket, tls_dir: Path | None, grace_seconds: float) -> None:
        tls = _tls_context(tls_dir) if tls_dir else None
        config = uvicorn.Config(
            app,
            ssl_context_factory=(lambda *_: tls) if tls else None,
            timeout_graceful_shutdown=math.ceil(grace_seconds),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            headers=[("x-content-type-options", "nosniff")],
        )
        self._server = _Uvicorn(config)
        self._listener = listener

    async def __aenter__(self) -> None:
        self._serving = asyncio.create_task(self._server.serve([self._listener]))

    def shorten_grace(self, seconds: float) -> None:
        self._server.config.timeout_graceful_shutdown = math.ceil(seconds)

    async def __aexit__(self, *_: object) -> None:
        self._server.should_exit = True
        await self._serving


def _tls_context(directory: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(directory / CERTIFICATE_FILE, directory / KEY_FILE, password="")
    except OSError as error:
        raise ServeError(
            f"cannot use --tls-dir {directory}: {error.strerror}. It needs {CERTIFICATE_FILE} and its unencrypted "
            f"{KEY_FILE}, in PEM."
        ) from None
    return context
