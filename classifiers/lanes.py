"""Keeps large bodies from filling a worker's memory or holding its event loop.

A request is read and classified in a lane, which limits how many bodies are open at once. Its work there is done a
slice at a time, and the loop serves other requests in between. Threads would fight the loop for the GIL, which costs
more CPU and makes small requests no quicker.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import lru_cache
from time import perf_counter, thread_time
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

from classifiers.waiting import WAIT_SECONDS, Room

T = TypeVar("T")

# A body up to this size needs no lane. Above it, new text or near-matches could hold the loop for tens of ms.
INLINE_BYTES = 64 * 1024
# Bodies above this size have a lane of their own, so that the others do not wait for them.
LARGE_BYTES = 2**20
# How much a lane has open at once. A body that is larger has the lane to itself.
_LANE_BYTES = 4 * 2**20

_SHORTEST_SLICE_SECONDS = 0.0005
_FIRST_SLICE_SECONDS = 0.002
_LONGEST_SLICE_SECONDS = 0.004
# A break that is over so soon was of use to nobody.
_UNUSED_BREAK_SECONDS = 0.0005
# A slice as a share of the break before it. Work that is older than `_PATIENT_SECONDS` gets as much as the break took,
# so that a flood of small requests cannot starve it.
_LEAST_SHARE = 0.25
_PATIENT_SECONDS = 1.0
# gRPC takes several turns of the loop to hand over one message.
_TURNS_IN_A_BREAK = 10

_is_small = ContextVar("is_small", default=False)


class _Lanes:
    """Those of one event loop."""

    def __init__(self) -> None:
        self.medium, self.large = Room("lane", _LANE_BYTES), Room("lane", _LANE_BYTES)
        # However much work is under way, a break follows each slice.
        self.next_slice = asyncio.Lock()


class _Job(greenlet):
    __slots__ = ("until",)
    until: float

    def step_out(self, errand: Callable[[], object] | None = None) -> Any:
        assert self.parent is not None
        return self.parent.switch(errand)


@asynccontextmanager
async def lane(size: int, wait_seconds: float = WAIT_SECONDS) -> AsyncIterator[None]:
    """Goes around all the work on a body of `size` bytes. Raises `OverloadedError` if its turn does not come."""
    if size <= INLINE_BYTES:
        token = _is_small.set(True)
        try:
            yield
        finally:
            _is_small.reset(token)
        return
    lanes, amount = _lanes_of(asyncio.get_running_loop()), min(size, _LANE_BYTES)
    room = lanes.large if size > LARGE_BYTES else lanes.medium
    await room.wait_for(amount, wait_seconds)
    try:
        yield
    finally:
        room.give_back(amount)


async def in_slices(work: Callable[[], T], cpu_seconds: float = math.inf) -> T:
    """Raises `TimeoutError` once `work` itself has used `cpu_seconds`. Cancelling ends it where it last paused.

    For a small body it simply calls `work`.
    """
    if _is_small.get():
        return work()
    job = _Job(lambda _: work())
    try:
        brought, seconds, started = None, _FIRST_SLICE_SECONDS, perf_counter()
        while True:
            job.until, cpu_before = perf_counter() + seconds, thread_time()
            handed = job.switch(brought)
            if job.dead:
                result: T = handed
                return result
            if (cpu_seconds := cpu_seconds - (thread_time() - cpu_before)) < 0:
                raise TimeoutError
            if handed:
                brought, spent = await asyncio.to_thread(_timed, handed)
                cpu_seconds -= spent
            else:
                seconds = _next_slice(seconds, await _take_a_break(), perf_counter() - started)
    finally:
        if not job.dead:
            job.throw()


def pause() -> None:
    """Call it in each loop whose length a caller decides. Outside `in_slices` it does nothing."""
    job = getcurrent()
    if type(job) is _Job and perf_counter() > job.until:
        job.step_out()


def aside(errand: Callable[[], T]) -> T:
    """For a long call that cannot pause, but releases the GIL. Under `in_slices` it is made in a thread."""
    job = getcurrent()
    result: T = job.step_out(errand) if type(job) is _Job else errand()
    return result


def _timed(errand: Callable[[], T]) -> tuple[T, float]:
    before = thread_time()
    return errand(), thread_time() - before


def _next_slice(last: float, last_break: float, age: float) -> float:
    """A break costs CPU even if nobody uses it, so slices grow for as long as nobody does."""
    if last_break <= _UNUSED_BREAK_SECONDS:
        return min(2 * last, _LONGEST_SLICE_SECONDS)
    return max(_SHORTEST_SLICE_SECONDS, last_break * (_LEAST_SHARE if age < _PATIENT_SECONDS else 1))


async def _take_a_break() -> float:
    """Returns how long it took, without the wait for the slices of other work."""
    async with _lanes_of(asyncio.get_running_loop()).next_slice:
        started = perf_counter()
        for _ in range(_TURNS_IN_A_BREAK):
            await asyncio.sleep(0)
        return perf_counter() - started


@lru_cache(maxsize=8)
def _lanes_of(_loop: asyncio.AbstractEventLoop) -> _Lanes:
    return _Lanes()
