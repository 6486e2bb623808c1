"""Keeps requests that arrived together in step with each other."""

import asyncio
from collections.abc import Awaitable


def let_others_catch_up() -> Awaitable[None]:
    """For the end of a step. A step's code fits in a core's cache and the whole path's does not, so a busy worker
    spends less when all its requests take one step before any takes the next. An idle one goes on at once."""
    return asyncio.sleep(0)
