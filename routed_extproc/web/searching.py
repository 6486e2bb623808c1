"""Lists decisions, and says why a list is empty, so that a slip in a filter cannot pass for a clean result.

Every name that it offers comes from the tenant's own records and rules.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec.structs import asdict, replace

from decision.hints import nearest
from decision.vocabulary import DEFAULT_UPSTREAM
from routed_extproc.ground.times import spelled
from routed_extproc.records.reader import Reader
from routed_extproc.records.views import NO_CLASS, DecisionPage, DecisionSummary, Filters
from routed_extproc.web.queries import DecisionQuery
from routed_extproc.web.tokens import Principal
from routed_extproc.web.views import Rules

# The field of `Filters`, and that of a row.
_CALLERS_NAMES = {"session": "session_id", "instance": "instance_id", "step": "step_id"}
_RECENT = 100


def search(reader: Reader, caller: Principal, tenant: str | None, query: DecisionQuery, rules: Rules) -> DecisionPage:
    filters = _respelled(reader, tenant, query.filters(), rules)
    page = reader.list(tenant, filters, query.before or None, query.limit)
    return page if page.decisions else replace(page, notes=why_empty(reader, caller, tenant, filters, rules))


def why_empty(reader: Reader, caller: Principal, tenant: str | None, filters: Filters, rules: Rules) -> tuple[str, ...]:
    """Nothing, if the names are known and the range is not the cause."""
    if caller.tenant is None and tenant is not None and not _newest(reader, tenant, Filters()):
        return (_never_seen("tenant", tenant, _recent(reader, None, "tenant")),)
    return (*_unknown_names(reader, tenant, filters, rules), *_wrong_range(reader, tenant, filters))


def names_in_use(rules: Rules) -> dict[str, list[str]]:
    """By the field of `Filters`."""
    classes = [*sorted({name for tier in rules.tiers for name in tier.allowed_data_classes}), NO_CLASS]
    return {
        "tier": [*(tier.name for tier in rules.tiers), DEFAULT_UPSTREAM],
        "policy": [policy.key for policy in rules.policies],
        "data_class": classes,
        "highest_class": classes,
    }


def _respelled(reader: Reader, tenant: str | None, filters: Filters, rules: Rules) -> Filters:
    """A resource's name in another letter case means that resource, unless a record has it just as it was typed."""
    for field, known in names_in_use(rules).items():
        if name := getattr(filters, field):
            alike = [each for each in _spellings(known) if each.lower() == name.lower()]
            if len(alike) == 1 and alike != [name] and not _newest(reader, tenant, Filters(**{field: name})):
                filters = replace(filters, **{field: alike[0]})
    return filters


def _spellings(known: list[str]) -> set[str]:
    """A policy goes by its name with its namespace or without."""
    return {*known, *(each.rpartition("/")[2] for each in known)}


def _unknown_names(reader: Reader, tenant: str | None, filters: Filters, rules: Rules) -> Iterator[str]:
    in_use = names_in_use(rules)
    for field, name in asdict(filters).items():
        if name is None or field not in (*in_use, *_CALLERS_NAMES) or name in _spellings(in_use.get(field, [])):
            continue
        if _newest(reader, tenant, Filters(**{field: name})):
            continue
        if field in in_use:
            what, known = field.replace("_", " "), ", ".join(in_use[field]) or "none"
            yield f"No decision has the {what} {name!r}. Check it against the ones in use; those are: {known}."
        else:
            yield _never_seen(field, name, _recent(reader, tenant, _CALLERS_NAMES[field]))


def _wrong_range(reader: Reader, tenant: str | None, filters: Filters) -> Iterator[str]:
    since, until = filters.since, filters.until
    if since and since == until:
        yield f"The range holds no time: since and until are both {spelled(since)}, and until is not included."
    elif since and since > (now := datetime.now(UTC)):
        yield f"The range begins in the future: it is now {spelled(now)}."
    elif until and not _newest(reader, tenant, Filters(until=until)):
        yield f"No decision is kept from before {spelled(until)}, where the range ends. Older ones may have expired."
    elif (since or until) and not _newest(reader, tenant, filters):
        if other := _newest(reader, tenant, replace(filters, since=None, until=None)):
            yield f"Decisions match only outside this range. The newest is from {spelled(other.decided_at)}."
        elif not _newest(reader, tenant, Filters(since=since, until=until)):
            yield "No decision at all is recorded in this range."


def _never_seen(what: str, name: str, seen: set[str]) -> str:
    close = nearest(name, seen)
    hint = f" Did you mean {close!r}?" if close else ""
    return f"No decision has the {what} {name!r}. Names must match exactly, in letter case too.{hint}"


def _newest(reader: Reader, tenant: str | None, filters: Filters) -> DecisionSummary | None:
    return next(iter(reader.list(tenant, filters, limit=1).decisions), None)


def _recent(reader: Reader, tenant: str | None, field: str) -> set[str]:
    return {name for each in reader.list(tenant, limit=_RECENT).decisions if (name := getattr(each, field))}
