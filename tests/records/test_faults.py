"""Storage and clocks that fail under a real `routed serve`."""

import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.records.test_loading import copy_of
from tests.records.test_service import DECISIONS, assert_all_recorded, command, listed, load
from tests.support.archives import unpacked
from tests.support.clock import Clock
from tests.support.disk import small_disk
from tests.support.records import Store
from tests.support.service import PLAIN, eventually


def test_no_record_is_lost_when_files_are_deleted_under_load(service):
    def delete(pattern):
        for path in service.state.glob(pattern):
            path.unlink()

    service.start()
    key = (service.state / "record.key").read_text()
    with load(service) as let_pass:
        let_pass()
        assert listed(service)
        for pattern in ("records.db*", "records.db-wal"):
            with service.logging("the records database was deleted or replaced"):
                delete(pattern)
            assert set(let_pass()) == {200}
        with service.logging("the record key was deleted; it is written again"):
            service.state.rename(service.folder / "moved")
        assert set(let_pass()) == {200}
    assert (service.state / "record.key").read_text() == key
    assert_all_recorded(service)


def test_a_failover_to_an_older_copy_is_refilled(service, postgres):
    url = postgres.new_database()
    service.start("--database-url", url)
    with load(service) as let_pass:
        let_pass()
        with postgres.failing_over():
            let_pass()
            service.serve.stop()  # this writer is gone, and the next router knows nothing of it
            service.start("--database-url", url)
            let_pass()
            assert listed(service)
        let_pass()
    eventually(lambda: len(service.serve.events("the database has lost records; loading again what is kept")) >= 2)
    assert_all_recorded(service, url)


def test_readers_and_a_stop_do_not_wait_for_a_frozen_postgresql(service, postgres):
    url = postgres.new_database()
    service.start("--database-url", url)
    assert service.ask(f"{PLAIN} #0", headers={"x-routed-step": "0"}).status_code == 200
    assert listed(service)
    with postgres.frozen(), ThreadPoolExecutor(60) as readers:
        answers = [readers.submit(service.api.get, DECISIONS, timeout=25) for _ in range(60)]
        assert {each.result().status_code for each in answers} == {503}
        eventually(lambda: "routed_records_loading 0" in service.api.get("/metrics").text)
        began = time.monotonic()
        assert service.serve.stop() == 0
        assert time.monotonic() - began < 15


def fill_with_records(state, count, *, loaded):
    with Store(state) as store:
        record = store.decide()
        store.loader.drain()
        for _ in range(count - 1):
            store.put(copy_of(record))
        store.spool.close()
        if loaded:
            store.loader.drain()


def assert_traffic_resumes(service, clock, expired):
    clock.set(days=30)
    service.start("--retention-days", 7, environment=clock.environment)
    eventually(lambda: service.api.get(DECISIONS).json().get("decisions") == [])
    eventually(lambda: service.ask(PLAIN).status_code == 200)
    assert {service.ask(PLAIN).status_code for _ in range(50)} == {200}
    assert len(listed(service)) == 51
    assert service.serve.stop() == 0
    assert command(service, "audit", "verify")["expired"] == expired


def test_retention_frees_a_full_disk(service):
    clock = Clock(service.folder)
    with small_disk(service.state) as disk:
        fill_with_records(service.state, 1000, loaded=True)
        service.start("--retention-days", 7)
        service.serve.stop()
        fill_with_records(service.state, 1000, loaded=False)
        shutil.rmtree(service.state / "spool" / "loaded", ignore_errors=True)
        disk.fill()
        assert_traffic_resumes(service, clock, 2000)
        assert not service.serve.events("the records database was rebuilt to make room")


def test_retention_frees_a_disk_that_the_first_release_filled(service):
    """It held no room back, and its file does not shrink."""
    clock = Clock(service.folder)
    with small_disk(service.state) as disk:
        unpacked(Path(__file__).with_name("states") / "0.1.0.tar.xz", service.state, lambda name: "live" not in name)
        fill_with_records(service.state, 1500, loaded=True)
        shutil.rmtree(service.state / "spool" / "loaded", ignore_errors=True)
        with closing(sqlite3.connect(service.state / "records.db")) as database:
            database.executescript(
                "DROP TABLE IF EXISTS progress; DROP TABLE IF EXISTS postdated;"
                "DROP INDEX decisions_by_first_attempt; ALTER TABLE decisions DROP COLUMN first_attempt;"
                "DROP TABLE erasures; DROP TABLE unanswered; DROP INDEX decisions_by_caller;"
                "DROP INDEX decisions_outdated; UPDATE alembic_version SET version_num = '0002'"
            )
            for table, columns in {
                "decisions": ("agent", "snapshot"),
                "outcomes": ("cost_kind", "cached_tokens", "cache_write_tokens", "sent"),
                "spending": ("upper_bounds", "exact"),
            }.items():
                for column in columns:
                    database.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
            (written,) = database.execute("SELECT sum(head) FROM writers").fetchone()
        disk.fill()
        assert_traffic_resumes(service, clock, written)
        assert not any(map(os.path.islink, service.state.iterdir()))


def test_a_record_from_a_clock_that_jumped_does_not_hold_up_retention(service):
    clock = Clock(service.folder)
    service.start("--retention-days", 7, environment=clock.environment)
    for offset in (0, 24 * 400, 0, -1):
        clock.set(hours=offset)
        assert service.ask(PLAIN).status_code == 200
    assert len(listed(service)) == 4
    service.serve.stop()
    clock.set(days=8)
    service.start("--retention-days", 7, environment=clock.environment)
    eventually(lambda: not listed(service))
    assert command(service, "audit", "verify")["expired"] == 4
    with Store(service.state) as store:
        future = (datetime.now(UTC) + timedelta(days=9)).timestamp()
        eventually(lambda: not store.sql("SELECT * FROM rollups WHERE start > :future", future=future))
