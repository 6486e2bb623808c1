"""State directories that earlier versions wrote; see `make_state_fixture.py`."""

import asyncio
import json
import tarfile
import threading
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest

from routed_extproc.live.embedded import EmbeddedStore
from routed_extproc.records import refacet
from routed_extproc.records import store as supervising
from routed_extproc.records.delivery import Delivery
from routed_extproc.records.errors import StoreUnavailable
from routed_extproc.records.views import Filters
from tests.records.make_state_fixture import conversation
from tests.support.records import Store
from tests.support.service import PATIENCE, eventually

STATES = sorted(Path(__file__).with_name("states").glob("*.tar.xz"))


def test_there_is_one():
    assert STATES


@pytest.mark.parametrize("archive", STATES, ids=lambda path: path.name)
def test_a_kept_state_opens_verifies_and_replays(archive, tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    with Store(tmp_path) as store:
        code, report = store.command("audit", "verify")
        assert (code, report["records"], report["expired"]) == (0, expected["records"], 1)
        code, result = store.command("replay")
        assert (code, result["replayed"]) == (0, expected["records"]), result

        assert len(store.ids()) == expected["records"]
        trace = store.reader.trace(expected["tenant"], expected["child"])
        assert (trace.parent.id, len(trace.feedback)) == (expected["parent"], 1)
        assert trace.actual.ending == store.reader.trace(None, expected["parent"]).actual.ending == "succeeded"
        late_child = store.decide(tenant=expected["tenant"], parent=expected["token"])
        assert store.reader.trace(None, late_child.id).parent.attestation == "verified"
        assert store.command("audit", "verify")[0] == 0
    seen = asyncio.run(EmbeddedStore(tmp_path / "live").look([conversation().session], (), expected["time"]))
    assert seen.memories[0].classes == ("personal",)


@pytest.mark.parametrize("archive", STATES, ids=lambda path: path.name)
def test_kept_records_are_counted_and_found_by_place_and_delivery(archive, tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, filter="data")
    with Store(tmp_path) as store:
        rows = [each for each in store.reader.list(None, limit=500).decisions if each.delivery]
        reach = store.reader.overview(
            None, min(each.decided_at for each in rows) - timedelta(days=30), rows[0].decided_at + timedelta(1)
        ).reach
        assert reach.by_delivery["answered"] == len(store.ids(delivery=Delivery.ANSWERED)) > 0
        counted = sum(
            sum(counts.values())
            for row, counts in reach.rows
            if (row.data_class, row.jurisdiction) == ("personal", "EU")
        )
        assert counted == len(store.ids(data_class="personal", jurisdiction="EU", kind="traffic")) > 0


def kept(folder):
    with tarfile.open(STATES[0]) as tar:
        tar.extractall(folder, filter="data")
    return Store(folder)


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
