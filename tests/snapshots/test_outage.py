"""Published snapshots through a real router and real Envoy."""

import asyncio
import json
from contextlib import contextmanager

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from classifiers.ensemble import Ensemble
from routed_extproc.demo.process import free_ports
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.router import Router
from routed_extproc.snapshots.ageing import AgeLimits
from tests.support.cli import routedctl
from tests.support.service import (
    KEYS,
    PERSONAL,
    PLAIN,
    decision_of,
    eu_only_policy,
    eventually,
    run,
    tier,
)
from tests.support.snapshots import LAX, Daemon, altered

HOUR = 3600


def router_of(service, url, pair, degraded, most):
    arguments = [each for each in service.arguments() if each not in ("--resources", str(service.file.parent))]
    arguments += ["--snapshot-url", url, "--snapshot-key", pair.public, "--snapshot-poll-seconds", 0.1]
    arguments += ["--snapshot-degraded-seconds", degraded, "--snapshot-max-age-seconds", most]
    arguments += ["--state-dir", service.folder / "state", "--upstream", service.us.url]
    return Daemon("routed", ["serve", *arguments], service.http, service.folder / "router.log", KEYS)


def assert_refuses_everything(service):
    service.arrivals()
    answers = [service.ask(PLAIN), service.ask(PLAIN, "us-model"), service.client.get("/v1/models")]
    assert {(each.status_code, each.json()["error"]["code"]) for each in answers} == {(503, "routed_unavailable")}
    assert service.api.get("/readyz").json()["reason"] == "no usable snapshot"
    assert not service.arrivals()
    with grpc.insecure_channel(service.extproc) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        eventually(lambda: check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.NOT_SERVING)


@contextmanager
def rejection(router, message):
    before = len(router.events("snapshot rejected"))
    yield
    eventually(lambda: any(message in each["errors"][0] for each in router.events("snapshot rejected")[before:]))


def test_an_outage_goes_fresh_degraded_refused_recovered(service, pair):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    command = ["snapshot", "serve", "--resources", service.file, "--key", pair.private, "--listen", address]
    command += ["--state-dir", service.folder / "publisher", "--resign-seconds", 0.3]
    publisher = Daemon("routedctl", command, address, service.folder / "publisher.log")

    def freshness(degraded):
        answer = service.ask(PLAIN)
        found = answer.status_code == 200 and decision_of(answer)["snapshot"]
        return found and found["degraded"] == degraded and found

    with router_of(service, f"{publisher.url}/snapshot", pair, degraded=2, most=8) as router:
        eventually(lambda: router.events("ready"))
        assert_refuses_everything(service)
        with publisher:
            router.wait_until_ready()
            fresh = eventually(lambda: freshness(degraded=False))

            publisher.stop()
            assert eventually(lambda: freshness(degraded=True))["ageSeconds"] >= 2
            eventually(lambda: service.ask(PLAIN).status_code == 503)
            assert_refuses_everything(service)
            shown = routedctl("routing", "show", "--server", router.url).stdout
            assert "No snapshot is in force" in shown
            assert f"Ruleset snapshot: {fresh['revision']} age=" in shown

            publisher.start()
            router.wait_until_ready()
            assert eventually(lambda: freshness(degraded=False))["revision"] == fresh["revision"]
        # All those signatures cost one set of classifiers and routes.
        assert [len(router.events(each)) for each in ("snapshot installed", "worker started", "envoy started")] == [
            1
        ] * 3


def test_the_last_good_snapshot_serves_through_bad_ones_and_a_restart(service, pair, stranger, shelf):
    lax, strict = service.resources(), [*service.resources(), eu_only_policy()]
    shelf.data = good = pair.sign(strict, 5, age=2 * HOUR)
    newer = pair.sign(lax, 6)

    def assert_strict_serves():
        service.arrivals()
        decision = decision_of(service.ask(PLAIN))
        service.arrival("eu")
        assert (decision["snapshotHash"], decision["snapshot"]["revision"]) == (pair.verify(good).snapshot.hash, 5)
        assert decision["snapshot"]["degraded"]
        assert decision["snapshot"]["ageSeconds"] >= 2 * HOUR

    with router_of(service, shelf.url, pair, degraded=HOUR, most=3 * HOUR) as router:
        router.wait_until_ready()
        for message, data, cut in [
            ("content does not match", altered(good, content=json.loads(newer)["content"]), False),
            ("signature does not match", altered(good, issuedAt=json.loads(newer)["issuedAt"]), False),
            ("unknown key", stranger.sign(lax, 6), False),
            ("lower than revision 5", pair.sign(lax, 4), False),
            ("was cut", newer, True),
            # Well signed, but this router cannot serve it. Its date must not make the old rules look fresh.
            ("NO_SUCH_KEY", pair.sign([*lax, tier("new", service.eu.url, eu=True, key="NO_SUCH_KEY")], 7), False),
        ]:
            with rejection(router, message):
                if cut:
                    shelf.cut, shelf.data = True, data
                else:
                    shelf.data, shelf.cut = data, False
            assert_strict_serves()

        shelf.status = 503
        assert router.stop() == 0
        router.start().wait_until_ready()
        assert_strict_serves()
        shown = routedctl("routing", "show", "--server", router.url).stdout
        assert "Ruleset snapshot: 5 age=2h" in shown
        assert "(degraded)" in shown
        assert "(degraded)" in router.get("/").text
        (age,) = [line for line in router.get("/metrics").text.splitlines() if line.startswith("routed_snapshot_age")]
        assert float(age.split()[1]) >= 2 * HOUR

        shelf.data, shelf.status = pair.sign(lax, 8), 200
        eventually(lambda: decision_of(service.ask(PLAIN))["snapshot"]["revision"] == 8)
        service.arrivals()
        assert not decision_of(service.ask(PERSONAL))["snapshot"]["degraded"]
        service.arrival("eu")
    assert routedctl("replay", "--state-dir", service.folder / "state").exit_code == 0


def test_a_resigning_builds_no_classifiers(pair, monkeypatch):
    built, build = [], Ensemble.for_snapshot
    monkeypatch.setattr(Ensemble, "for_snapshot", lambda snapshot: built.append(snapshot) or build(snapshot))

    async def readiness():
        router, found = Router(Identity()), []
        for age in (HOUR, 0):
            signed = pair.verify(pair.sign(LAX, 1, age=age))
            await router.install(signed.snapshot, signed.lease(AgeLimits()))
            found.append(router.ready)
        await router.close()
        return found

    assert (asyncio.run(readiness()), len(built)) == ([False, True], 1)


def test_flags_that_cannot_work_are_explained(pair, tmp_path):
    published = ["--snapshot-url", tmp_path / "snapshot.json", "--state-dir", tmp_path / "state"]
    for flags, code, message in [
        ([*published, "--snapshot-key", pair.public, "--resources", tmp_path], 2, "either --resources or"),
        (published, 2, "need each other"),
        ([*published, "--snapshot-key", pair.private], 1, "not an Ed25519 public key"),
    ]:
        result = run("routed", "serve", *flags)
        assert (result.returncode, message in result.stderr) == (code, True), result.stderr
