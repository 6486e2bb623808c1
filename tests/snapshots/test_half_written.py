"""A write that stalls just before a class's `detection`, through real routers, publishers and Envoy."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from routed_extproc.demo.process import free_ports
from tests.snapshots.test_outage import router_of
from tests.support.cli import routedctl
from tests.support.service import IBAN, PERSONAL, as_yaml, eventually, save
from tests.support.snapshots import Daemon

WAITING, WIDENED = "waiting for files that are open for writing", "reload lets a class reach more"
HALF = """
---
apiVersion: routed.io/v1alpha1
kind: DataClass
metadata: {name: personal}
spec:
  rank: 3
  constraints: {requireJurisdiction: [EU]}
"""
REST = "  detection: {headerValues: [personal], piiEntities: [EMAIL, IBAN]}\n"


def half(service):
    return as_yaml(each for each in service.resources() if each["kind"] != "DataClass") + HALF


@contextmanager
def stalled(service):
    with service.file.open("wb", buffering=0) as writer:
        writer.write(half(service).encode())
        yield
        writer.write(REST.encode())


def receivers(service, count=1):
    for _ in range(count):
        service.ask(PERSONAL)
        time.sleep(0.04)
    return [name for name, received in service.arrivals() if IBAN.encode() in received.body]


def status(service):
    return service.api.get("/api/org/-/routing").json()


def test_the_last_good_snapshot_serves_during_a_stalled_write(service):
    service.start()
    with service.logging("snapshot unchanged"), stalled(service):
        assert receivers(service, 50) == ["eu"] * 50
        assert eventually(lambda: status(service)["waitingFor"]) == [str(service.file)]
        assert "routed_snapshot_rejected 1" in service.api.get("/metrics").text
    assert [each["files"] for each in service.serve.events(WAITING)] == [[str(service.file)]]
    assert (status(service)["waitingFor"], receivers(service)) == ([], ["eu"])


def test_a_start_waits_for_the_writer(service):
    with ThreadPoolExecutor() as threads:
        with stalled(service):
            starting = threads.submit(service.start)
            eventually(lambda: service.serve and service.serve.log.exists() and service.serve.events(WAITING))
            assert not service.serve.events("snapshot installed")
        starting.result()
    assert receivers(service) == ["eu"]


def test_a_writer_that_gives_up_halfway_is_reported_even_after_the_repair(service):
    service.start()
    with service.logging(WIDENED) as warning:
        with service.logging("snapshot installed") as installed:
            service.file.write_text(half(service))
        assert receivers(service) == ["us"]
        with service.logging("snapshot installed"):
            service.write(service.resources())
    assert (warning["level"], warning["snapshotHash"]) == ("warning", installed["snapshotHash"])
    assert any(each.startswith("personal data") and "reaches us" in each for each in warning["gains"])
    assert [each["gains"] for each in status(service)["widenings"]] == [warning["gains"]]


def test_a_publisher_holds_half_a_file_back_and_its_routers_report_a_widening(service, pair):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    command = ["snapshot", "serve", "--resources", service.file, "--key", pair.private, "--listen", address]
    command += ["--state-dir", service.folder / "publisher", "--resign-seconds", 0.3]
    publisher = Daemon("routedctl", command, address, service.folder / "publisher.log")
    with publisher, router_of(service, f"{publisher.url}/snapshot", pair, 60, 120) as router:
        router.wait_until_ready()
        with stalled(service):
            eventually(lambda: publisher.events(WAITING))
            publisher.stop()
            publisher.start()
            assert receivers(service, 20) == ["eu"] * 20
        assert len({each["revision"] for each in publisher.events("snapshot published")}) == 1
        save(service.file, half(service))
        assert any("reaches us" in each for each in eventually(lambda: router.events(WIDENED))[0]["gains"])


def test_half_a_file_is_not_signed(service, pair):
    out = service.folder / "snapshot.json"
    command = ["snapshot", "sign", "--resources", service.file, "--key", pair.private, "--revision", 1, "--out", out]
    with stalled(service):
        refused = routedctl(*command)
    assert (refused.exit_code, f"{service.file} open for writing" in refused.stderr, out.exists()) == (1, True, False)
    assert routedctl(*command).exit_code == 0
