"""What the loader, the spool and retention do about lost files, lost rows and wrong clocks."""

import shutil
import tempfile
import time
from datetime import UTC, datetime, timedelta

import pytest

from routed_extproc.ground.refusals import Refusal
from routed_extproc.records import kept
from routed_extproc.records.rebuild import drop_scratch, move_back, rebuild
from routed_extproc.records.retention import expire
from routed_extproc.records.segments import list_segments, spool_bytes
from routed_extproc.records.tidying import Tidier
from tests.records.test_loading import another_loader, copy_of
from tests.support.disk import small_disk
from tests.support.records import Store, answer_to

NOW = datetime.now(UTC)
DAY = timedelta(days=1)


def kept_files(store):
    return list(store.state.spool.glob("loaded/*/*"))


def sums(store):
    overview = store.reader.overview(None, NOW - DAY)
    return overview.total.requests, sum(each.answers for each in overview.spend_by_tier.values())


def traffic(store, count=2):
    """In a segment of its own, which is then loaded."""
    records = [store.decide() for _ in range(count)]
    store.spool.append_outcomes(list(map(answer_to, records)))
    store.spool.close()
    store.loader.drain()
    return [each.id for each in records]


DAMAGE = {
    "deleted": lambda path, old: [each.unlink() for each in path.parent.glob("records.db*")],
    "only the main file deleted": lambda path, old: path.unlink(),
    "only the WAL deleted": lambda path, old: path.with_name("records.db-wal").unlink(),
    "moved": lambda path, old: path.rename(path.with_name("elsewhere")),
    "an older copy renamed over it": lambda path, old: old.replace(path),
    "an older copy written over it": lambda path, old: shutil.copyfile(old, path),
    "emptied": lambda path, old: path.write_bytes(b""),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_sqlite_file_is_filled_again(local, damage, tmp_path):
    ids = traffic(local)
    shutil.copyfile(local.state.sqlite, tmp_path / "old")
    ids += traffic(local, 30)
    DAMAGE[damage](local.state.sqlite, tmp_path / "old")
    ids += traffic(local)
    assert (local.ids(), sums(local)) == (ids, (34, 34))
    assert local.sql("PRAGMA integrity_check") == [("ok",)]
    assert local.command("audit", "verify")[1]["spooled"] == 0
    assert local.command("replay")[1]["replayed"] == 34


def test_outcomes_alone_are_refilled_after_a_restart_and_counted_once(tmp_path, postgres):
    with Store(tmp_path, postgres.new_database()) as store:
        traffic(store)
        record = store.decide()
        store.loader.drain()
        with postgres.failing_over():
            store.spool.append_outcomes([answer_to(record)])
            store.spool.close()
            assert sums(store) == (3, 3)
        another_loader(store).drain()
        assert len(store.sql("SELECT * FROM outcomes")) == 3
        assert sums(store) == (3, 3)


def test_a_gap_that_cannot_be_refilled_is_logged_and_passed(local, caplog):
    traffic(local)
    kept_files(local)[0].unlink()
    local.state.sqlite.unlink()
    later = traffic(local)
    assert local.ids() == later
    assert [each.records for each in caplog.records if each.message == "records are lost"] == [2]
    assert local.command("replay")[0] == 0
    assert [each["message"] for each in local.command("audit", "verify")[1]["breaks"]] == ["records 1 to 2 are missing"]


def test_a_forged_position_does_not_make_the_loader_drop_records(store):
    traffic(store)
    store.sql("UPDATE progress SET segment = 1000")
    assert traffic(store)[0] in store.ids()
    assert sums(store) == (4, 4)


def test_a_move_to_postgresql_takes_no_records_along(local, postgres):
    traffic(local)
    with Store(local.state.path, postgres.new_database()) as moved:
        assert moved.ids() == []


def test_kept_segments_are_bounded_and_are_no_part_of_the_spool(local, monkeypatch):
    local.decide(at=NOW - 9 * DAY)
    for _ in range(4):
        traffic(local)
    assert (len(kept_files(local)), spool_bytes(local.state.spool), local.loader.backlog_bytes()) == (4, 0, 0)
    kept.drop_expired(local.state.spool, NOW - DAY)
    kept.drop_old(local.state.spool, {})
    *_, newest = left = sorted(kept_files(local))
    assert len(left) == 3
    monkeypatch.setattr(kept, "_MOST_BYTES", newest.stat().st_size)
    kept.drop_old(local.state.spool, {})
    assert kept_files(local) == [newest]
    monkeypatch.setattr(time, "time", lambda true=time.time: true() + 400 * 86400)
    seen = kept.drop_old(local.state.spool, {})
    assert kept_files(local) == [newest]
    monkeypatch.setattr(time, "monotonic", lambda true=time.monotonic: true() + 3700)
    kept.drop_old(local.state.spool, seen)
    assert kept_files(local) == []


def test_kept_segments_give_way_on_a_full_disk_and_trouble_follows_the_disk(tmp_path):
    with small_disk(tmp_path / "disk") as disk, Store(disk.path) as store:
        traffic(store, 30)
        disk.fill()
        record = store.decide()
        assert kept_files(store) == []
        with pytest.raises(Refusal):
            [store.put(copy_of(record)) for _ in range(100)]
        store.spool.retry()
        assert store.spool.trouble == "No space left on device"
        disk.free()
        before = store.ids()
        store.spool.retry()
        assert (store.spool.trouble, store.ids()) == (None, before)
        assert store.command("audit", "verify")[0] == 0


@pytest.mark.parametrize("then", ["decide", "retry", "close"])
def test_a_deleted_spool_is_written_again(local, then):
    first = local.decide()
    shutil.rmtree(local.state.spool)
    assert (local.ids(), spool_bytes(local.state.spool), local.loader.backlog_bytes()) == ([], 0, 0)
    getattr(local if then == "decide" else local.spool, then)()
    assert local.ids()[0] == first.id
    assert local.command("audit", "verify")[0] == 0


def test_a_deleted_segment_is_held_until_its_folder_can_be_made(local):
    first = local.decide()
    shutil.rmtree(local.state.spool)
    local.state.spool.touch()
    with pytest.raises(Refusal):
        local.decide()
    assert local.ids() == list_segments(local.state.spool) == []
    local.state.spool.unlink()
    local.spool.retry()
    assert (local.spool.trouble, local.ids()) == (None, [first.id])


@pytest.mark.parametrize("scratch_survives", [True, False])
def test_a_rebuild_that_was_cut_short_is_finished(local, monkeypatch, scratch_survives):
    local.decide(at=NOW - 9 * DAY)
    ids = traffic(local, 40)
    local.sql("CREATE TABLE ballast AS SELECT * FROM decisions")
    local.sql("DROP TABLE ballast")
    with monkeypatch.context() as patch:
        patch.setattr("routed_extproc.records.rebuild.move_back", lambda path: None)
        assert rebuild(local.database, lambda copy: expire(copy, local.keys, NOW - DAY))
    if not scratch_survives:
        shutil.rmtree(local.state.sqlite.readlink().parent)
    move_back(local.state.sqlite)
    assert local.ids()[-40:] == ids
    assert local.command("audit", "verify")[0] == 0


def test_a_rebuild_that_was_killed_leaves_no_copy_of_the_records(local, monkeypatch, tmp_path_factory):
    def killed(copy):
        raise SystemExit

    traffic(local)
    temporary = tmp_path_factory.mktemp("temporary")
    (temporary / "routed-of-another-router").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        with pytest.raises(SystemExit):
            rebuild(local.database, killed)
    assert list(temporary.glob("*/draft.db"))
    drop_scratch(local.state.sqlite)
    assert [each.name for each in temporary.iterdir()] == ["routed-of-another-router"]


def test_a_brief_jump_ahead_deletes_nothing_and_a_lasting_one_is_believed(local, monkeypatch):
    def tidy_after(seconds):
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + seconds)
        monkeypatch.setattr(time, "time", lambda: wall() + seconds + 400 * 86400)
        tidier.make_room()
        tidier.tidy()

    monotonic, wall = time.monotonic, time.time
    local.decide(at=NOW - 9 * DAY)
    ids = traffic(local)
    tidier = Tidier(local.state, local.database, local.loader, local.keys, 7 * DAY, lambda: False)
    for seconds in (0, 1800):
        tidy_after(seconds)
        assert (local.ids(), sums(local)) == (ids, (2, 2))
    tidy_after(3700)
    assert local.ids() == []


def test_a_record_dated_in_the_future_expires_by_its_true_age(store):
    def left_after(days):
        while expire(store.database, store.keys, NOW + (days - 7) * DAY, NOW + days * DAY):
            pass
        return set(store.ids())

    records = [store.decide(at=NOW + days * DAY) for days in (-10, 400, -9, 400, -1, 400)]
    store.spool.append_outcomes(list(map(answer_to, records)))
    ids = store.ids() and [each.id for each in records]
    assert left_after(0) == set(ids[3:])
    assert left_after(6.5) == {ids[5]}
    assert left_after(7.5) == set()
    assert store.sql("SELECT * FROM outcomes") == []
    assert store.sql("SELECT * FROM rollups WHERE start > :later", later=(NOW + DAY).timestamp()) == []
    assert store.command("audit", "verify")[1]["ok"]


def test_records_from_a_clock_that_was_far_behind_take_no_others_with_them(local):
    ids = [local.decide(at=NOW + days * DAY).id for days in (-1, -400, 0)]
    local.loader.drain()
    expire(local.database, local.keys, NOW - 7 * DAY)
    assert {ids[0], ids[2]} <= set(local.ids())
