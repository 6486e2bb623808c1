"""A body that waits for room stays with a real Envoy."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

from routed_extproc.extproc import limits
from tests.gateway.test_fail_closed import CHAT, LIMIT, TO_EU, gateway_with, wait_for_router
from tests.support.envoy import Script, eventually, router


def test_an_upload_of_unknown_length_waits_and_a_caller_that_hangs_up_leaves_the_queue(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MEDIUM_BODIES_BYTES", LIMIT)
    script, go_on, refusals = Script(TO_EU), [], []

    async def held_up(_):
        while not go_on:  # noqa: ASYNC110 - it is set from another thread
            await asyncio.sleep(0.01)
        return TO_EU

    with (
        gateway_with(tmp_path) as gateway,
        router(script, gateway.extproc, on_refusal=refusals.append) as server,
        ThreadPoolExecutor(2) as clients,
    ):
        wait_for_router(gateway)
        script.verdict, script.seen, queue = held_up, [], server._budget._medium._waiting
        first = clients.submit(gateway.client.post, CHAT, content=b"a" * LIMIT)
        eventually(lambda: script.seen)
        with socket.create_connection((gateway.client.base_url.host, gateway.client.base_url.port)) as leaver:
            leaver.sendall(f"POST {CHAT} HTTP/1.1\r\nhost: a\r\ncontent-length: {LIMIT}\r\n\r\n{'b' * LIMIT}".encode())
            eventually(lambda: queue)
        eventually(lambda: not queue)
        assert refusals == []
        chunked = clients.submit(gateway.client.post, CHAT, content=iter([b"c" * LIMIT]))
        eventually(lambda: queue)
        go_on.append(True)
        assert (first.result().status_code, chunked.result().status_code) == (200, 200)
        assert [received.body[:1] for received in gateway.provider.take()] == [b"a", b"c"]
