"""Follows parent links, up to a decision's ancestors and down to its descendants. No link crosses tenants."""

from sqlalchemy import select

from routed_extproc.records.lookup import Lookup
from routed_extproc.records.record import Attestation, Record
from routed_extproc.records.schema import decisions
from routed_extproc.records.views import Child, Children, Relative

# Limits on the descendants that one trace reads. A branch that is cut short is marked, and has a trace of its own.
MOST_LEVELS = 10
MOST_SIBLINGS = 20
MOST_DEEPER = 200


def ancestors_of(lookup: Lookup, record: Record | None, limit: int) -> tuple[Relative, ...]:
    """Nearest first."""
    chain: dict[str, Relative] = {}
    while record and len(chain) < limit:
        parent, record = _parent(lookup, record)
        if parent is None or parent.id in chain:
            break
        chain[parent.id] = parent
    return tuple(chain.values())


def descendants_of(lookup: Lookup, root: Record, after: str | None, limit: int) -> Children:
    """Returns a page of children, each with its descendants. The nearest levels are filled first."""
    first, cursor = lookup.oldest_first(root.tenant, decisions.c.parent == root.id, after, limit)
    below: dict[str, list[Record]] = {}
    # The ids of records that have more children than `below` holds.
    cut: set[str] = set()
    level, room = first, MOST_DEEPER
    for depth in range(1, MOST_LEVELS + 1):
        # Only an edited database can lead back to the root.
        parents, level = sorted(_delegating(lookup, root.tenant, level) - {root.id}), []
        for name in parents:
            if not room or depth == MOST_LEVELS:
                cut.add(name)
                continue
            found, more = lookup.oldest_first(root.tenant, decisions.c.parent == name, None, min(MOST_SIBLINGS, room))
            below[name], room = found, room - len(found)
            level += found
            if more:
                cut.add(name)

    def branch(record: Record) -> Child:
        attestation = record.parent.attestation if record.parent else Attestation.NONE
        children = tuple(map(branch, below.get(record.id, ())))
        summary, candidates = lookup.step(record).summary, record.decision.candidates
        return Child(record.id, attestation, summary, candidates, children, record.id in cut)

    return Children(tuple(map(branch, first)), cursor)


def _delegating(lookup: Lookup, tenant: str, records: list[Record]) -> set[str]:
    """Returns the ids of the records that have a child. It costs one index probe for each record."""
    if not records:
        return set()
    child = decisions.alias("child")
    # A subquery with a limit keeps the planner from joining over every child.
    eldest = select(child.c.id).where(child.c.parent == decisions.c.id, child.c.tenant + "" == tenant)
    has_child = eldest.order_by(child.c.id).limit(1).scalar_subquery().is_not(None)
    query = select(decisions.c.id).where(decisions.c.id.in_([each.id for each in records]), has_child)
    return set(lookup.connection.scalars(query))


def _parent(lookup: Lookup, record: Record) -> tuple[Relative | None, Record | None]:
    link = record.parent
    if link is None or link.id is None:
        return None, None
    if parent := lookup.record(record.tenant, link.id):
        return Relative(link.id, link.attestation, lookup.step(parent).summary, parent.decision.candidates), parent
    # Without its record, only a signed link shows that the parent was this tenant's.
    return Relative(link.id, link.attestation, None, ()) if link.attestation is Attestation.VERIFIED else None, None
