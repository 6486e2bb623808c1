"""Queues for what a worker has only so much of, and a deadline that leaves out delays of the worker's own making.

A request that has waited too long is refused. It never counts as a classifier's failure, because that would let a flood
of requests switch the classifier off.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import perf_counter, thread_time
from typing import Literal, TypeAlias

# What a request was waiting for. `decision` is for one that had its turn, and still ran out of time.
Wait: TypeAlias = Literal["memory", "lane", "model", "decision"]

WAIT_SECONDS = 7.0
MOST_WAITING = 1024


class OverloadedError(Exception):
    def __init__(self, waiting_for: Wait) -> None:
        super().__init__(waiting_for)
        self.waiting_for = waiting_for


class Room:
    """So many bytes, threads or connections, handed out in order of arrival. Use it from one event loop."""

    def __init__(self, name: Wait, capacity: int) -> None:
        self._name = name
        self._free = capacity
        self._waiting: dict[asyncio.Future[None], int] = {}

    def take(self, amount: int) -> None:
        """Raises `OverloadedError` rather than wait."""
        if not self._has(amount):
            raise OverloadedError(self._name)
        self._free -= amount

    async def wait_for(self, amount: int, seconds: float = WAIT_SECONDS) -> float:
        """Takes `amount`, and returns how long it waited. Raises `OverloadedError`."""
        if self._has(amount) or len(self._waiting) >= MOST_WAITING:
            self.take(amount)
            return 0.0
        started, turn = perf_counter(), asyncio.get_running_loop().create_future()
        self._waiting[turn] = amount
        try:
            async with asyncio.timeout(seconds):
                await turn
        except BaseException as error:
            # Its turn may have come just as it gave up. If not, those behind it may fit now.
            self._waiting.pop(turn, None)
            self.give_back(amount if turn.done() and not turn.cancelled() else 0)
            if isinstance(error, TimeoutError):
                raise OverloadedError(self._name) from None
            raise
        return perf_counter() - started

    def give_back(self, amount: int) -> None:
        self._free += amount
        while self._waiting:
            turn, wanted = next(iter(self._waiting.items()))
            if not turn.cancelled():
                if wanted > self._free:
                    return
                self._free -= wanted
                turn.set_result(None)
            del self._waiting[turn]

    def _has(self, amount: int) -> bool:
        return not amount or (amount <= self._free and not self._waiting)


@asynccontextmanager
async def idle_timeout(seconds: float) -> AsyncIterator[None]:
    """As `asyncio.timeout`, but its clock stops while the event loop works: an answer may be lying there unread."""
    loop, ends = asyncio.get_running_loop(), _idle_clock() + seconds
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if (left := ends - _idle_clock()) > 0:
            timer = loop.call_later(max(left, 0.001), check)
        else:
            timeout.reschedule(0)

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(seconds, check)
        try:
            yield
        finally:
            timer.cancel()


def _idle_clock() -> float:
    return perf_counter() - thread_time()
