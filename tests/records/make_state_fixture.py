"""Keeps a state directory as this version writes it, for every later version to open.

python -m tests.records.make_state_fixture NAME

Run it once for each release that changes the schema, the record or the spool. Never remake a released one.
"""

import asyncio
import json
import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from routed_extproc.dialects import read
from routed_extproc.ground.traffic import Incoming
from routed_extproc.live.conversations import class_notes, references
from routed_extproc.live.embedded import EmbeddedStore
from routed_extproc.records.record import Kind
from routed_extproc.records.retention import expire
from routed_extproc.records.views import Reported
from routed_extproc.snapshots.files import load
from tests.support.records import Store, answer_to
from tests.support.service import CHAT, INJECTION, PERSONAL

STATES = Path(__file__).with_name("states")
EXAMPLES = Path(__file__).parents[2] / "examples"


def fill(store):
    """A checkpoint, two snapshots, lineage, feedback, outcomes, and a spool that is partly loaded."""
    now = datetime.now(UTC)
    store.decide(at=now - timedelta(days=9))
    parent = store.decide(PERSONAL, tenant="acme", agent="planner", session="s1", instance="i1", step="plan")
    child = store.decide(tenant="acme", session="s1", parent=store.tokens[parent.id])
    store.reader.add_feedback("acme", child.id, Reported(success=True, tokens_in=9), "app")
    expire(store.database, store.keys, now - timedelta(days=7))
    store.use(load([EXAMPLES / "resources.yaml"]).snapshot)
    for request in sorted(EXAMPLES.glob("*/request.json")):
        path = json.loads(request.with_name("scenario.json").read_text()).get("path", CHAT)
        store.decide(json.loads(request.read_text()), path=path)
    store.spool.append_outcomes([answer_to(parent)])
    store.loader.drain()
    store.spool.append_outcomes([answer_to(child)])
    store.decide(INJECTION, dry_run="true")
    store.decide(kind=Kind.DECIDE, parent=parent.id)
    token = store.tokens[parent.id]
    return {"records": len(store.tokens) - 1, "tenant": "acme", "parent": parent.id, "child": child.id, "token": token}


def conversation():
    """The keys of one identified conversation, as this version derives them."""
    return references("acme", (("x-routed-session", "s1"),), read(Incoming("GET", "/"), 1), b"")


def remember_classes(state):
    now = datetime.now(UTC).timestamp()
    live = EmbeddedStore(state / "live")
    asyncio.run(live.commit(class_notes(conversation(), ("personal",)), None, now))
    asyncio.run(live.close())
    return {"time": now}


def main(name):
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch, "state")
        with Store(state) as store:
            expected = fill(store) | remember_classes(state)
        (state / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
        STATES.mkdir(exist_ok=True)
        print(shutil.make_archive(str(STATES / name), "xztar", state))


if __name__ == "__main__":
    main(*sys.argv[1:])
