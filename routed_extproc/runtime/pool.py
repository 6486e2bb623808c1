"""The worker processes, as the supervisor sees them."""

import asyncio
import logging
import os
import socket
import sys
import time
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from typing import Self

from decision.snapshot import Snapshot
from routed_extproc.ground.addresses import ServeError
from routed_extproc.runtime.channel import Channel
from routed_extproc.runtime.messages import Ack, Command, Install, Pulse, Shared, Start, WorkerMessage
from routed_extproc.runtime.settings import WORKER_EXIT_SECONDS, Settings
from routed_extproc.runtime.silence import Silence
from routed_extproc.snapshots.ageing import Lease
from routed_extproc.telemetry import logs

# Installing a snapshot may load a model.
_INSTALL_SECONDS = 120
# Requests are read and scanned in slices, so a worker that is only busy is never silent for this long.
_SILENT_SECONDS = 10
_LONGEST_LOG_LINE = 2**24
_LONGEST_PAUSE_SECONDS = 10

_WORKER_ENVIRONMENT = {
    # gRPC's own log lines are not JSON.
    "GRPC_VERBOSITY": "NONE",
    # Left to itself, glibc keeps the memory of the largest bodies that it has seen, once for each thread. With
    # lower thresholds it would map fresh pages for every copy of a 4 MB body, which takes six times as long.
    "MALLOC_ARENA_MAX": "2",
    "MALLOC_MMAP_THRESHOLD_": str(16 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(32 * 2**20),
}

_log = logging.getLogger(__name__)


class _Process:
    def __init__(self, process: asyncio.subprocess.Process, channel: Channel[Command, WorkerMessage]) -> None:
        self._process = process
        self._channel = channel
        self.pid = process.pid
        self.pulse = Pulse(busy=True)
        self._silence = Silence()
        # None once the worker has closed its end.
        self._acks: asyncio.Queue[Ack | None] = asyncio.Queue()
        self._listening = asyncio.create_task(self._listen())
        self._watchdog = asyncio.create_task(self._watch())
        self.exited = asyncio.create_task(self._reap())

    @classmethod
    async def spawn(cls, index: int, shared: Shared) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            process = await asyncio.create_subprocess_exec(
                # -P: a folder named `decision` in the working directory must not be imported.
                *(sys.executable, "-P", "-m", f"{__package__}.worker", str(index), str(theirs.fileno())),
                stdin=asyncio.subprocess.DEVNULL,
                # We relay its log lines. If workers shared our standard error, their long lines could interleave.
                stderr=asyncio.subprocess.PIPE,
                limit=_LONGEST_LOG_LINE,
                pass_fds=[theirs.fileno(), shared.metrics],
                env={**_WORKER_ENVIRONMENT, **os.environ},
                # Ctrl-C is for the supervisor, which stops the parts in order.
                start_new_session=True,
            )
        return cls(process, await Channel.over(ours, WorkerMessage))

    @property
    def responsive(self) -> bool:
        return not (self._listening.done() or self._silence.suspect)

    async def ask(self, command: Command) -> Ack | None:
        """Returns None if the worker died or did not answer. It is then stopped, so it cannot serve an old snapshot."""
        overdue = asyncio.create_task(self._kill_when_overdue())
        try:
            with suppress(ConnectionError):
                await self._channel.send(command)
                if ack := await self._acks.get():
                    return ack
        finally:
            overdue.cancel()
        await self.stop(WORKER_EXIT_SECONDS)
        return None

    async def stop(self, seconds: float) -> None:
        self._watchdog.cancel()
        self._channel.close()
        try:
            await asyncio.wait([self.exited], timeout=seconds)
        finally:
            self._kill()
        await asyncio.wait([self.exited])

    async def _listen(self) -> None:
        with suppress(ConnectionError):
            while True:
                message = await self._channel.receive()
                self._silence.end()
                if isinstance(message, Ack):
                    self._acks.put_nowait(message)
                else:
                    logs.outbox().dropped_by_workers += message.dropped_log_lines - self.pulse.dropped_log_lines
                    self.pulse = message
        self._acks.put_nowait(None)

    async def _watch(self) -> None:
        await self._silence.outlasts(lambda: _INSTALL_SECONDS if self.pulse.busy else _SILENT_SECONDS)
        self._kill_as_hung()

    async def _kill_when_overdue(self) -> None:
        await Silence().outlasts(lambda: _INSTALL_SECONDS)
        self._kill_as_hung()

    def _kill_as_hung(self) -> None:
        _log.error("worker hangs", extra={"pid": self.pid})
        self._kill()

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.kill()

    async def _reap(self) -> int:
        assert self._process.stderr is not None
        await _pass_on(self._process.stderr)
        status = await self._process.wait()
        self._watchdog.cancel()
        self._channel.close()
        return status


async def _pass_on(log: asyncio.StreamReader) -> None:
    while not log.at_eof():
        try:
            line = await log.readline()
        except ValueError:  # the line is over the limit
            logs.outbox().count_dropped(1)
            continue
        if line.endswith(b"\n"):
            logs.outbox().put(line)
        elif line:  # its writer was killed
            logs.outbox().count_dropped(1)


class _Slot:
    """The place of one worker, which one process after another fills."""

    def __init__(self, index: int, settings: Settings, shared: Shared, snapshot: Snapshot, lease: Lease | None) -> None:
        self._index = index
        self._settings = settings
        self._shared = shared
        self._snapshot = snapshot
        self._lease = lease
        self._process: _Process | None = None
        self._started = False
        # Allows one command at a time, so that an install cannot overtake a worker that is still starting.
        self._turn = asyncio.Lock()

    @property
    def serving(self) -> bool:
        return self._started and self._process is not None and self._process.responsive

    @property
    def spool_trouble(self) -> str | None:
        return self._process.pulse.spool_trouble if self._process and self.serving else None

    async def start(self) -> None:
        async with self._turn:
            self._started = False
            self._process = process = await _Process.spawn(self._index, self._shared)
            ack = await process.ask(Start(self._settings, self._shared, self._snapshot.canonical, self._lease))
            if ack is None:
                raise ServeError(f"worker {self._index} ended as it started, with status {await process.exited}.")
            if ack.refusal:
                await process.stop(WORKER_EXIT_SECONDS)
                raise ServeError(ack.refusal)
            self._started = True
        _log.info("worker started", extra={"worker": self._index, "pid": process.pid})

    async def install(self, snapshot: Snapshot, lease: Lease | None) -> None:
        async with self._turn:
            if (snapshot.hash, lease) == (self._snapshot.hash, self._lease):
                return
            if self._process and self._started:
                ack = await self._process.ask(Install(snapshot.canonical, lease))
                if ack and ack.refusal:
                    raise ServeError(ack.refusal)
            self._snapshot, self._lease = snapshot, lease

    async def force(self, snapshot: Snapshot, lease: Lease | None) -> None:
        """Stops a worker that refuses. `keep_filled` then starts another, with this snapshot."""
        try:
            await self.install(snapshot, lease)
        except ServeError:
            async with self._turn:
                self._snapshot, self._lease = snapshot, lease
                await self.stop(self._settings.grace_seconds)

    async def keep_filled(self) -> None:
        pause = 0.0
        while True:
            since = time.monotonic()
            await self._until_exit()
            # Restart at once after a single death, and ever more slowly in a crash loop.
            if time.monotonic() - since > _LONGEST_PAUSE_SECONDS:
                pause = 0.0
            await asyncio.sleep(pause)
            pause = min(pause * 2 + 0.1, _LONGEST_PAUSE_SECONDS)
            try:
                await self.start()
            except (ServeError, OSError) as error:
                _log.error("worker did not start", extra={"worker": self._index, "reason": str(error)})

    async def stop(self, grace: float) -> None:
        if self._process:
            await self._process.stop(grace + WORKER_EXIT_SECONDS if self._started else 0)

    async def _until_exit(self) -> None:
        if not (self._started and (process := self._process)):
            return
        await asyncio.wait([process.exited])
        _log.error("worker exited", extra={"worker": self._index, "pid": process.pid, "status": await process.exited})


class WorkerPool:
    """`start` and `install` raise `ServeError`."""

    def __init__(self, settings: Settings, shared: Shared) -> None:
        self._settings = settings
        self._shared = shared
        self._slots: list[_Slot] = []

    @property
    def serving(self) -> bool:
        """Whether any worker answers."""
        return any(slot.serving for slot in self._slots)

    @property
    def spool_trouble(self) -> str | None:
        """Why a worker cannot write its records, if one cannot."""
        return next(filter(None, (slot.spool_trouble for slot in self._slots)), None)

    async def start(self, snapshot: Snapshot, lease: Lease | None) -> None:
        self._slots = [
            _Slot(index, self._settings, self._shared, snapshot, lease)
            for index in range(self._settings.gateway.workers)
        ]
        await _all(slot.start() for slot in self._slots)

    async def install(self, snapshot: Snapshot, lease: Lease | None) -> None:
        """Returns once no worker decides by another snapshot. After an error, some may have taken this one."""
        await _all(slot.install(snapshot, lease) for slot in self._slots)

    async def force(self, snapshot: Snapshot, lease: Lease | None) -> None:
        """Like `install`, but a worker that refuses is ended and replaced."""
        await _all(slot.force(snapshot, lease) for slot in self._slots)

    async def keep_running(self) -> None:
        """Replaces workers that die, or are killed because they hang."""
        async with asyncio.TaskGroup() as tasks:
            for slot in self._slots:
                tasks.create_task(slot.keep_filled())

    async def stop(self, grace: float) -> None:
        await _all(slot.stop(grace) for slot in self._slots)


async def _all(steps: Iterable[Awaitable[None]]) -> None:
    """Lets every step finish before raising. A cancelled step would leave an unread answer in its channel."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
