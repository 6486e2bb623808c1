"""The heuristic detectors as a classifier: small texts at once, large ones off the event loop."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from classifiers.heuristic import Heuristics
from classifiers.texts import Texts
from decision.findings import Findings

# The hand-over to a thread costs about 0.3 ms of CPU. Up to this size that is a large share of the scan; above it,
# new text or near-matches could hold the event loop for tens of milliseconds.
_INLINE_BYTES = 64 * 1024
# Far above the time that a scan takes, so that a large request or a busy host changes no decision.
_BASE_SECONDS = 5.0
_SECONDS_PER_BYTE = 2.0 / 2**20


class HeuristicClassifier:
    """Compiles what each text needs as it comes. A server calls `classifiers.heuristic.warm_up` once it is made."""

    name = "heuristic"

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._heuristics = Heuristics(patterns)
        self._threads = ThreadPoolExecutor(4, thread_name_prefix="scan")

    async def classify(self, texts: Texts) -> Findings:
        size = texts.size
        if size <= _INLINE_BYTES:
            return self._heuristics.scan(texts)
        async with asyncio.timeout(_BASE_SECONDS + size * _SECONDS_PER_BYTE):
            return await asyncio.wrap_future(self._threads.submit(self._heuristics.scan, texts))

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
