"""Makes the report of a month."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import func, select

from decision.hints import nearest
from decision.vocabulary import Outcome, Would
from routed_extproc.records import schema
from routed_extproc.records.archive import Archive
from routed_extproc.records.facets import Facet, snapshot_id
from routed_extproc.records.ids import id_range, seconds_of
from routed_extproc.records.keys import Keyring
from routed_extproc.records.report import value
from routed_extproc.records.report.auditing import audit_of
from routed_extproc.records.report.counting import Group, Traffic
from routed_extproc.records.report.money import money_of
from routed_extproc.records.report.month import Month
from routed_extproc.records.schema import decisions, writers


def gather(
    archive: Archive,
    keys: Keyring | None,
    month: Month,
    tenant: str | None,
    *,
    full_audit: bool = False,
    names_others: bool = False,
) -> value.Report:
    """A tenant's report holds nothing of other tenants, unless `names_others` lets it suggest one for a slip."""
    now, traffic = datetime.now(UTC), Traffic(archive, month, tenant)
    groups = traffic.groups.values()
    stored = archive.connection.scalars(select(schema.snapshots.c.hash))
    hashes = {snapshot_id(name): name for name in (*stored, *traffic.spooled_snapshots)}
    with archive.counting():
        spend, budgets = money_of(traffic, hashes)
    exceptions, erasures = _exceptions(traffic), _erasures(traffic)
    audit = audit_of(archive, keys, month, full=full_audit, detailed=tenant is None)
    totals = value.Totals(
        requests=sum(each.requests for each in groups),
        blocked=sum(map(_blocked, groups)),
        reaches=sum(map(_reaches, groups)),
        reaches_masked=sum(_reaches(each) for each in groups if each.facet.masked),
        not_sent=sum(each.not_sent for each in groups),
        exceptions=sum(each.attempts for each in groups if _kinds(each.facet)),
    )
    missing = list(_missing(traffic, erasures, audit))
    unknown = None if groups or erasures else _unknown_tenant(archive, tenant, names_others)
    verdicts: dict[value.Verdict, object] = {
        "auditFailed": audit.result == "broken",
        "unknownTenant": unknown,
        "noRecords": not groups,
        "exceptions": exceptions,
        "incomplete": missing,
        "noExceptions": True,
    }
    notices = [unknown, *missing]
    if now < month.until:
        notices.append("The month has not begun." if now < month.since else "The month is not over.")
    if audit.result == "sampled":
        notices.append("The audit read a sample of the records, and not all.")
    return value.Report(
        month=str(month),
        tenant=tenant,
        made_at=now.replace(microsecond=0),
        verdict=next(name for name, applies in verdicts.items() if applies),
        notices=tuple(filter(None, notices)),
        totals=totals,
        classes=_classes(groups),
        destinations=[value.Destination(*row) for row in _reached(groups, lambda _: [()])],
        class_destinations=[value.ClassDestination(*row) for row in _reached(groups, _applied)],
        masked=[value.MaskedType(*row) for row in _reached(groups, _masked_types)],
        exceptions=exceptions,
        blocks=_blocks(traffic),
        tenants=_tenants(traffic),
        spend=spend,
        budgets=budgets,
        snapshots=_snapshots(traffic, hashes),
        erasures=erasures,
        audit=audit,
    )


def _blocked(group: Group) -> int:
    return group.requests if group.facet.outcome is Outcome.BLOCK else 0


def _reaches(group: Group) -> int:
    return 0 if group.facet.outcome is Outcome.BLOCK else group.attempts - group.not_sent


def _kinds(facet: Facet) -> tuple[str, ...]:
    """The kinds of exception that it is."""
    if facet.outcome is Outcome.BLOCK:
        return ()
    return (*(["forbidden"] if facet.forbidden else ()), *(["observed"] if facet.would else ()), *facet.gaps)


def _destination(facet: Facet) -> tuple[Any, Any, Any, Any]:
    """The first fields of a `Destination`."""
    if place := facet.place:
        return facet.tier, place.jurisdiction, place.operator_control, place.provider or None
    return facet.tier, None, None, None


def _applied(facet: Facet) -> list[tuple[str | None, bool, bool]]:
    """Each class, whether it was only assumed, and whether it was masked."""
    return [(name, name in facet.assumed, name in facet.masked) for name in facet.classes + facet.assumed or (None,)]


def _masked_types(facet: Facet) -> list[tuple[str]]:
    return [(each,) for each in facet.masked_types]


def _in_order(sums: dict[Any, Any]) -> list[tuple[Any, Any]]:
    return sorted(sums.items(), key=lambda item: [(each is None, each or "") for each in map(_sortable, item[0])])


def _sortable(name: object) -> str | None:
    return None if name is None else str(name)


def _summed(rows: Iterable[tuple[Any, tuple[int, ...]]]) -> list[tuple[Any, list[int]]]:
    sums: dict[Any, list[int]] = {}
    for key, counts in rows:
        sums[key] = [a + b for a, b in zip(sums[key], counts, strict=True)] if key in sums else list(counts)
    return _in_order(sums)


