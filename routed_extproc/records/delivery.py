"""What became of an attempt that was let through. Only a whole answer with a 2xx status is `ANSWERED`.

`unanswered` names the attempts that are not known to be, so that counting them need not read the many that are.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, and_, case, delete, exists, func, or_, select, true

from decision.document import Decision
from decision.vocabulary import Outcome
from routed_extproc.records.database import Database, in_batches
from routed_extproc.records.facets import Facet
from routed_extproc.records.ids import first_id
from routed_extproc.records.outcome import Answer
from routed_extproc.records.record import Kind, decode_record
from routed_extproc.records.schema import decisions, outcomes, unanswered
from routed_extproc.records.sums import HOUR, Event

_SUCCEEDED = "succeeded"


class Delivery(StrEnum):
    ANSWERED = "answered"
    FAILED = "failed"
    UNREACHABLE = "unreachable"
    # By the provider.
    REFUSED = "refused"
    # The gateway answered by itself.
    STOPPED = "stopped"
    ABANDONED = "abandoned"
    UNKNOWN = "unknown"


def is_let_through(facet: Facet) -> bool:
    return facet.kind is Kind.TRAFFIC and facet.outcome is not Outcome.BLOCK


def delivery_of(ending: str | None, *, has_first_byte: bool) -> Delivery:
    if ending == Delivery.REFUSED and not has_first_byte:
        return Delivery.STOPPED
    return Delivery.ANSWERED if ending == _SUCCEEDED else Delivery(ending or Delivery.UNKNOWN)


def ended_as(delivery: Delivery) -> ColumnElement[bool]:
    """A condition on `decisions`, for those that were let through."""
    own = outcomes.c.decision == decisions.c.id
    if delivery is Delivery.UNKNOWN:
        return ~exists().where(own)
    ending = {Delivery.ANSWERED: _SUCCEEDED, Delivery.STOPPED: Delivery.REFUSED.value}.get(delivery, delivery.value)
    began = outcomes.c.first_byte_ms.is_not(None)
    by_whom = {Delivery.REFUSED: began, Delivery.STOPPED: ~began}.get(delivery, true())
    return exists().where(own, outcomes.c.ending == ending, by_whom)


def add_unanswered(database: Database, connection: Connection, attempts: dict[str, Event]) -> None:
    """`attempts` were let through, and are keyed by id. Their outcomes may have been loaded before them."""
    answered: set[str] = set()
    for ids in in_batches(list(attempts)):
        query = select(outcomes.c.decision).where(outcomes.c.decision.in_(ids), outcomes.c.ending == _SUCCEEDED)
        answered.update(connection.scalars(query))
    columns = unanswered.c.keys()
    places = ((name, *usage[0]) for name, usage in attempts.items() if name not in answered)
    if rows := [dict(zip(columns, place, strict=True)) for place in places]:
        connection.execute(database.insert(unanswered).on_conflict_do_nothing(), rows)


def drop_answered(connection: Connection, answers: Sequence[Answer]) -> None:
    for ids in in_batches([each.decision for each in answers if each.ending == _SUCCEEDED]):
        connection.execute(delete(unanswered).where(unanswered.c.decision.in_(ids)))


def count_unanswered(connection: Connection, tenant: str | None, first: int, end: int) -> dict[int, Counter[Delivery]]:
    """By facet id, for the same attempts as the rollups from `first` to `end` count."""
    own = unanswered.c
    began = case((outcomes.c.first_byte_ms.is_(None), 0), else_=1).label("began")
    query = (
        select(own.facet, outcomes.c.ending, began, func.count())
        .select_from(unanswered.outerjoin(outcomes, outcomes.c.decision == own.decision))
        .where(_unanswered_within(tenant, first, end))
        .group_by(own.facet, outcomes.c.ending, "began")
    )
    counts: dict[int, Counter[Delivery]] = {}
    for facet, ending, has_first_byte, count in connection.execute(query):
        # Two routers that load a record and its outcome at the same moment leave a row for an answered attempt.
        if (delivery := delivery_of(ending, has_first_byte=bool(has_first_byte))) is not Delivery.ANSWERED:
            counts.setdefault(facet, Counter())[delivery] += count
    return counts


def failed_for_good(
    connection: Connection, tenant: str | None, first: int, end: int, facets: Collection[int]
) -> Iterator[tuple[int, Decision, Decision]]:
    """The requests whose last attempt failed at no cost: their minute in the rollups, first attempt and last.

    `facets` are those of the attempts that were let through.
    """
    own, opening, later = unanswered.c, decisions.alias("opening"), decisions.alias("later")
    is_replaced = exists().where(
        later.c.first_attempt == func.coalesce(decisions.c.first_attempt, decisions.c.id),
        or_(decisions.c.first_attempt.is_(None), later.c.id > decisions.c.id),
        (later.c.facet + 0).in_(facets),
    )
    query = (
        select(own.minute, opening.c.body, decisions.c.body)
        .join_from(unanswered, outcomes, outcomes.c.decision == own.decision + "")
        .join(decisions, decisions.c.id == outcomes.c.decision + "")
        .outerjoin(opening, opening.c.id == decisions.c.first_attempt + "")
        .where(_unanswered_within(tenant, first, end), ~is_replaced, func.coalesce(outcomes.c.cost, 0) == 0)
        .where(outcomes.c.ending.not_in([_SUCCEEDED, Delivery.ABANDONED.value]))
    )
    for minute, first_body, body in connection.execute(query.execution_options(yield_per=1000)):
        with suppress(ValueError):  # the audit reports it
            last = decode_record(body).decision
            yield minute, decode_record(first_body).decision if first_body else last, last


def _unanswered_within(tenant: str | None, first: int, end: int) -> ColumnElement[bool]:
    own = unanswered.c
    # A later attempt counts in the minute of the first.
    low, high = (first_id(datetime.fromtimestamp(each, UTC)) for each in (first - HOUR, end + 2 * HOUR))
    whose = true() if tenant is None else own.tenant == tenant
    return and_(own.decision >= low, own.decision < high, own.minute >= first, own.minute < end, whose)
