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

from classifiers.heuristic import warm_up
from classifiers.interface import SetupError
from decision.snapshot import Snapshot
from routed_extproc.extproc.server import ExtProcServer, ListenError
from routed_extproc.live.access_log import AccessLog
from routed_extproc.router import Router
from routed_extproc.runtime.channel import Channel
from routed_extproc.runtime.deciding import open_router
from routed_extproc.runtime.messages import Ack, Command, Install, Start
from routed_extproc.runtime.outcomes import Outcomes
from routed_extproc.runtime.settings import ServeError, Settings
from routed_extproc.telemetry import logs
from routed_extproc.telemetry.board import Tally
from routed_extproc.telemetry.environment import TelemetryError
from routed_extproc.telemetry.observer import Observer

# A request gives up the GIL dozens of times in gRPC, and each time waits this long for a thread that runs Python, as
# those of a model do.
_SWITCH_SECONDS = 0.0001


async def _start(command: Start, index: int, held: AsyncExitStack) -> tuple[Router, ExtProcServer]:
    settings, tally = command.settings, Tally(command.shared.board, index)
    observer = held.enter_context(Observer(tally, log_prompt_hashes=settings.log_prompt_hashes))
    router, recorder, store = await open_router(settings, command.shared, held, observer)
    await router.install(Snapshot.restore(command.canonical), command.lease)
    warm_up()
    access_log = AccessLog(Outcomes(store, recorder, observer).hear)
    server = await _listen(router, observer, access_log, settings, index, held)
    gc.freeze()  # spares requests the collector's walks over every imported module
    return router, server


async def _listen(
    router: Router, observer: Observer, access_log: AccessLog, settings: Settings, index: int, held: AsyncExitStack
) -> ExtProcServer:
    gateway = settings.gateway
    server = ExtProcServer(
        router.handle,
        gateway.extproc.for_worker(index),
        gateway.max_body_bytes,
        gateway.tls_dir,
        claims_key=settings.claims_key,
        response_phase=settings.response_phase,
        on_refusal=observer.refused,
        access_log=access_log,
        has_deadlines=router.has_deadlines,
    )
    await server.start()
    if settings.inline:
        # Our own Envoy has drained by then, and needs no notice.
        held.push_async_callback(server.stop, settings.grace_seconds, notice=0)
    else:
        held.push_async_callback(server.stop, settings.grace_seconds)
    return server


async def _obey(channel: Channel[Ack, Command], index: int, held: AsyncExitStack) -> None:
    """Carries out commands until the supervisor is gone."""
    router, server = None, None
    with suppress(ConnectionError):
        while True:
            refusal = None
            try:
                match await channel.receive():
                    case Start() as start:
                        router, server = await _start(start, index, held)
                    case Install(canonical, lease) if router:
                        await router.install(Snapshot.restore(canonical), lease)
                        warm_up()
            except (SetupError, ListenError, TelemetryError, ServeError) as error:
                refusal = str(error)
            if router and server:
                # Also after a ping, so that health follows a snapshot that has grown too old.
                server.set_ready(router.ready)
            await channel.send(Ack(refusal))


async def _work(index: int, control: socket.socket) -> None:
    channel: Channel[Ack, Command] = await Channel.over(control, Command)
    async with AsyncExitStack() as held:
        obeying = asyncio.create_task(_obey(channel, index, held))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, obeying.cancel)
        try:
            with suppress(asyncio.CancelledError):
                await obeying
        finally:
            channel.close()


def main() -> None:
    index, descriptor = map(int, sys.argv[1:])
    logs.configure(f"worker-{index}")
    control = socket.socket(fileno=descriptor)
    control.set_inheritable(False)
    sys.setswitchinterval(_SWITCH_SECONDS)
    uvloop.run(_work(index, control))


if __name__ == "__main__":
    main()
