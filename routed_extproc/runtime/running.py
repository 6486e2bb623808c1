"""Runs a router or a publisher as a process."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvloop

from routed_extproc.runtime.settings import ServeError

_log = logging.getLogger(__name__)


def run_until_signal(serving: Coroutine[Any, Any, None], *refusals: type[Exception]) -> None:
    """Returns on SIGTERM or SIGINT; a second signal cuts the clean-up short.

    `refusals` are errors whose text is written for the operator. From whichever task, they end as one `ServeError`.
    """
    expected: tuple[type[Exception], ...] = (ServeError, *refusals)
    try:
        uvloop.run(_until_signal(serving))
    except* expected as group:
        failure = ServeError(*map(str, group.exceptions))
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