def _classes(groups: Iterable[Group]) -> list[value.ClassTotal]:
    rows = (
        ((name, assumed), (each.requests, _blocked(each), _reaches(each), _reaches(each) * masked))
        for each in groups
        for name, assumed, masked in _applied(each.facet)
    )
    return [value.ClassTotal(*name, *counts) for name, counts in _summed(rows)]


def _reached(groups: Iterable[Group], under: Callable[[Facet], Iterable[tuple[object, ...]]]) -> list[tuple[Any, ...]]:
    """The fields of each `Destination`, and then those that it is counted `under`."""
    counts = Counter[Any]()
    for each in groups:
        for name in under(each.facet):
            counts[*name, *_destination(each.facet)] += _reaches(each)
    return [(*key[-4:], count, *key[:-4]) for key, count in _in_order(+counts)]


def _exceptions(traffic: Traffic) -> list[value.Unprotected]:
    reaches, members = Counter[Any](), defaultdict(set)
    for key, group in traffic.groups.items():
        facet = group.facet
        for kind in _kinds(facet):
            classes = facet.forbidden if kind == "forbidden" else facet.classes + facet.assumed
            row = (kind != "forbidden", kind, key.tenant, facet.policy, classes, *_destination(facet))
            reaches[row] += _reaches(group)
            members[row].add((key.tenant, key.facet))
    ids = traffic.ids({facet for each in members.values() for _, facet in each})
    rows: Iterator[tuple[Any, ...]] = (
        (*row[5:], count, *row[1:5], sorted(one for each in members[row] for one in ids[each]))
        for row, count in _in_order(reaches)
    )
    return [value.Unprotected(*row) for row in rows]


def _blocks(traffic: Traffic) -> list[value.Blocks]:
    rows = (((key.tenant, each.facet.block_causes), (_blocked(each),)) for key, each in traffic.groups.items())
    return [value.Blocks(tenant, causes, count) for (tenant, causes), (count,) in _summed(rows) if count]


def _tenants(traffic: Traffic) -> list[value.TenantTotal]:
    def counts(group: Group) -> tuple[int, ...]:
        would = (group.attempts * (group.facet.counted_would is each) for each in (Would.BLOCK, Would.MOVE))
        return group.requests, _blocked(group), _reaches(group), group.requests * bool(group.facet.would), *would

    rows = (((key.tenant,), counts(group)) for key, group in traffic.groups.items())
    return [value.TenantTotal(*key, *sums) for key, sums in _summed(rows)]


def _snapshots(traffic: Traffic, hashes: dict[int, str]) -> list[value.SnapshotUse]:
    used: defaultdict[str, list[Group]] = defaultdict(list)
    for key, group in traffic.groups.items():
        used[hashes.get(key.snapshot, "(missing)")].append(group)
    spans = (
        (min(g.first for g in each), max(g.last for g in each), name, sum(g.attempts for g in each))
        for name, each in used.items()
    )
    return [value.SnapshotUse(name, _time(first), _time(last), count) for first, last, name, count in sorted(spans)]


def _time(decision_id: str) -> datetime:
    return datetime.fromtimestamp(seconds_of(decision_id), UTC)


def _erasures(traffic: Traffic) -> list[value.Erased]:
    """By the minute, since one command erases in batches."""
    of, (low, high) = schema.erasures.c, id_range(*traffic.month)
    query = select((of.erased // 60_000_000).label("minute"), of.tenant, func.count())
    query = query.where(of.decision >= low, of.decision < high).group_by("minute", of.tenant)
    if traffic.tenant is not None:
        query = query.where(of.tenant == traffic.tenant)
    return [value.Erased(datetime.fromtimestamp(at * 60, UTC), *rest) for at, *rest in sorted(traffic.rows(query))]


def _missing(traffic: Traffic, erasures: list[value.Erased], audit: value.Audit) -> Iterator[str]:
    """Each reason why the figures may not be the whole month."""
    connection, month = traffic.archive.connection, traffic.month
    if connection.scalar(select(func.max(writers.c.checkpoint))):
        # A checkpoint has no date, but whatever it replaced is older than what is left.
        oldest = connection.scalar(select(func.min(decisions.c.id)))
        kept_from = _time(oldest) if oldest else datetime.now(UTC)
        if kept_from >= month.until:
            yield "Retention has deleted whatever records this month had."
        elif kept_from > month.since:
            yield f"Retention has deleted whatever records this month had before {kept_from:%Y-%m-%d %H:%M}."
    if erased := sum(each.records for each in erasures):
        yield f"{erased:,} record(s) of this month were erased. They count only in their tenants' spend."
    if traffic.undescribed:
        yield f"{traffic.undescribed:,} record(s) are left out, because their index is damaged."
    if audit.result == "notRun":
        yield "The audit was not run."


def _unknown_tenant(archive: Archive, tenant: str | None, names_others: bool) -> str | None:
    names = select(decisions.c.tenant)
    if tenant is None or archive.connection.scalar(names.where(decisions.c.tenant == tenant).limit(1)) is not None:
        return None
    close = nearest(tenant, archive.connection.scalars(names.distinct())) if names_others else None
    return f"No stored record of any month has the tenant {tenant!r}." + (f" Did you mean {close!r}?" if close else "")
