"""A worker process: decides requests for Envoy, by the snapshots that the supervisor sends.

It imports nothing of the compiler or the HTTP API, and it ends when the supervisor does.
"""

import asyncio
import gc
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress

import uvloop

from classifiers.interface import SetupError
from decision.snapshot import Snapshot
from routed_extproc.extproc.server import ExtProcServer
from routed_extproc.ground.addresses import ServeError
from routed_extproc.live.access_log import AccessLog
from routed_extproc.runtime.channel import Channel
from routed_extproc.runtime.deciding import Deciding, open_router
from routed_extproc.runtime.messages import Ack, Command, Install, Pulse, Start, WorkerMessage
from routed_extproc.runtime.outcomes import Outcomes
from routed_extproc.runtime.running import exit_within
from routed_extproc.runtime.settings import WORKER_EXIT_SECONDS
from routed_extproc.serving.observer import Observer
from routed_extproc.telemetry import logs
from routed_extproc.telemetry.environment import TelemetryError
from routed_extproc.telemetry.shared_metrics import Tally

# A request gives up the GIL dozens of times in gRPC. While a model's thread runs Python, it waits this long each time
# to get it back, and the default is 5 ms.
_SWITCH_SECONDS = 0.0001
_PULSE_SECONDS = 0.5


async def _start(command: Start, index: int, held: AsyncExitStack) -> tuple[Deciding, ExtProcServer]:
    settings, tally = command.settings, Tally(command.shared.metrics, index)
    observer = held.enter_context(Observer(tally, log_prompt_hashes=settings.log_prompt_hashes))
    deciding = await open_router(settings, command.shared, held, observer)
    await deciding.router.install(Snapshot.restore(command.canonical), command.lease)
    access_log = AccessLog(Outcomes(deciding.store, deciding.recorder, observer).hear)
    gateway = settings.gateway
    server = ExtProcServer(
        deciding.router.handle,
        gateway.extproc.for_worker(index),
        gateway.max_body_bytes,
        gateway.tls_dir,
        claims_key=settings.claims_key,
        response_phase=settings.response_phase,
        on_refusal=observer.refused,
        access_log=access_log,
    )
    await server.start()
    if settings.inline:
        # Our own Envoy has drained by then, and needs no notice.
        held.push_async_callback(server.stop, settings.grace_seconds, notice=0)
    else:
        held.push_async_callback(server.stop, settings.grace_seconds)
    gc.freeze()  # keeps the garbage collector from scanning every imported module during requests
    return deciding, server


class _Worker:
    def __init__(self, index: int, channel: Channel[WorkerMessage, Command], held: AsyncExitStack) -> None:
        self._index = index
        self._channel = channel
        self._held = held
        self._serving: tuple[Deciding, ExtProcServer] | None = None
        self._busy = True
        self.grace_seconds = 0.0

    async def obey(self) -> None:
        """Carries out commands until the supervisor is gone."""
        while True:
            command = await self._channel.receive()
            await self._pulse(busy=True)
            refusal = None
            try:
                await self._carry_out(command)
            except (SetupError, TelemetryError, ServeError) as error:
                refusal = str(error)
            await self._pulse(busy=False)
            await self._channel.send(Ack(refusal))

    async def keep_pulsing(self) -> None:
        while True:
            await asyncio.sleep(_PULSE_SECONDS)
            await self._pulse(busy=self._busy)

    async def _carry_out(self, command: Command) -> None:
        match command:
            case Start():
                self.grace_seconds = command.settings.grace_seconds
                self._serving = await _start(command, self._index, self._held)
            case Install(canonical, lease) if self._serving:
                deciding, _ = self._serving
                await deciding.router.install(Snapshot.restore(canonical), lease)

    async def _pulse(self, *, busy: bool) -> None:
        self._busy, trouble = busy, None
        if self._serving:
            deciding, server = self._serving
            # Health follows a snapshot that has grown too old. It does not follow the spool: every worker shares that,
            # and a gateway that gave up on them would answer in place of the router, which says what is wrong.
            await server.set_ready(deciding.router.ready)
            deciding.spool.retry()
            trouble = deciding.spool.trouble
        await self._channel.send(Pulse(busy, trouble, logs.outbox().dropped))


async def _work(index: int, control: socket.socket) -> None:
    channel: Channel[WorkerMessage, Command] = await Channel.over(control, Command)
    async with AsyncExitStack() as held:
        worker = _Worker(index, channel, held)
        tasks = [asyncio.create_task(worker.obey()), asyncio.create_task(worker.keep_pulsing())]
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, tasks[0].cancel)
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        # The supervisor may be gone, and then nobody else would end a stop that hangs.
        exit_within(worker.grace_seconds + WORKER_EXIT_SECONDS, status=1)
        channel.close()
        for task in tasks:
            task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError, ConnectionError):
                await task


def main() -> None:
    index, descriptor = map(int, sys.argv[1:])
    logs.configure(f"worker-{index}")
    control = socket.socket(fileno=descriptor)
    control.set_inheritable(False)
    sys.setswitchinterval(_SWITCH_SECONDS)
    uvloop.run(_work(index, control))


if __name__ == "__main__":
    main()
