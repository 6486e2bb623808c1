"""How long a child process has given no sign of life."""

import asyncio
from collections.abc import Callable

_TICK_SECONDS = 0.25
_SUSPECT_SECONDS = 3


class Silence:
    """Counts ticks of our own event loop, not clock time, so that a stall of ours is not blamed on the child."""

    def __init__(self) -> None:
        self._seconds = 0.0

    @property
    def suspect(self) -> bool:
        """Whether the child has been silent for too long to count as serving."""
        return self._seconds >= _SUSPECT_SECONDS

    def end(self) -> None:
        self._seconds = 0.0

    async def outlasts(self, patience: Callable[[], float]) -> None:
        """Returns once the silence has lasted `patience()` seconds."""
        while self._seconds < patience():
            await asyncio.sleep(_TICK_SECONDS)
            self._seconds += _TICK_SECONDS
