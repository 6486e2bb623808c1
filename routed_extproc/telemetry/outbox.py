"""Carries log lines to standard error in a thread, so that a reader that has stalled holds up nothing else.

The descriptor stays blocking: its mode is shared with whoever started us. The library's `QueueListener` would write
line by line, and wait for ever at exit.
"""

import fcntl
import os
import select
import termios
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

_STDERR = 2
_MOST_WAITING = 4096
_PIPE_BYTES = 2**16
_RETRY_SECONDS = 1


class Outbox:
    """`notice` makes the line that says how many were dropped."""

    def __init__(self, notice: Callable[[int], bytes]) -> None:
        self._notice = notice
        # Lines to write, and an event for each `flush` that waits for the lines before it.
        self._waiting: SimpleQueue[bytes | threading.Event] = SimpleQueue()
        self._counting = threading.RLock()
        self.dropped = 0
        # Counted for the metric only: workers log their own notices.
        self.dropped_by_workers = 0
        self._told = 0
        self._torn = False
        threading.Thread(target=self._work, name="log", daemon=True).start()

    def put(self, line: bytes) -> None:
        """Never waits. The line ends in a newline."""
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put(line)
        else:
            self.count_dropped(1)

    def count_dropped(self, lines: int) -> None:
        with self._counting:
            self.dropped += lines

    def flush(self, seconds: float) -> bool:
        """Waits for the queued lines to be written. Returns False if that takes longer than `seconds`."""
        self._waiting.put(reached := threading.Event())
        return reached.wait(seconds)

    def _work(self) -> None:
        batch, room = bytearray(), 0
        while True:
            try:
                item = self._waiting.get(block=not batch, timeout=_RETRY_SECONDS)
            except Empty:
                item = None
            if not isinstance(item, bytes) or len(batch) + len(item) > room:
                if batch:
                    self.count_dropped(self._write(bytes(batch)).count(b"\n"))
                    batch.clear()
                self._tell_of_dropped()
                room = _room()
            if isinstance(item, bytes):
                batch += item
            elif item:
                item.set()

    def _tell_of_dropped(self) -> None:
        dropped = self.dropped
        if dropped > self._told and not self._write(self._notice(dropped - self._told)):
            self._told = dropped

    def _write(self, lines: bytes) -> bytes:
        """Returns what a closed pipe or a full disk did not take."""
        with suppress(OSError):
            if self._torn:
                self._torn = not _write_some(b"\n")
            while lines:
                written = _write_some(lines)
                self._torn, lines = not lines.endswith(b"\n", 0, written), lines[written:]
        return lines


def _write_some(data: bytes) -> int:
    while True:
        try:
            return os.write(_STDERR, data)
        except BlockingIOError:  # another holder of the descriptor has changed its mode
            select.select([], [_STDERR], [])


def _room() -> int:
    """How much goes into a pipe whole or not at all, so that an exit leaves no half line there.

    Lines go in batches because each write gives up the GIL, and may wait 5 ms to get it back.
    """
    with suppress(OSError):
        if any(fcntl.ioctl(_STDERR, termios.FIONREAD, bytes(4))):
            return select.PIPE_BUF
    return _PIPE_BYTES
