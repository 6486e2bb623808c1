from datetime import UTC, datetime, timedelta

import pytest

from routed_extproc.records.ids import new_id
from routed_extproc.records.retention import expire
from routed_extproc.records.segments import list_segments
from routed_extproc.records.views import Reported
from tests.support.cli import routedctl
from tests.support.service import PERSONAL

NOW = datetime.now(UTC)
TAMPERING = {
    "UPDATE decisions SET body = replace(body, '\"eu\"', '\"us\"') WHERE sequence = 3": "edited",
    "UPDATE decisions SET body = 'x' WHERE sequence = 6": "edited",
    "UPDATE decisions SET mac = previous WHERE sequence = 3": "edited",
    "UPDATE decisions SET id = '0' WHERE sequence = 3": "edited",
    "UPDATE decisions SET tenant = 'b' WHERE sequence = 3": "edited",
    "UPDATE decisions SET facet = 1 WHERE sequence = 3": "edited",
    "UPDATE decisions SET session = NULL WHERE sequence = 3": "edited",
    "UPDATE decisions SET parent = id WHERE sequence = 3": "edited",
    "UPDATE decisions SET writer = 1 WHERE sequence = 3": "removed",
    "UPDATE facets SET body = replace(body, 'eu', 'us')": "edited",
    "UPDATE snapshots SET canonical = replace(canonical, 'EU', 'US')": "snapshot",
    "DELETE FROM snapshots": "snapshot",
    "DELETE FROM decisions WHERE sequence = 1": "removed",
    "DELETE FROM decisions WHERE sequence = 3": "removed",
    "DELETE FROM decisions WHERE sequence = 6": "removed",
    "DELETE FROM decisions": "removed",
    "DELETE FROM writers": "edited",
    "UPDATE writers SET key_id = 'abc'": "unverifiable",
    "UPDATE decisions SET sequence = 7 - sequence WHERE sequence IN (3, 4)": "reordered",
    "DELETE FROM decisions WHERE sequence = 6; UPDATE writers SET head = 5": "edited",
    "DELETE FROM decisions WHERE sequence = 1; UPDATE writers SET checkpoint = 1": "removed",
    "DELETE FROM decisions; UPDATE writers SET checkpoint=head, checkpoint_mac=head_mac, checkpoint_seal=head_seal": (
        "removed"
    ),
}


def fill(store):
    """One a day, the last today."""
    records = [store.decide(PERSONAL, tenant="a", session="s", at=NOW - timedelta(days=5 - n)) for n in range(6)]
    store.spool.close()
    return [record.id for record in records]


def findings(store):
    code, report = store.command("audit", "verify")
    assert code == (3 if report["breaks"] else 0)
    return {each["kind"] for each in report["breaks"]}


def retain(store, days):
    store.loader.drain()
    while expire(store.database, store.keys, NOW - timedelta(days=days)):
        pass


@pytest.mark.parametrize("statements", TAMPERING)
def test_tampering_is_found(store, statements):
    fill(store)
    store.loader.drain()
    assert not findings(store)
    for statement in statements.split(";"):
        store.sql(statement)
    assert TAMPERING[statements] in findings(store)


@pytest.mark.parametrize("change", ["sequence = 'x'", "body = x'ff'", "body = CAST(x'ff' AS TEXT)", "writer = 0.5"])
def test_values_of_another_type_are_findings(local, change):
    fill(local)
    local.sql(f"UPDATE decisions SET {change} WHERE sequence = 2")
    assert "edited" in findings(local)


def test_the_spool_is_verified_with_the_store(store):
    fill(store)
    store.decide()
    store.loader.drain()
    store.decide(session="mine")
    code, report = store.command("audit", "verify")
    assert (code, report["records"], report["spooled"]) == (0, 8, 1)
    path = list_segments(store.state.spool)[0].path
    path.write_bytes(path.read_bytes().replace(b"mine", b"your"))
    assert findings(store) == {"edited"}


def test_a_forged_head_does_not_make_the_loader_drop_records(store):
    fill(store)
    store.sql("UPDATE writers SET head = 1000")
    assert store.decide().id in store.ids()


def test_chains_stay_valid_after_retention(store):
    ids = fill(store)
    for each in ids:
        store.reader.add_feedback(None, each, Reported(success=True))
    retain(store, 2.5)
    assert store.ids() == ids[3:]
    assert len(store.sql("SELECT * FROM feedback")) == 3
    code, report = store.command("audit", "verify")
    assert (code, report["records"], report["expired"]) == (0, 3, 3)
    retain(store, -2)
    assert store.sql("SELECT * FROM rollups") == store.ids() == []
    store.decide()
    store.loader.drain()
    assert not findings(store)
    store.sql("DELETE FROM decisions")
    assert findings(store) == {"removed"}


def test_retention_does_not_sign_for_a_removal(store):
    fill(store)
    store.sql("DELETE FROM decisions WHERE sequence = 4")
    retain(store, 2.5)
    assert findings(store) == {"removed"}
    store.sql("UPDATE decisions SET id = :old WHERE sequence = 5", old=new_id(NOW - timedelta(days=99)))
    retain(store, 2.5)
    assert findings(store) == {"removed", "edited"}


def test_the_report_names_the_record_and_its_own_limits(local):
    ids = fill(local)
    local.sql("UPDATE decisions SET body = body || ' ' WHERE sequence = 2")
    output = routedctl("audit", "verify", "--state-dir", local.state.path).stdout
    assert f"decision {ids[1]}: record 2 is not what was signed" in output
    assert "BROKEN" in output
    assert "cannot see" in output
