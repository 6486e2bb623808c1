"""The HTTP server's stop."""

import asyncio
import socket

import httpx
import uvloop
from fastapi import FastAPI

from routed_extproc.web.server import HttpServer
from tests.support.certificates import Authority


def test_a_stop_waits_for_an_answer_but_not_for_an_idle_tls_connection(tmp_path, caplog):
    authority, app = Authority(), FastAPI()
    asked, answer = asyncio.Event(), asyncio.Event()

    @app.get("/slow")
    async def slow():
        asked.set()
        await answer.wait()
        return "whole"

    async def stop_between_requests(listener, idle, busy):
        server = HttpServer(app, listener, authority.issue(tmp_path / "tls"), grace_seconds=20)
        await server.__aenter__()
        assert (await asyncio.to_thread(idle.get, "/none")).status_code == 404
        waiting = asyncio.create_task(asyncio.to_thread(busy.get, "/slow"))
        await asked.wait()
        stopping = asyncio.create_task(server.__aexit__())
        connections = server._server.server_state.connections
        while len(connections) > 1 and not stopping.done():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        answer.set()
        await stopping
        return (await waiting).json()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings = {"base_url": f"https://127.0.0.1:{listener.getsockname()[1]}", "trust_env": False, "timeout": 60}
        with (
            httpx.Client(verify=authority.client_context(), **settings) as idle,
            httpx.Client(verify=authority.client_context(), **settings) as busy,
        ):
            assert uvloop.run(stop_between_requests(listener, idle, busy)) == "whole"
    assert "graceful shutdown exceeded" not in caplog.text
