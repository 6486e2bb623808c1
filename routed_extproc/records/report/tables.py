"""Lays a report out as titled tables, which text, CSV and HTML all show."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

import msgspec

from routed_extproc.records.gaps import GAPS
from routed_extproc.records.report.value import Report

VERDICTS = {
    "auditFailed": "THE AUDIT FAILED: these figures cannot be relied on.",
    "unknownTenant": "UNKNOWN TENANT: this report shows nothing.",
    "noRecords": "NO RECORDS: this report shows nothing.",
    "exceptions": "EXCEPTIONS: some requests were let through unprotected.",
    "incomplete": "INCOMPLETE: the records at hand show no exception, but see below.",
    "noExceptions": "No exceptions.",
}
_KINDS = {
    "forbidden": "a class went where its constraints then forbade",
    "observed": "the policy only observed",
    **GAPS,
}
# What None, or an empty name, stands for.
_ABSENT = {
    "data_class": "(no class)",
    "tier": "(default upstream)",
    "jurisdiction": "(unknown)",
    "operator": "(unknown)",
    "tenant": "(no tenant)",
}
_PLACE = ("jurisdiction", "operator", "provider", "tier", "reaches")
_OF_MASKING = (
    "The tier got placeholders for what was detected, and the rest as it was. That can still be personal data in law."
)


class Money(float):
    """Euros."""


class Ids(tuple[str, ...]):
    """Decisions."""

    __slots__ = ()


Cell = str | int | Money | Ids


class Table(NamedTuple):
    # Its field in the JSON.
    name: str
    title: str
    note: str
    columns: tuple[str, ...]
    rows: list[list[Cell]]


def title_of(report: Report) -> str:
    return f"Report for {report.month}, " + ("all tenants" if report.tenant is None else f"tenant {report.tenant}")


def tables_of(report: Report) -> list[Table]:
    """A month without records has only its erasures and the audit, so that no "none" reads as a finding."""
    kinds = {each.kind for each in report.exceptions}
    traffic = [
        _table(
            "totals",
            "Totals",
            "A request counts once. Each of its attempts that got to a provider is a reach, whatever the answer.",
            [report.totals],
        ),
        _table(
            "exceptions",
            "Exceptions",
            " ".join(f"{kind}: {words}." for kind, words in _KINDS.items() if kind in kinds)
            or "An exception is a request that was let through with less than the full protection.",
            report.exceptions,
            ("kind", "tenant", "policy", "data_classes", *_PLACE, "decisions"),
        ),
        _table("classes", "Requests by class", "A request with two classes counts under both.", report.classes),
        _table(
            "classDestinations",
            "Where each class went",
            "Each tier as the snapshot that decided described it.",
            report.class_destinations,
            ("data_class", "assumed", "masked", *_PLACE),
        ),
        *(
            [_table("masked", "What was masked", _OF_MASKING, report.masked, ("type", *_PLACE))]
            if report.masked
            else ()
        ),
        _table("destinations", "Where all requests went", "", report.destinations, _PLACE),
        _table("blocks", "Blocks", "", report.blocks),
        _table("tenants", "Tenants", "A request that is only observed is not protected.", report.tenants),
        _table("spend", "Spend", "At the tiers' declared prices.", report.spend),
        _table("budgets", "Spend against budget", "Spend under every policy counts.", report.budgets),
        _table("snapshots", "Snapshots in force", "", report.snapshots),
    ]
    audit = report.audit
    return [
        *(traffic if report.snapshots or report.totals.requests or report.spend else ()),
        _table("erasures", "Erasures", "Those that removed records of this month.", report.erasures),
        _table("audit", "Audit", " ".join(audit.limits), [audit], ("result", "checked")),
        *([_table("breaks", "What the audit found", "", audit.breaks)] if audit.breaks else ()),
    ]


def _table(name: str, title: str, note: str, items: Sequence[msgspec.Struct], fields: Iterable[str] = ()) -> Table:
    fields = tuple(fields or (items[0].__struct_fields__ if items else ()))
    rows = [[_cell(field, getattr(item, field)) for field in fields] for item in items]
    columns = tuple(field.replace("_eur", " EUR").replace("_", " ").replace("data class", "class") for field in fields)
    return Table(name, title, note, columns, rows)


def _cell(field: str, value: object) -> Cell:
    match value:
        case None | "":
            return _ABSENT.get(field, "")
        case bool():
            return "yes" if value else "no"
        case int():
            return value
        case float():
            return Money(value)
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}"
        case date():
            return value.isoformat()
        case list():
            return Ids(value)
        case tuple():
            return ", ".join(value)
    return str(value)
