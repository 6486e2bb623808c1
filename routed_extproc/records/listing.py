"""Finds the ids of a page, reading about as many index entries as the page is long."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, literal, select, true, tuple_

from decision.snapshot import Snapshot
from decision.vocabulary import DEFAULT_UPSTREAM, Outcome
from routed_extproc.records import schema
from routed_extproc.records.delivery import Delivery, ended_as, is_let_through
from routed_extproc.records.facets import Facet, forbidden_today, read_facets
from routed_extproc.records.ids import id_range
from routed_extproc.records.schema import decisions, unanswered
from routed_extproc.records.views import NO_CLASS, UNKNOWN, Filters

_FEW_RECORDS = 5000


def of_tenant(tenant: str | None) -> ColumnElement[bool]:
    """Filters by tenant without using the tenant's index. Appending "" keeps the planner from choosing that index."""
    return true() if tenant is None else decisions.c.tenant + "" == tenant


def page_ids(
    connection: Connection, tenant: str | None, filters: Filters, before: str | None, count: int, today: Snapshot | None
) -> list[str]:
    """Newest first."""
    low, high = id_range(filters.since, filters.until)
    high = min(before or high, high)
    facets = read_facets(connection)
    wanted = _matching(facets, filters, today)
    ended = ended_as(filters.delivery) if filters.delivery else true()
    run = {"session": filters.session, "instance": filters.instance, "step": filters.step}
    named = [(decisions.c[name], value) for name, value in run.items() if value is not None]
    if filters.session is None and filters.instance is None:
        if filters.delivery not in (None, Delivery.ANSWERED):
            own = unanswered.c
            few = select(own.decision).join(decisions, decisions.c.id == own.decision)
            few = few.where(own.decision >= low, own.decision < high, own.facet.in_(wanted), of_tenant(tenant), ended)
            few = few.where(*(column + "" == value for column, value in named))
            return list(connection.scalars(few.order_by(own.decision.desc()).limit(count)))
        if filters.step is not None:
            scope = _of_step(connection, filters.step, tenant)
            return list(connection.scalars(_by_facet(connection, scope & ended, wanted, (low, high), count)))
        if tenant is not None or len(wanted) < len(facets):
            scope = true() if tenant is None else decisions.c.tenant == tenant
            return list(connection.scalars(_by_facet(connection, scope & ended, wanted, (low, high), count)))
    query = select(decisions.c.id).where(decisions.c.id >= low, decisions.c.id < high, of_tenant(tenant), ended)
    if named:
        # Use the index of the first filter only, which is the narrowest. Appending "" disables the others.
        (column, value), *others = named
        query = query.where(column == value, *(other + "" == value for other, value in others))
    if len(wanted) < len(facets):
        query = query.where((decisions.c.facet + 0).in_(wanted))
    return list(connection.scalars(query.order_by(decisions.c.id.desc()).limit(count)))


def _of_step(connection: Connection, step: str, tenant: str | None) -> ColumnElement[bool]:
    """Filters by step, through the tenant's index if the tenant has few records, and else through the step's."""
    if tenant is not None:
        own = decisions.c.tenant == tenant
        if connection.scalar(select(decisions.c.facet).where(own).offset(_FEW_RECORDS).limit(1)) is None:
            return and_(own, decisions.c.step + "" == step)
    return and_(decisions.c.step == step, of_tenant(tenant))


def _matching(facets: Mapping[int, Facet], filters: Filters, today: Snapshot | None) -> list[int]:
    return [
        identity
        for identity, facet in facets.items()
        if (filters.outcomes is None or facet.outcome in filters.outcomes)
        and (filters.would is None or facet.would in filters.would)
        and filters.kind in (None, facet.kind)
        and filters.tier in (None, facet.tier or _if_sent(facet, DEFAULT_UPSTREAM))
        and filters.policy in (None, facet.policy, facet.policy and facet.policy.partition("/")[2])
        and filters.jurisdiction in (None, facet.place.jurisdiction if facet.place else _if_sent(facet, UNKNOWN))
        and filters.operator in (None, facet.place.operator_control if facet.place else _if_sent(facet, UNKNOWN))
        and filters.highest_class in (None, facet.data_class or NO_CLASS)
        and filters.cause in (None, *facet.block_causes)
        and filters.first_attempt in (None, facet.after is None)
        and (filters.delivery is None or is_let_through(facet))
        and _has_class(facet, filters, today)
    ]


def _if_sent(facet: Facet, word: str) -> str | None:
    return None if facet.outcome is Outcome.BLOCK else word


def _has_class(facet: Facet, filters: Filters, today: Snapshot | None) -> bool:
    names = {name for name in facet.classes + facet.assumed or (NO_CLASS,) if filters.data_class in (None, name)}
    barred = () if filters.forbidden_today is None else forbidden_today(facet, today)
    marks = (
        (filters.assumed, facet.assumed),
        (filters.masked, facet.masked),
        (filters.forbidden_then, facet.forbidden),
        (filters.forbidden_today, barred),
    )
    return bool(names) and all(wanted in (None, not names.isdisjoint(marked)) for wanted, marked in marks)


def _by_facet(
    connection: Connection, scope: ColumnElement[bool], wanted: list[int], bounds: tuple[str, str], count: int
) -> Select[Any]:
    """A query that takes the newest ids of each wanted facet, and merges them."""
    low, high = bounds
    ids, facet = decisions.c.id, decisions.c.facet
    if connection.dialect.name == "sqlite":
        # SQLite stops scanning a value of an IN as soon as that value can add nothing to the page.
        within = (facet.in_(wanted), ids >= low, ids < high)
        return select(ids).where(scope, *within).order_by(ids.desc()).limit(count)
    # Compared as pairs, so that PostgreSQL cannot walk the primary key in the hope of an early match.
    each, place = schema.facets.c.id, tuple_(facet, ids)
    newest = (
        select(ids)
        .where(scope, place >= tuple_(each, literal(low)), place < tuple_(each, literal(high)))
        .order_by(facet.desc(), ids.desc())
        .limit(count)
        .lateral()
    )
    merged = select(newest.c.id).select_from(schema.facets.join(newest, true())).where(each.in_(wanted))
    return merged.order_by(newest.c.id.desc()).limit(count)
