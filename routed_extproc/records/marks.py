"""The marks of erased records in the database. Nothing is left out or overwritten for one that is not signed."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, delete, func, select

from routed_extproc.records.chain import Erasure
from routed_extproc.records.database import Database, in_batches
from routed_extproc.records.keys import Keyring
from routed_extproc.records.schema import decisions, erasures, feedback, outcomes


def put_marks(database: Database, connection: Connection, marks: Sequence[Erasure]) -> None:
    """Puts each mark in the place of its record and of all that is joined to it."""
    for ids in in_batches([each.decision for each in marks]):
        for column in (decisions.c.id, outcomes.c.decision, feedback.c.decision, erasures.c.decision):
            connection.execute(delete(column.table).where(column.in_(ids)))
    if marks:
        database.insert_rows(connection, erasures, marks)


def latest_erasure(connection: Connection) -> int | None:
    """It changes with every erasure."""
    latest = connection.scalar(select(func.max(erasures.c.erased)))
    return latest if isinstance(latest, int) else None


def marks_of(
    connection: Connection, keys: Keyring, writer: int, first: int, last: int = 2**63 - 1
) -> dict[int, Erasure]:
    """By sequence."""
    query = select(erasures).where(erasures.c.writer == writer, erasures.c.sequence.between(first, last))
    return {each.sequence: each for each in _sealed(connection, keys, query)}


def erased_among(connection: Connection, keys: Keyring, decision_ids: Sequence[str]) -> set[str]:
    if not decision_ids or latest_erasure(connection) is None:
        return set()
    queries = (select(erasures).where(erasures.c.decision.in_(ids)) for ids in in_batches(decision_ids))
    return {each.decision for query in queries for each in _sealed(connection, keys, query)}


def _sealed(connection: Connection, keys: Keyring, query: Select[Any]) -> list[Erasure]:
    return [each for each in map(Erasure._make, connection.execute(query)) if each.is_sealed(keys)]
