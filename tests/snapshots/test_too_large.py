"""An edit that compiles, but cannot be published, must not stop the signing: the whole fleet would age out."""

import asyncio
import base64
import time
from random import Random

import httpx

from routed_extproc.demo.process import free_ports
from routed_extproc.ground.addresses import Address
from routed_extproc.kubernetes.objects import compile_objects
from routed_extproc.publisher.from_files import FilePublisher
from routed_extproc.publisher.publishing import Signer
from routed_extproc.snapshots import envelope
from tests.support.resources import resource
from tests.support.service import PATIENCE, as_yaml, save
from tests.support.snapshots import LAX, STRICT


def test_a_publisher_keeps_signing_the_last_good_snapshot_also_after_a_restart(tmp_path, pair, monkeypatch, caplog):
    good = pair.verify(pair.sign(LAX, 1))
    monkeypatch.setattr(envelope, "MAX_BYTES", len(good.data) + 20)
    file, address = tmp_path / "all.yaml", Address("127.0.0.1", free_ports(1)[0])

    async def until(condition):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def published_after_the_edit():
        caplog.clear()
        publisher = FilePublisher([file], Signer.load(pair.private, (), "default"), tmp_path / "state", 0.1)
        async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as tasks:
            serving = tasks.create_task(publisher.serve(address, None))
            await until(lambda: "ready" in caplog.messages)
            edited = time.time()
            save(file, as_yaml(STRICT))
            await until(lambda: "resources rejected" in caplog.messages)
            await asyncio.sleep(0.3)
            answer = await asyncio.to_thread(httpx.get, f"http://{address}/snapshot", trust_env=False)
            serving.cancel()
        signed = pair.verify(answer.content)
        return signed.snapshot.hash, signed.issued_at.timestamp() > edited

    caplog.set_level("INFO", "routed_extproc")
    save(file, as_yaml(LAX))
    assert [asyncio.run(published_after_the_edit()) for _ in range(2)] == [(good.snapshot.hash, True)] * 2


def test_to_the_operator_what_does_not_fit_its_config_map_does_not_compile():
    def with_ignored(count):
        random = Random(1)
        values = [base64.b64encode(random.randbytes(150)).decode() for _ in range(count)]
        detection = {"piiEntities": ["EMAIL"], "ignore": {"values": values}}
        return compile_objects([*LAX, resource("DataClass", "large", rank=9, detection=detection)])

    assert with_ignored(6000).snapshot
    refused = with_ignored(9000)
    assert (refused.snapshot, "too large for its ConfigMap" in str(refused.diagnostics[0])) == (None, True)
