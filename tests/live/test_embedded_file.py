"""The embedded store's file: its format, its bounds, and what happens to it while it is open."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from routed_extproc.live import embedded
from routed_extproc.live.embedded import EmbeddedStore
from routed_extproc.live.store import Memory, Note, Slot, StoreError
from tests.live.test_store import HOUR, NOW, classed, key
from tests.support.archives import unpacked

RELEASED = Path(__file__).with_name("format-1.tar.xz")
# When that folder was written, with the notes that the test of its import lists.
THEN = 1_798_700_000


@pytest.fixture
def opened(run, tmp_path):
    stores = []

    def opened(**options):
        stores.append(EmbeddedStore(tmp_path / "live", **options))
        return stores[-1]

    yield opened
    for store in stores:
        run(store.close())


@pytest.fixture
def recall(run):
    return lambda store, name, now=NOW: run(store.look([key(name)], (), now)).memories[0]


def test_any_number_of_ids_fit_a_bounded_file_and_outlive_a_restart(run, tmp_path, opened, recall):
    store, sizes = opened(room=500), []
    run(store.commit([classed("kept", "personal")], None, NOW))
    for batch in range(40):
        run(store.commit([Note(key((batch, n)), HOUR, "us") for n in range(500)], None, NOW + batch))
        run(store.tidy(NOW + batch))
        sizes.append(sum(path.stat().st_size for path in (tmp_path / "live").iterdir()))
    run(store.close())
    assert max(sizes) < 6 * 2**20
    assert (tmp_path / "live" / "live.db").stat().st_size < 300_000
    assert recall(opened(), "kept").classes == ("personal",)
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "live").iterdir()} == {0}


def newer(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("live.db", newer, "has format 3, and this release reads 2"),
        ("live.db", lambda path: path.write_text("Notes of my own.\n" * 99), "is not a file of live state"),
        ("live.db", lambda path: path.write_text(""), "is not a file of live state"),
        ("table", lambda path: path.write_text("Notes of my own.\n"), "is not a file of live state"),
        ("table", lambda path: path.write_bytes(b"routed live\n\1\0\0\0"), "bytes instead of"),
    ],
)
def test_a_file_that_no_release_wrote_is_refused_and_left_alone(run, tmp_path, opened, name, spoil, message):
    run(opened().close())
    spoil(path := tmp_path / "live" / name)
    spoiled = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        opened()
    assert path.read_bytes() == spoiled


def test_a_file_that_was_half_made_is_made_again(run, tmp_path, opened):
    (tmp_path / "live").mkdir()
    (tmp_path / "live" / "draft.db").write_bytes(b"\xff" * 100)
    assert run(opened().look([key("c")], (), NOW)).whole
    assert not list((tmp_path / "live").glob("draft*"))


def test_what_0_1_0_stored_is_imported_once_and_whole(run, tmp_path, opened, recall):
    unpacked(RELEASED, tmp_path / "live")
    assert not run(opened(may_create=False).look([key("c")], (), THEN)).whole
    store = opened()
    assert {path.name for path in (tmp_path / "live").iterdir()} == {"live.db", "live.db-wal", "live.db-shm"}
    assert recall(store, "moved", THEN) == Memory("eu", ("health", "personal"), THEN * 1000 + 1, True, True)
    assert recall(store, "plain", THEN + HOUR - 1) == Memory("us", (), THEN * 1000)
    assert recall(store, "plain", THEN + HOUR) is None
    # These shared one bucket, so most of them had gone to the Bloom filter.
    crowd = [key(n)[:-4] + bytes(4) for n in range(60)]
    assert {each.classes for each in run(store.look(crowd, (), THEN)).memories} == {("board",)}
    assert recall(store, "new", THEN) is None
    assert run(store.look((), (), THEN)).conditions == b"conditions"


def test_what_0_1_0_stored_after_a_rollback_is_added(run, tmp_path, opened, recall):
    store = opened()
    run(store.commit([classed("moved", "board"), classed("later", "personal")], None, THEN))
    run(store.close())
    unpacked(RELEASED, tmp_path / "live")
    store = opened()
    assert recall(store, "moved", THEN).classes == ("board", "health", "personal")
    assert recall(store, "later", THEN).classes == ("personal",)


def replace_by_an_older_copy(folder):
    shutil.rmtree(folder)
    shutil.copytree(folder.with_name("backup"), folder)


@pytest.mark.parametrize(
    "fault",
    [
        lambda folder: folder.rename(folder.with_name("elsewhere")),
        shutil.rmtree,
        lambda folder: (folder / "live.db").unlink(),
        lambda folder: (folder / "live.db-wal").unlink(),
        lambda folder: (folder / "live.db-shm").unlink(),
        replace_by_an_older_copy,
    ],
)
def test_a_file_that_goes_while_it_is_open_is_put_back_whole(run, tmp_path, opened, recall, caplog, fault):
    run(opened().close())
    shutil.copytree(tmp_path / "live", tmp_path / "backup")
    one, other = opened(), opened()
    run(one.commit([classed("before", "personal")], None, NOW))
    fault(tmp_path / "live")
    assert run(other.commit([classed("other's", "personal")], Slot("eu", 1, NOW + 10, ceiling=1), NOW))
    newcomer = opened(may_create=False)
    run(newcomer.commit([classed("newcomer's", "personal")], None, NOW))
    run(one.commit([classed("one's", "personal")], None, NOW))
    names = ("before", "other's", "newcomer's", "one's")
    assert all(recall(store, name).classes for store in (one, other, newcomer) for name in names)
    for store in (one, other, newcomer):
        run(store.close())
    assert all(recall(opened(), name).classes for name in names)
    assert sum("put back" in message for message in caplog.messages) == 1


def test_a_worker_does_not_start_afresh_where_the_file_has_gone(run, tmp_path, opened, recall):
    supervisor = opened()
    run(supervisor.commit([classed("before", "personal")], None, NOW))
    shutil.rmtree(tmp_path / "live")
    worker = opened(may_create=False)
    assert not run(worker.look([key("before")], (), NOW)).whole
    run(supervisor.reconnect())
    assert recall(worker, "before").classes == ("personal",)


def test_a_worker_does_not_trust_a_file_whose_log_has_gone(run, tmp_path, opened, recall):
    run(opened().commit([classed("before", "personal")], None, NOW))
    for suffix in ("wal", "shm"):
        (tmp_path / "live" / f"live.db-{suffix}").unlink()
    assert not run(opened(may_create=False).look([key("before")], (), NOW)).whole


def test_a_class_that_was_stored_by_a_clock_far_behind_is_kept(run, opened, recall, monkeypatch):
    monkeypatch.setattr(embedded, "STEADY_SECONDS", 0)
    store = opened()
    run(store.tidy(NOW))
    run(store.commit([classed("c", "personal")], None, 1000))
    run(store.tidy(NOW + HOUR))
    assert recall(store, "c").classes == ("personal",)


def test_a_lock_that_is_never_given_back_is_waited_for_once_and_stops_no_reader(run, tmp_path, opened, recall):
    store = opened()
    run(store.commit([classed("before", "personal")], None, NOW))
    with closing(sqlite3.connect(tmp_path / "live" / "live.db")) as stopped:
        stopped.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            run(store.commit([classed("c", "personal")], None, NOW))
        started = time.monotonic()
        for _ in range(20):
            with pytest.raises(StoreError, match="locked"):
                run(store.commit([classed("c", "personal")], None, NOW))
        assert time.monotonic() - started < 5
        assert recall(opened(), "before").classes == ("personal",)
    assert run(store.commit([classed("c", "personal")], None, NOW))
