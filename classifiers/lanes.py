"""Long work on a request's text, done a slice at a time so that the event loop serves other requests in between.

Not in threads: those fight the loop for the GIL, which costs more CPU and makes small requests no quicker. There are
two lanes, each with one job at a time: one for large texts, and one for the rest, which need not wait for those.
"""

import asyncio
from collections.abc import Callable
from functools import lru_cache
from time import perf_counter
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")

# Up to this size, work is done at once. Above it, new text or near-matches could hold the loop for tens of ms.
INLINE_BYTES = 64 * 1024
LARGE_BYTES = 2**20

# A break costs CPU even if nobody uses it, so slices grow for as long as nobody does.
_SHORTEST_SLICE_SECONDS = 0.0005
_LONGEST_SLICE_SECONDS = 0.004
_UNUSED_BREAK_SECONDS = 0.0005
# Of the time that others take. After a while it is as much, so that a flood of them cannot make a job time out.
_LEAST_SHARE = 0.25
_PATIENT_SECONDS = 1.0
# gRPC takes several turns of the loop to hand over one message.
_TURNS_IN_A_BREAK = 10


class _Job(greenlet):
    __slots__ = ("until",)
    until: float

    def step_out(self, errand: Callable[[], object] | None = None) -> Any:
        assert self.parent is not None
        return self.parent.switch(errand)


async def in_lane(size: int, work: Callable[[], T]) -> T:
    """`size` is the most bytes that `work` may have to read. Cancelling ends the work where it last paused."""
    async with _lane(asyncio.get_running_loop(), size > LARGE_BYTES):
        job = _Job(lambda _: work())
        try:
            brought, seconds, started = None, _LONGEST_SLICE_SECONDS / 2, perf_counter()
            while True:
                job.until = perf_counter() + seconds
                handed = job.switch(brought)
                if job.dead:
                    result: T = handed
                    return result
                if handed:
                    brought = await asyncio.to_thread(handed)
                else:
                    seconds = _next_slice(seconds, await _take_a_break(), perf_counter() - started)
        finally:
            if not job.dead:
                job.throw()


def pause() -> None:
    """For each loop whose length a caller decides. Outside a lane it does nothing."""
    job = getcurrent()
    if type(job) is _Job and perf_counter() > job.until:
        job.step_out()


def aside(errand: Callable[[], T]) -> T:
    """For a long call that cannot pause, but releases the GIL. In a lane it is made in a thread."""
    job = getcurrent()
    result: T = job.step_out(errand) if type(job) is _Job else errand()
    return result


def _next_slice(last: float, last_break: float, age: float) -> float:
    if last_break <= _UNUSED_BREAK_SECONDS:
        return min(2 * last, _LONGEST_SLICE_SECONDS)
    return max(_SHORTEST_SLICE_SECONDS, last_break * (_LEAST_SHARE if age < _PATIENT_SECONDS else 1))


async def _take_a_break() -> float:
    """Returns how long it took."""
    started = perf_counter()
    for _ in range(_TURNS_IN_A_BREAK):
        await asyncio.sleep(0)
    return perf_counter() - started


@lru_cache(maxsize=8)
def _lane(_loop: asyncio.AbstractEventLoop, _large: bool) -> asyncio.Lock:
    return asyncio.Lock()
