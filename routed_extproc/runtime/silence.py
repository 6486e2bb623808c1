"""How long a child process has given no sign of life."""

import asyncio
from collections.abc import Callable

_TICK_SECONDS = 0.25
_SUSPECT_SECONDS = 3


class Silence:
    """Counted in ticks of our own loop, and not by a clock: time in which we were stalled is not held against it."""

    def __init__(self) -> None:
        self._seconds = 0.0

    @property
    def suspect(self) -> bool:
        """Whether it is too long for the process to count as serving."""
        return self._seconds >= _SUSPECT_SECONDS

    def end(self) -> None:
        self._seconds = 0.0

    async def outlasts(self, patience: Callable[[], float]) -> None:
        """Counts, and returns once it has lasted that many seconds."""
        while self._seconds < patience():
            await asyncio.sleep(_TICK_SECONDS)
            self._seconds += _TICK_SECONDS
