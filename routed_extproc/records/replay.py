"""Decides records again from their own inputs and snapshot, and lists those that come out otherwise."""

from collections.abc import Callable, Iterable

import msgspec

from decision.engine import Verdict, decide
from decision.snapshot import Snapshot
from decision.value import camel
from routed_extproc.records.record import Record, decode_record

MOST_LISTED = 20

Bodies = Iterable[tuple[str, str | bytes]]
Snapshots = Callable[[str], Snapshot | None]


class Difference(msgspec.Struct, rename=camel):
    id: str
    # Fields of the decision, `walk.` and a field of the walk, or why it could not be replayed.
    fields: list[str]


class Replay(msgspec.Struct, rename=camel):
    replayed: int = 0
    changed: int = 0
    # The record or its snapshot is damaged or missing.
    unreadable: int = 0
    # The first `MOST_LISTED` records that changed or are unreadable.
    differences: list[Difference] = []


def replay(bodies: Bodies, snapshots: Snapshots) -> Replay:
    result = Replay()
    for decision_id, body in bodies:
        record, snapshot = restored(body, snapshots)
        if record and snapshot:
            fields = _differing(record, decide(snapshot, record.inputs.facts, record.inputs.findings))
            result.replayed += 1
            result.changed += bool(fields)
        else:
            fields = ["its snapshot is missing or damaged" if record else "the record is unreadable"]
            result.unreadable += 1
        if fields and len(result.differences) < MOST_LISTED:
            result.differences.append(Difference(decision_id, fields))
    return result


def restored(body: str | bytes, snapshots: Snapshots) -> tuple[Record | None, Snapshot | None]:
    try:
        record = decode_record(body)
    except ValueError:
        return None, None
    return record, snapshots(record.decision.snapshot_hash)


def _differing(record: Record, again: Verdict) -> list[str]:
    decision = msgspec.structs.replace(again.decision, id=record.id, latency_ms=record.decision.latency_ms)
    if decision == record.decision and again.walk == record.walk:
        return []
    return [
        prefix + camel(name)
        for prefix, then, now in (("", record.decision, decision), ("walk.", record.walk, again.walk))
        for name in then.__struct_fields__
        if getattr(then, name) != getattr(now, name)
    ]
