"""A facet is a record's combination of kind, outcome, policy, tier, place, classes and block causes.

The resources bound the number of combinations. Each has one id, so one index answers any mix of filters, even one
that nothing matches, such as a class and a tier that may never meet.
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

import msgspec
from sqlalchemy import Connection, select

from decision.snapshot import Snapshot
from decision.value import Value
from decision.vocabulary import Entity, Outcome, Would
from routed_extproc.records import schema
from routed_extproc.records.database import Database
from routed_extproc.records.gaps import gaps_of
from routed_extproc.records.places import Place, as_it_stood, forbidden_classes
from routed_extproc.records.record import Kind, Record


class Facet(Value, frozen=True, gc=False, cache_hash=True):
    kind: Kind
    outcome: Outcome
    policy: str | None = None
    tier: str | None = None
    # The highest class that was found, and all of them.
    data_class: str | None = None
    classes: tuple[str, ...] = ()
    block_causes: tuple[str, ...] = ()
    # For a later attempt: the tier that failed just before it.
    after: str | None = None
    # Not found, but applied because detection could have missed them.
    assumed: tuple[str, ...] = ()
    # The tier's, by the snapshot that decided. None for a block and for the default upstream.
    place: Place | None = None
    # The classes, found or assumed, that the same snapshot kept from where the request went.
    forbidden: tuple[str, ...] = ()
    # Set if the policy only observed, so that the request was not protected: what enforcing would have done.
    would: Would | None = None
    would_again: bool = False
    # What was skipped or taken on trust, by `gaps_of`.
    gaps: tuple[str, ...] = ()
    # The classes that went as placeholders, and the types of those.
    masked: tuple[str, ...] = ()
    masked_types: tuple[str, ...] = ()

    @property
    def counted_would(self) -> Would | None:
        """`MOVE` or `BLOCK`, for one attempt of a request at most."""
        return None if self.would is Would.SAME or self.would_again else self.would


def facet_of(record: Record, snapshot: Snapshot | None) -> Facet:
    """`snapshot` is the record's own. It is None only in a damaged store."""
    decision, walk = record.decision, record.walk
    classes: tuple[str, ...] = ()
    if walk.classes:
        classes = tuple(sorted({each.data_class for each in walk.classes if each.origin != "assumed"}))
    causes = walk.block.causes if walk.block else ()
    tier, after = decision.selected_tier, decision.failover.tried[-1] if decision.failover else None
    assumed = tuple(sorted(decision.assumed_data_classes))
    masked = decision.masked.classes if decision.masked else ()
    place, forbidden = None, None
    if snapshot and decision.outcome is not Outcome.BLOCK:
        selected = snapshot.tiers.get(tier or "")
        place = Place.of(selected) if selected else None
        forbidden = forbidden_classes(snapshot, selected, (name for name in classes + assumed if name not in masked))
    return Facet(
        kind=record.kind,
        outcome=decision.outcome,
        policy=decision.policy,
        tier=tier,
        data_class=decision.data_class,
        classes=classes,
        block_causes=causes,
        after=after,
        assumed=assumed,
        place=place,
        gaps=gaps_of(record, snapshot) if snapshot else (),
        forbidden=forbidden or (),
        would=decision.observed.would if decision.observed else None,
        would_again=bool(decision.observed and decision.observed.again),
        masked=masked,
        masked_types=tuple(sorted(decision.masked.counts)) if decision.masked else (),
    )


def forbidden_today(facet: Facet, today: Snapshot | None) -> tuple[str, ...]:
    """The classes that the snapshot in force keeps from the place where they went."""
    classes = facet.classes + facet.assumed
    if today is None or not classes or facet.outcome is Outcome.BLOCK:
        return ()
    if facet.tier is None:
        return forbidden_classes(today, None, classes)
    tier = facet.place and as_it_stood(today, facet.tier, facet.place)
    barred = forbidden_classes(today, tier, classes) if tier else ()
    return tuple(name for name in barred if not (name in facet.masked and _still_masks(today, facet, name)))


def _still_masks(today: Snapshot, facet: Facet, name: str) -> bool:
    policy, data = today.policy_by_key.get(facet.policy or ""), today.data_classes[name]
    # A record does not say which pattern it was.
    is_of_pattern = any(each not in Entity.__members__ for each in facet.masked_types)
    needed = {each for each in data.pii_entities if each in facet.masked_types}
    lacks_pattern = is_of_pattern and data.patterns and data.patterns.isdisjoint(data.maskable)
    masks = policy.masking and policy.minimum_data_class != name if policy else today.has_masking
    return masks and bool(data.maskable) and needed.issubset(data.maskable) and not lacks_pattern


@lru_cache(maxsize=4096)
def facet_id(facet: Facet) -> int:
    return int.from_bytes(hashlib.blake2b(msgspec.json.encode(facet), digest_size=8).digest(), signed=True)


@lru_cache(maxsize=4096)
def _decode_facet(body: str) -> Facet:
    return msgspec.json.decode(body, type=Facet)


def restore_facet(identity: int, body: str) -> Facet | None:
    """None unless `body` is the facet with that id."""
    try:
        return facet if facet_id(facet := _decode_facet(body)) == identity else None
    except ValueError:
        return None


def indexed_values(record: Record, facet: Facet) -> tuple[object, ...]:
    """The columns of `decisions` that repeat what the record says, in the table's order."""
    return (
        record.decision.id,
        record.inputs.facts.caller.tenant,
        facet_id(facet),
        record.session or None,
        record.instance or None,
        record.step or None,
        record.parent.id if record.parent else None,
        record.first_attempt,
        record.agent or None,
        snapshot_id(record.decision.snapshot_hash),
    )


def snapshot_id(snapshot_hash: str) -> int:
    """The end of the hash, as a number that takes little room in an index."""
    return int(snapshot_hash[-15:], 16)


def read_facets(connection: Connection) -> dict[int, Facet]:
    return {row.id: _decode_facet(row.body) for row in connection.execute(select(schema.facets))}


def add_facets(database: Database, connection: Connection, facets: Iterable[Facet]) -> None:
    # Sorted, so that routers which share the database lock rows in the same order.
    distinct = sorted(set(facets), key=facet_id)
    if rows := [{"id": facet_id(each), "body": msgspec.json.encode(each).decode()} for each in distinct]:
        connection.execute(database.insert(schema.facets).on_conflict_do_nothing(), rows)
