"""The gateway in front of the workers: an Envoy of our own, or someone else's."""

import asyncio
import logging
import tempfile
from pathlib import Path

from decision.snapshot import Snapshot
from routed_extproc.gateway.options import GatewayError
from routed_extproc.runtime.envoy import InlineEnvoy
from routed_extproc.runtime.settings import Settings
from routed_extproc.runtime.silence import Silence

# Envoy may be silent for longer than a worker, because killing it cuts every answer in flight.
_SILENT_SECONDS = 30
_ASK_EVERY_SECONDS = 1

_log = logging.getLogger(__name__)


class ExternalGateway:
    """A gateway that others run and configure, so every method does nothing."""

    up = True

    async def start(self, snapshot: Snapshot) -> None:
        pass

    async def admit(self, snapshot: Snapshot) -> None:
        pass

    async def settle(self, snapshot: Snapshot) -> None:
        pass

    async def keep_running(self) -> None:
        pass

    async def stop(self, grace: float) -> None:
        pass


class InlineGateway:
    """Our own Envoy, started again if it exits or hangs. Every method but `stop` raises `GatewayError`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = tempfile.TemporaryDirectory(prefix="routed-")
        self._run_dir = Path(self._folder.name)
        self._envoy = InlineEnvoy(settings.gateway, self._run_dir)
        self._up = False
        self._silence = Silence()
        # The snapshots that Envoy has routes for: the settled one, then any that a reload has admitted.
        self._routed: list[Snapshot] = []
        self._turn = asyncio.Lock()

    @property
    def up(self) -> bool:
        return self._up and not self._silence.suspect

    async def start(self, snapshot: Snapshot) -> None:
        self._routed = [snapshot]
        await self._launch()

    async def admit(self, snapshot: Snapshot) -> None:
        async with self._turn:
            await self._envoy.admit(snapshot)
            self._routed.append(snapshot)

    async def settle(self, snapshot: Snapshot) -> None:
        async with self._turn:
            self._routed = [snapshot]
            await self._envoy.settle(snapshot)

    async def keep_running(self) -> None:
        while True:
            status = await self._until_exit()
            self._up = False
            _log.error("envoy exited", extra={"status": status})
            async with self._turn:
                await self._envoy.stop(grace=0)
                self._envoy = InlineEnvoy(self._settings.gateway, self._run_dir)
                try:
                    await self._launch()
                except GatewayError as error:
                    raise GatewayError(f"Envoy exited with status {status}. {error}") from None

    async def stop(self, grace: float) -> None:
        try:
            await self._envoy.stop(grace)
        finally:
            await asyncio.to_thread(self._folder.cleanup)

    async def _until_exit(self) -> int:
        self._silence.end()
        async with asyncio.TaskGroup() as tasks:
            watching = [tasks.create_task(self._keep_asking()), tasks.create_task(self._kill_when_silent())]
            status = await self._envoy.wait()
            for task in watching:
                task.cancel()
        return status

    async def _keep_asking(self) -> None:
        while True:
            await asyncio.sleep(_ASK_EVERY_SECONDS)
            await self._envoy.ping()
            self._silence.end()

    async def _kill_when_silent(self) -> None:
        await self._silence.outlasts(lambda: _SILENT_SECONDS)
        _log.error("envoy hangs", extra={"pid": self._envoy.pid})
        self._envoy.kill()

    async def _launch(self) -> None:
        settled, *admitted = self._routed
        await self._envoy.start(settled)
        for snapshot in admitted:
            await self._envoy.admit(snapshot)
        self._up = True
        _log.info("envoy started", extra={"pid": self._envoy.pid})


Gateway = ExternalGateway | InlineGateway
