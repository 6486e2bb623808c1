"""Takes the small requests of a busy worker through their steps together.

One step's code and tables fit in a core's cache, and the whole path's do not. So a request costs far less when all take
one step before any takes the next. A request waits only for others that are already on their way in: on an idle worker
it waits for nothing.
"""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar

# Past this, a body's own text pushes the code out of the cache, and its time would hold up the rest.
LARGEST_BODY_BYTES = 16 * 1024
_MOST_REQUESTS = 16
_LONGEST_WAIT_SECONDS = 0.01
# A short convoy saves less than its wait costs. gRPC does not show its queue, so only trying tells: after so many short
# ones in a row, so many requests go alone before the next try.
_WORTHWHILE = 8
_SHORT_IN_A_ROW = 6
_REST_REQUESTS = 100

_in_company = ContextVar("in_company", default=False)


class Convoy:
    def __init__(self, has_deadlines: Callable[[], bool] = lambda: False) -> None:
        """While requests have deadlines they go alone. In a convoy all would start theirs at once, and each would spend
        it on the work of the others."""
        self._has_deadlines = has_deadlines
        self._expected: set[object] = set()
        self._waiting: list[asyncio.Future[bool]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._short_in_a_row = 0
        self._resting = 0

    def expect(self, request: object) -> None:
        """For one whose stream has opened. It must `join`, or be forgotten."""
        if not self._has_deadlines():
            self._expected.add(request)

    def forget(self, request: object) -> None:
        """For one that will not join, or not soon."""
        self._expected.discard(request)
        if self._waiting and not self._expected:
            self._leave()

    async def join(self, request: object) -> None:
        """Returns when the convoy leaves."""
        self._expected.discard(request)
        if self._resting:
            self._resting -= 1
            return
        if not (self._expected or self._waiting):
            return
        loop = asyncio.get_running_loop()
        self._waiting.append(departure := loop.create_future())
        if not self._expected or len(self._waiting) >= _MOST_REQUESTS:
            self._leave()
        elif self._timer is None:
            self._timer = loop.call_later(_LONGEST_WAIT_SECONDS, self._give_up)
        _in_company.set(await departure)

    def _give_up(self) -> None:
        # Or one slow upload would hold up every request until it ended.
        self._expected.clear()
        self._leave()

    def _leave(self) -> None:
        if self._timer:
            self._timer.cancel()
        waiting, self._waiting, self._timer = self._waiting, [], None
        self._short_in_a_row = self._short_in_a_row + 1 if len(waiting) < _WORTHWHILE else 0
        if self._short_in_a_row >= _SHORT_IN_A_ROW:
            self._resting = _REST_REQUESTS
        for departure in waiting:
            if not departure.done():
                departure.set_result(len(waiting) > 1)


async def keep_in_step() -> None:
    """For the end of a step."""
    if _in_company.get():
        await asyncio.sleep(0)
