"""Threads for inference. Work that could not finish in time is refused at once."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from classifiers.interface import ClassifierError

T = TypeVar("T")

_MAX_ADMITTED = 64
_SMOOTHING = 0.2


class Pool:
    def __init__(self, name: str, deadline_seconds: float, threads: int | None = None) -> None:
        self._deadline = deadline_seconds
        self._threads = threads or min(4, max(2, os.cpu_count() or 1))
        self._executor = ThreadPoolExecutor(self._threads, thread_name_prefix=name)
        self._lock = threading.Lock()
        self._admitted = 0
        self._typical_seconds = 0.0
        # When each busy thread began its work.
        self._started: dict[int, float] = {}

    async def run(self, work: Callable[[], T]) -> T:
        """Raises `TimeoutError` past the deadline, and `ClassifierError` when saturated."""
        with self._lock:
            if self._saturated():
                raise ClassifierError("unavailable", "every thread is busy")
            self._admitted += 1
        future = self._executor.submit(self.timed, work)
        # A run that missed its deadline still holds a thread, so it counts until it ends.
        future.add_done_callback(self._release)
        async with asyncio.timeout(self._deadline):
            return await asyncio.wrap_future(future)

    def timed(self, work: Callable[[], T]) -> T:
        """Runs `work` on this thread, and learns from it how long work takes."""
        thread = threading.get_ident()
        with self._lock:
            self._started[thread] = time.perf_counter()
        try:
            return work()
        finally:
            with self._lock:
                seconds = time.perf_counter() - self._started.pop(thread)
                typical = self._typical_seconds or seconds
                self._typical_seconds = typical + _SMOOTHING * (seconds - typical)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _saturated(self) -> bool:
        if self._admitted < self._threads:
            return False
        now = time.perf_counter()
        # If every thread has been at it for longer than is typical, then that is how long work takes now.
        seconds = max(self._typical_seconds, now - max(self._started.values(), default=now))
        rounds = self._admitted // self._threads + 1
        return self._admitted >= _MAX_ADMITTED or rounds * seconds > self._deadline

    def _release(self, _: object) -> None:
        with self._lock:
            self._admitted -= 1
