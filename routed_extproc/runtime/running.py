"""Runs a router or a publisher as a process, which ends on time whatever hangs."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvloop

from routed_extproc.ground.addresses import ServeError
from routed_extproc.telemetry import logs

# The time beyond the grace period in which children end and the last records are loaded.
CLEAN_UP_SECONDS = 15
# Python waits for every thread as it exits, even one that waits for a frozen database.
_EXIT_SECONDS = 2

_log = logging.getLogger(__name__)


def run_until_signal(serving: Coroutine[Any, Any, None], *refusals: type[Exception], grace: float = 0) -> None:
    """Returns on SIGTERM or SIGINT; a second signal cuts the clean-up short.

    `refusals` are errors whose text is written for the operator. From whichever task, they end as one `ServeError`.
    """
    expected: tuple[type[Exception], ...] = (ServeError, *refusals)
    try:
        uvloop.run(_until_signal(serving, grace))
    except* expected as group:
        failure = ServeError(*map(str, group.exceptions))
    else:
        return
    if not logs.flush():
        exit_within(0, status=1)  # printing the failure would block too
    raise failure


def exit_within(seconds: float, status: int) -> None:
    """Ends the process with `status` if it is still running after `seconds`."""
    timer = threading.Timer(seconds, _exit, [status])
    timer.daemon = True
    timer.start()


def _exit(status: int) -> None:
    _log.warning("exiting without waiting for what hangs")
    logs.outbox().flush(0.5)
    os._exit(status)


async def _until_signal(serving: Coroutine[Any, Any, None], grace: float) -> None:
    task = asyncio.create_task(serving)

    def stop() -> None:
        nonlocal grace
        exit_within(grace + CLEAN_UP_SECONDS, status=0)
        grace = 0
        task.cancel()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await task
    _log.info("stopped")
    exit_within(_EXIT_SECONDS, status=0)
