"""Threads for inference. Work waits for a thread, and its deadline starts when it has one."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from classifiers.waiting import WAIT_SECONDS, Room, idle_timeout

T = TypeVar("T")


class Pool:
    def __init__(self, name: str, deadline_seconds: float, threads: int | None = None) -> None:
        threads = threads or min(4, max(2, os.cpu_count() or 1))
        self._deadline = deadline_seconds
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._threads = Room("model", threads)

    async def run(self, work: Callable[[], T], wait_seconds: float = WAIT_SECONDS) -> T:
        """Raises `TimeoutError` past the deadline, and `OverloadedError` if no thread comes free."""
        await self._threads.wait_for(1, wait_seconds)
        running = asyncio.get_running_loop().run_in_executor(self._executor, work)
        # A run that missed its deadline cannot be stopped, so it keeps its thread until it ends.
        running.add_done_callback(self._release)
        async with idle_timeout(self._deadline):
            return await asyncio.shield(running)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _release(self, running: asyncio.Future[T]) -> None:
        self._threads.give_back(1)
        if not running.cancelled():
            running.exception()  # or asyncio would log one that came too late for its caller
