"""What each release stored; see `make_state_fixture.py`."""

import asyncio
import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import httpx
import msgspec
import pytest

from routed_extproc.demo.process import ServeProcess, free_ports
from routed_extproc.records import refacet
from routed_extproc.records import store as supervising
from routed_extproc.records.delivery import Delivery
from routed_extproc.records.errors import StoreUnavailable
from routed_extproc.records.views import Filters
from routed_extproc.snapshots.files import load
from tests.support.archives import unpacked
from tests.support.clock import Clock
from tests.support.records import Store
from tests.support.service import KEYS, PATIENCE, PLAIN, chat, eventually

FIRST = Path(__file__).with_name("states") / "0.1.0.tar.xz"


@pytest.fixture(params=sorted(FIRST.parent.glob("*.tar.xz")), ids=lambda path: path.name)
def state(request, tmp_path):
    return unpacked(request.param, tmp_path / "state")


@pytest.fixture
def expected(state):
    """0.1.0 had no erasures and no callers' keys, and its archive lists no rows."""
    return {"erased": 0, "keys": {}, "served": []} | read(state / "expected.json")


def read(path):
    return json.loads(path.read_text())


def holds(now, then):
    """A later version may say more, but nothing less and nothing else."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    return now == then


def test_the_starter_resources_keep_their_hash(state):
    assert load([state / "starter"]).snapshot.hash == read(state / "starter.json")["snapshotHash"]


def test_the_records_verify_replay_and_read_as_they_did(state, expected):
    with Store(state) as store:
        code, report = store.command("audit", "verify")
        assert (code, report["records"], report["expired"]) == (0, expected["records"], 1)
        assert report["erased"] == expected["erased"]
        code, result = store.command("replay")
        assert (code, result["replayed"]) == (0, expected["records"]), result

        assert len(store.ids()) == expected["records"]
        for then in expected["served"]:
            trace = store.reader.trace(None, then["row"]["id"])
            assert holds(json.loads(msgspec.json.encode({"row": trace.summary, "actual": trace.actual})), then)
        trace = store.reader.trace(expected["tenant"], expected["child"])
        assert (trace.parent.id, len(trace.feedback)) == (expected["parent"], 1)
        assert trace.actual.ending == store.reader.trace(None, expected["parent"]).actual.ending == "succeeded"
        late_child = store.decide(tenant=expected["tenant"], parent=expected["token"])
        assert store.reader.trace(None, late_child.id).parent.attestation == "verified"
        assert store.command("audit", "verify")[0] == 0


@contextmanager
def router_on(state, expected):
    """Without Envoy, and with its clock at the time when the archive was made. Yields a call of `/v1/decide`."""
    signed, clock = state / "signed", Clock(state.parent)
    issued = datetime.fromisoformat(read(signed / "snapshot.json")["issuedAt"]).timestamp()
    clock.set(seconds=max(issued, expected["time"]) - datetime.now(UTC).timestamp())
    http, extproc = (f"127.0.0.1:{port}" for port in free_ports(2))
    arguments = ["--state-dir", state, "--http-addr", http, "--extproc-addr", extproc]
    arguments += ["--snapshot-url", signed / "snapshot.json", "--snapshot-key", signed / "signing.pub"]
    arguments += ["--identity", "key", "--caller-keys-file", state / "callers.jsonl"] if expected["keys"] else []

    def decide(who, session="new"):
        caller = {"authorization": f"Bearer {keys[who]}"} if (keys := expected["keys"]) else {"x-routed-tenant": who}
        headers = {**caller, "x-routed-session": session}
        return httpx.post(
            f"http://{http}/v1/decide", json=chat(PLAIN), headers=headers, trust_env=False, timeout=PATIENCE
        )

    with ServeProcess(list(map(str, arguments)), state.parent / "routed.log", KEYS | clock.environment):
        yield decide


def test_a_router_decides_by_the_signed_snapshot_and_the_live_state(state, expected):
    with router_on(state, expected) as decide:
        fresh, continued = decide("acme").json(), decide("acme", "s1").json()
        assert fresh["snapshotHash"] == load([state / "signed" / "resources.yaml"]).snapshot.hash
        assert (fresh.get("dataClass"), continued["dataClass"], continued["selectedTier"][:2]) == (
            None,
            "personal",
            "eu",
        )
        if expected["keys"]:
            assert decide("chosen", "s1").json()["dataClass"] == "personal"
            assert decide("gone").status_code == 401
            assert {each["eliminatedBy"] for each in decide("capped").json()["candidates"]} == {"budget"}


def test_kept_records_are_counted_and_found_by_place_and_delivery(state, expected):
    with Store(state) as store:
        then = datetime.fromtimestamp(expected["time"], UTC)
        reach = store.reader.overview(None, then - timedelta(days=30), then + timedelta(1)).reach
        assert reach.by_delivery["answered"] - expected["erased"] == len(store.ids(delivery=Delivery.ANSWERED)) > 0
        counted = sum(
            sum(counts.values())
            for row, counts in reach.rows
            if (row.data_class, row.jurisdiction) == ("personal", "EU")
        )
        assert counted == len(store.ids(data_class="personal", jurisdiction="EU", kind="traffic")) > 0


def kept(folder):
    return Store(unpacked(FIRST, folder))


def test_a_kept_state_has_a_report(tmp_path):
    with kept(tmp_path) as store:
        rows = store.reader.list(None, Filters(kind="traffic"), limit=500).decisions
        month = f"{rows[0].decided_at:%Y-%m}"
        code, report = store.command("report", "--month", month)
    assert (code, report["audit"]["result"]) == (0, "intact")
    assert report["totals"]["requests"] == sum(f"{each.decided_at:%Y-%m}" == month for each in rows)
    assert {each["jurisdiction"] for each in report["classDestinations"] if each["dataClass"] == "personal"} == {"EU"}


def test_an_upgrade_that_was_cut_short_goes_on_and_ends_the_same(tmp_path, monkeypatch):
    def cut_short(*arguments):
        if next(batches):
            raise KeyboardInterrupt
        add_unanswered(*arguments)

    batches, add_unanswered = count(), refacet.add_unanswered
    with kept(tmp_path / "whole") as whole, kept(tmp_path / "cut") as cut:
        whole.loader.prepare()
        monkeypatch.setattr(refacet, "_BATCH", 1)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(refacet, "add_unanswered", cut_short)
            cut.loader.prepare()
        with cut.database.reading() as connection:
            assert connection.exec_driver_sql("SELECT count(snapshot) FROM decisions").scalar() == 1
        for table in ("decisions", "rollups", "unanswered", "facets"):
            assert set(cut.sql(f"SELECT * FROM {table}")) == set(whole.sql(f"SELECT * FROM {table}"))


def test_a_long_upgrade_does_not_hold_up_the_start_and_shows_nothing_half_done(tmp_path, monkeypatch):
    async def start(old):
        async with supervising.RecordStore(old.state, old.keys, None, None) as store:
            with pytest.raises(StoreUnavailable):
                store.reader.list(None)
            go_on.set()
            eventually(lambda: store.loading)
            assert store.reader.list(None).decisions

    go_on, batch = threading.Event(), refacet._refacet_batch
    monkeypatch.setattr(supervising, "_START_SECONDS", 0)
    monkeypatch.setattr(refacet, "_refacet_batch", lambda *arguments: go_on.wait(PATIENCE) and batch(*arguments))
    with kept(tmp_path) as old:
        asyncio.run(start(old))
