"""Follows parent links, up to a decision's ancestors and down to its descendants. No link crosses tenants."""

from collections import deque

from sqlalchemy import select

from routed_extproc.records.lookup import Lookup
from routed_extproc.records.record import Attestation, Record
from routed_extproc.records.schema import decisions
from routed_extproc.records.views import Children, Relative

# What one read takes in below a page of children. A branch that is cut says so, and its own trace goes on.
MOST_LEVELS = 10
MOST_SIBLINGS = 20
MOST_DEEPER = 200

_NO_PARENT = Relative(Attestation.NONE)


def parent_of(lookup: Lookup, record: Record) -> Relative:
    return _parent(lookup, record)[0]


def ancestors_of(lookup: Lookup, record: Record | None, limit: int) -> tuple[Relative, ...]:
    """Nearest first."""
    chain: dict[str, Relative] = {}
    while record and len(chain) < limit:
        parent, record = _parent(lookup, record)
        if parent.id is None or parent.id in chain:
            break
        chain[parent.id] = parent
    return tuple(chain.values())


def descendants_of(lookup: Lookup, root: Record, after: str | None, limit: int) -> Children:
    """A page of children, each with its own. The nearest levels are filled first."""
    first, cursor = lookup.oldest_first(root.tenant, decisions.c.parent == root.id, after, limit)
    below: dict[str, list[Record]] = {}
    # Those with children that are not, or not all, in `below`.
    cut = _delegating(lookup, root.tenant, first)
    waiting, room = deque((each.id, 1) for each in first if each.id in cut), MOST_DEEPER
    while waiting and room:
        name, level = waiting.popleft()
        found, more = lookup.oldest_first(root.tenant, decisions.c.parent == name, None, min(MOST_SIBLINGS, room))
        below[name], room = found, room - len(found)
        if not more:
            cut.discard(name)
        # Only an edited database can lead back to the root.
        cut |= (further := _delegating(lookup, root.tenant, found) - {root.id})
        if level + 1 < MOST_LEVELS:
            waiting.extend((each.id, level + 1) for each in found if each.id in further)

    def branch(record: Record) -> Relative:
        attestation = record.parent.attestation if record.parent else Attestation.NONE
        children = tuple(map(branch, below.get(record.id, ())))
        return Relative(attestation, record.id, lookup.summary(record), children, record.id in cut)

    return Children(tuple(map(branch, first)), cursor)


def _delegating(lookup: Lookup, tenant: str, records: list[Record]) -> set[str]:
    """The ids of those that have a child: one index probe for each, however many children it has."""
    if not records:
        return set()
    child = decisions.alias("child")
    # As a subquery with a limit, which a planner cannot turn into a join over every child.
    eldest = select(child.c.id).where(child.c.parent == decisions.c.id, child.c.tenant + "" == tenant)
    has_child = eldest.order_by(child.c.id).limit(1).scalar_subquery().is_not(None)
    query = select(decisions.c.id).where(decisions.c.id.in_([each.id for each in records]), has_child)
    return set(lookup.connection.scalars(query))


def _parent(lookup: Lookup, record: Record) -> tuple[Relative, Record | None]:
    link = record.parent
    if link is None or link.id is None:
        return _NO_PARENT, None
    if parent := lookup.record(record.tenant, link.id):
        return Relative(link.attestation, link.id, lookup.summary(parent)), parent
    return Relative(link.attestation, link.id) if link.attestation is Attestation.VERIFIED else _NO_PARENT, None
