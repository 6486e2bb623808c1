"""The threads for text that would hold up the event loop.

Each thread that runs Python makes the loop wait for the GIL, and adds no speed. So there are only two: one for large
texts, and one for the rest, which then need not wait for those.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# The hand-over to a thread costs about 0.3 ms of CPU. Up to this size that is a large share of the work; above it,
# new text or near-matches could hold the event loop for tens of milliseconds.
INLINE_BYTES = 64 * 1024
LARGE_BYTES = 2**20

_MEDIUM = ThreadPoolExecutor(1, thread_name_prefix="medium-text")
_LARGE = ThreadPoolExecutor(1, thread_name_prefix="large-text")


async def in_lane(size: int, work: Callable[[], T]) -> T:
    """`size` is the most bytes that `work` may have to read."""
    return await asyncio.get_running_loop().run_in_executor(_LARGE if size > LARGE_BYTES else _MEDIUM, work)
