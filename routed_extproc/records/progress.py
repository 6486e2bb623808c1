"""How far each writer's spool is loaded. It is stored with what was loaded, so it goes back if the database does."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, select

from routed_extproc.records.chain import Writer
from routed_extproc.records.database import Database
from routed_extproc.records.keys import Keyring
from routed_extproc.records.schema import progress


class Position(NamedTuple):
    """After the first `size` bytes of that segment."""

    segment: int
    size: int


START = Position(0, 0)


def read_positions(connection: Connection, keys: Keyring, writers: Collection[Writer]) -> dict[Writer, Position]:
    """One that is not signed counts as the start, or a forged one would make us drop records."""
    rows = connection.execute(select(progress).where(progress.c.writer.in_([each.id for each in writers])))
    signed = {
        writer: Position(segment, size)
        for writer, segment, size, seal in rows
        if keys.accepts("progress", _mark(writer, Position(segment, size)), seal)
    }
    return {each: signed.get(each.id, START) for each in writers}


def save_position(database: Database, connection: Connection, keys: Keyring, writer: Writer, at: Position) -> None:
    values = {**at._asdict(), "seal": keys.signing.sign("progress", _mark(writer.id, at))}
    insert = database.insert(progress).values(writer=writer.id, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=progress.primary_key, set_=values))


def _mark(writer: int, at: Position) -> bytes:
    return f"{writer} {at.segment} {at.size}".encode()
