"""The time that deleting goes by, which a wall clock that jumps ahead for a while does not move."""

import logging
import time
from datetime import UTC, datetime

_SETTLE_SECONDS = 3600
_STEP_SECONDS = 60

_log = logging.getLogger(__name__)


class SteadyClock:
    """Believes the wall clock at start, and after a step once that has lasted. Ask it often."""

    def __init__(self) -> None:
        self._stepped_at = time.monotonic()
        # Both are the wall clock less the monotonic one.
        self._believed = self._seen = time.time() - self._stepped_at

    def now(self) -> datetime:
        """Never later than the wall clock."""
        running = time.monotonic()
        offset = time.time() - running
        if abs(offset - self._seen) > _STEP_SECONDS:
            _log.warning("the clock was stepped", extra={"seconds": round(offset - self._seen)})
            self._stepped_at = running
        self._seen = offset
        if abs(offset - self._believed) <= _STEP_SECONDS or running - self._stepped_at >= _SETTLE_SECONDS:
            self._believed = offset
        return datetime.fromtimestamp(running + min(offset, self._believed), UTC)
