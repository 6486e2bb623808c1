"""Tagged requests under randomly mixed faults, reconciled with the records: `make faults`."""

import time
from collections.abc import Callable


class MissError(Exception):
    """The service broke a promise. The message says which."""


def expect(what: str, condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise MissError(f"not within {seconds:g} s: {what}")
        time.sleep(0.1)
