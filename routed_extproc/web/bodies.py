"""Reads request bodies within limits of size, memory and time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from routed_extproc.extproc.limits import BodyBudget
from routed_extproc.ground.refusals import Problem, Refusal, too_large

UPLOAD_SECONDS = 60


class Bodies:
    def __init__(self, max_body_bytes: int) -> None:
        self._max_body_bytes = max_body_bytes
        self._budget = BodyBudget(max_body_bytes)

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        """The body counts against the budget until the block ends. One of unknown length counts as the largest."""
        chunked = "transfer-encoding" in request.headers
        size = self._max_body_bytes if chunked else int(request.headers.get("content-length", 0))
        await self._budget.wait_for(size)
        try:
            yield await self._receive(request)
        finally:
            self._budget.give_back(size)

    async def _receive(self, request: Request) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > self._max_body_bytes:
                        raise too_large(self._max_body_bytes)
        except TimeoutError:
            raise HTTPException(408, f"The body did not arrive within {UPLOAD_SECONDS} seconds.") from None
        except ClientDisconnect:
            raise Refusal(Problem.INVALID_REQUEST, "The body was cut short.") from None
        return bytes(body)
