import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from msgspec.structs import replace
from ulid import ULID

from routed_extproc.ground.refusals import Refusal
from routed_extproc.records import migrations, schema
from routed_extproc.records.errors import RecordsError
from routed_extproc.records.ids import new_id
from routed_extproc.records.loader import Loader
from routed_extproc.records.segments import list_segments, spool_bytes
from routed_extproc.records.spool import Spool
from tests.support.cli import routedctl
from tests.support.records import Store
from tests.support.service import eventually

HOUR_AGO = datetime.now(UTC) - timedelta(hours=1)


def another_loader(store):
    return Loader(store.database, store.keys, store.state.spool, store.state.rejected)


def segment(store):
    return list_segments(store.state.spool)[-1].path


def copy_of(record):
    return replace(record, decision=replace(record.decision, id=new_id(datetime.now(UTC))))


def test_ids_are_ulids_that_sort_by_the_microsecond():
    times = [HOUR_AGO + timedelta(microseconds=n) for n in range(3000)]
    ids = list(map(new_id, times))
    assert ids == sorted(ids)
    assert abs(ULID.from_str(ids[0]).datetime - HOUR_AGO) < timedelta(milliseconds=1)


def test_loading_again_or_side_by_side_adds_nothing(store):
    ids = [store.decide().id for _ in range(5)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(Loader.drain, [another_loader(store) for _ in range(4)]))
    assert store.ids() == ids
    assert store.reader.overview(None, HOUR_AGO).total.requests == 5
    assert not store.state.rejected.exists()


def test_a_segment_leaves_the_spool_only_once_its_writer_has_left_it(local):
    local.decide()
    local.loader.drain()
    assert (segment(local).exists(), local.loader.backlog_bytes()) == (True, 0)
    local.decide()
    local.spool.close()
    assert local.loader.backlog_bytes() > 0
    assert len(local.ids()) == 2
    assert (list_segments(local.state.spool), spool_bytes(local.state.spool)) == ([], 0)


def test_a_line_is_loaded_once_it_is_whole_and_a_torn_one_never(store):
    first, second = store.decide(), store.decide()
    whole = segment(store).read_bytes()
    os.truncate(segment(store), len(whole) - 1)
    assert store.ids() == [first.id]
    with segment(store).open("ab") as file:
        file.write(b"\n" + whole[-900:-300])
    store.spool.close()
    third = store.decide()
    assert store.ids() == [first.id, second.id, third.id]
    assert store.command("audit", "verify")[0] == 0


def test_poison_lines_are_set_aside_and_the_rest_is_loaded(store):
    first = store.decide()
    with segment(store).open("ab") as file:
        file.write(b'\x00\xff\nR 2 aa bb {"version": 1}\nZ a later kind\n')
    store.put(first)  # the database refuses a second row with its id
    store.put(replace(copy_of(first), version=99))
    last = store.decide()
    assert store.ids() == [first.id, last.id]
    assert len(list(store.state.rejected.iterdir())) == store.loader.rejected_lines == 5
    assert [each["message"] for each in store.command("audit", "verify")[1]["breaks"]] == ["records 2 to 3 are missing"]


def test_a_short_write_refuses_its_request_and_spoils_no_other(local, monkeypatch):
    first, write, room = local.decide(), os.write, iter([100])

    def fill_up(file, data):
        if not (size := next(room, 0)):
            raise OSError(28, "No space left on device")
        return write(file, data[:size])

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", fill_up)
        for _ in range(3):
            with pytest.raises(Refusal):
                local.put(copy_of(first))
    last = local.decide()
    assert local.ids() == [first.id, last.id]
    assert local.command("audit", "verify")[0] == 0
    assert not local.state.rejected.exists()


def test_a_full_spool_refuses_until_it_is_loaded(local):
    record, kept = local.decide(), []
    local.spool.close()
    local.spool = Spool(local.state.spool, local.keys.signing, max_bytes=2**16)

    def accepted():
        try:
            kept.append(local.put(copy_of(record)).id)
        except Refusal as refusal:
            assert refusal.problem.status == 503
            return False
        return True

    assert not all(accepted() for _ in range(100))
    local.loader.drain()
    eventually(accepted)
    assert local.ids() == [record.id, *kept]


def test_the_migrations_make_the_schema(store):
    store.loader.prepare()
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    assert ScriptDirectory(migrations.__path__[0]).get_heads() == [schema.REVISION]


def test_routers_that_start_together_migrate_once(tmp_path, database_url):
    script = (
        "import sys, pathlib, alembic.command; from routed_extproc.records.state import StateDir\n"
        f"database = StateDir(pathlib.Path({str(tmp_path)!r})).open_database({database_url!r})\n"
        "print(flush=True); sys.stdin.read(); database.migrate(); print(database.revision())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    routers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for router in routers:
        router.stdout.readline()
    for router in routers:
        router.stdin.close()
    for router in routers:
        with router:
            assert router.stdout.read().strip() == schema.REVISION


def test_a_newer_schema_is_refused(store):
    store.sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RecordsError, match=r"schema 9999.*Upgrade"):
        another_loader(store).prepare()


def test_a_replica_with_another_key_is_refused_and_a_key_can_be_replaced(tmp_path, postgres, key_file):
    url = postgres.new_database()
    with Store(tmp_path / "a", url, key_file=key_file) as one, Store(tmp_path / "b", url) as stranger:
        one.decide()
        one.loader.drain()
        with pytest.raises(RecordsError, match="same key, by ROUTED_RECORD_KEY"):
            stranger.loader.prepare()
        code, report = stranger.command("audit", "verify")
        assert (code, [each["kind"] for each in report["breaks"]]) == (3, ["unverifiable"])
    key_file.write_bytes(b"\xef\xbb\xbf" + b"n" * 40 + b"\r\n\r\n" + key_file.read_bytes())
    with Store(tmp_path / "c", url, key_file=key_file) as newer:
        newer.decide()
        assert len(newer.ids()) == 2
        assert newer.command("audit", "verify", "--record-key-file", key_file)[0] == 0


def test_the_state_is_private(local):
    local.decide()
    local.loader.drain()
    for path in (local.state.path, *local.state.path.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:1/db",
        "postgresql://me:hunter2@x@127.0.0.1:1/db",
        "postgresql://me:hunter2/x@127.0.0.1:1/db",
        "postgresql://me:hunter2%zz@127.0.0.1:1/db",
        "postgresql://127.0.0.1:1/db?password=hunter2",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_a_password_is_refused_in_the_flag_and_never_shown(url, tmp_path, monkeypatch):
    refused = routedctl("replay", "--state-dir", tmp_path, "--database-url", url)
    monkeypatch.setenv("ROUTED_DATABASE_URL", url)
    failed = routedctl("replay", "--state-dir", tmp_path)
    assert (refused.exit_code, failed.exit_code) == (2, 1)
    assert "hunter2" not in refused.output + failed.output


@pytest.mark.parametrize("command", [["replay"], ["audit", "verify"]])
def test_a_wrong_folder_is_not_an_empty_success(command, tmp_path):
    result = routedctl(*command, "--state-dir", tmp_path / "typo")
    assert (result.exit_code, (tmp_path / "typo").exists()) == (1, False)
    assert "no records in" in result.stderr


def test_workers_import_no_database_library():
    script = "import sys, routed_extproc.runtime.worker; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
