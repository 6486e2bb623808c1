"""Runs a publisher as a process."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvloop

from routed_extproc.runtime.settings import ServeError
from routed_extproc.snapshots.errors import SnapshotError

_log = logging.getLogger(__name__)


def run_until_signal(serving: Coroutine[Any, Any, None]) -> None:
    """Returns on SIGTERM or SIGINT. Raises `SnapshotError` for whatever the operator has to fix."""
    try:
        uvloop.run(_until_signal(serving))
    except* (ServeError, SnapshotError) as refusals:
        failure = SnapshotError("\n".join(map(str, refusals.exceptions)))
    else:
        return
    raise failure


async def _until_signal(serving: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(serving)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task
    _log.info("stopped")
