"""Real worker processes, in the states that a whole service cannot be brought into."""

import asyncio
import logging
import os
import signal
import time
from contextlib import asynccontextmanager

import pytest

from routed_extproc.demo.process import free_ports
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.addresses import Address
from routed_extproc.records.state import StateDir
from routed_extproc.runtime import pool as pool_module
from routed_extproc.runtime.gateways import ExternalGateway
from routed_extproc.runtime.messages import Shared
from routed_extproc.runtime.pool import WorkerPool
from routed_extproc.runtime.rollout import Rollout
from routed_extproc.runtime.settings import Settings
from routed_extproc.runtime.silence import Silence
from routed_extproc.snapshots.source import Offer
from routed_extproc.telemetry.shared_metrics import SharedMetrics
from tests.support.resources import resource, snapshot_of
from tests.support.service import PATIENCE, as_yaml, is_running, rules, tier

RESOURCES = [tier("eu", eu=True), *rules()]


@pytest.fixture
def settings(tmp_path):
    gateway = GatewayOptions(extproc=Address("127.0.0.1", free_ports(1)[0]))
    return Settings(gateway, StateDir(tmp_path), inline=True)


@asynccontextmanager
async def workers(settings):
    with SharedMetrics.create(rows=settings.gateway.workers) as metrics:
        pool = WorkerPool(settings, Shared(("k" * 32,), metrics.descriptor))
        try:
            async with asyncio.timeout(PATIENCE):
                yield pool
        finally:
            await pool.stop(0)


def test_a_hung_worker_is_replaced(settings, monkeypatch, caplog):
    monkeypatch.setattr(pool_module, "_SILENT_SECONDS", 2)
    caplog.set_level(logging.INFO, "routed_extproc")

    def started():
        return [record.pid for record in caplog.records if record.message == "worker started"]

    async def scenario():
        async with workers(settings) as pool:
            await pool.start(snapshot_of(as_yaml(RESOURCES)), None)
            os.kill(started()[0], signal.SIGSTOP)
            keeping = asyncio.create_task(pool.keep_running())
            while len(started()) < 2:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            keeping.cancel()

    asyncio.run(scenario())
    assert "worker hangs" in caplog.messages
    assert not is_running(started()[0])


def test_a_stall_of_the_supervisor_is_not_blamed_on_a_child():
    async def scenario():
        watchdog = asyncio.create_task(Silence().outlasts(lambda: 0.75))
        await asyncio.sleep(0)
        time.sleep(1)  # noqa: ASYNC251 - as when the machine is suspended
        for _ in range(5):
            await asyncio.sleep(0)
        assert not watchdog.done()
        await asyncio.wait_for(watchdog, PATIENCE)

    asyncio.run(scenario())


class Trusting:
    """In place of the supervisor's router, so that a snapshot that cannot be served gets as far as the workers."""

    async def install(self, snapshot, lease):
        self.snapshot = snapshot


def test_a_snapshot_that_a_worker_refuses_is_taken_back(settings):
    model = {"type": "onnx", "uri": "file:///missing.onnx", "tokenizerUri": "file:///missing.json"}
    profile = resource("RouterProfile", "default", classifier=model)
    good, bad = snapshot_of(as_yaml(RESOURCES)), snapshot_of(as_yaml([*RESOURCES, profile]))

    async def offer(snapshot):
        yield Offer(snapshot)

    async def scenario():
        async with workers(settings) as pool:
            rollout = Rollout(settings, router := Trusting(), pool, ExternalGateway())
            await rollout.begin(Offer(good))
            await rollout.follow(offer(bad))
            assert (rollout.status.snapshot, router.snapshot, pool.serving) == (good, good, True)
            assert "onnx" in rollout.status.rejection.errors[0]
            await rollout.follow(offer(good))
            assert (rollout.status.rejection, rollout.status.rejections) == (None, 1)

    asyncio.run(scenario())
