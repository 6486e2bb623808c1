"""How far each writer's spool is loaded. It is stored with the records, so a rollback takes it back too."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, select

from routed_extproc.records.chain import Writer
from routed_extproc.records.database import Database
from routed_extproc.records.keys import Keyring
from routed_extproc.records.schema import progress


class Position(NamedTuple):
    """The first `size` bytes of the segment with this number are loaded."""

    segment: int
    size: int


START = Position(0, 0)


def read_positions(connection: Connection, keys: Keyring, writers: Collection[Writer]) -> dict[Writer, Position]:
    """A position with a bad signature counts as the start, so that a forged one cannot make us skip records."""
    rows = connection.execute(select(progress).where(progress.c.writer.in_([each.id for each in writers])))
    signed = {
        writer: Position(segment, size)
        for writer, segment, size, seal in rows
        if keys.accepts("progress", _message(writer, Position(segment, size)), seal)
    }
    return {each: signed.get(each.id, START) for each in writers}


def save_position(database: Database, connection: Connection, keys: Keyring, writer: Writer, at: Position) -> None:
    values = {**at._asdict(), "seal": keys.signing.sign("progress", _message(writer.id, at))}
    insert = database.insert(progress).values(writer=writer.id, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=progress.primary_key, set_=values))


def _message(writer: int, at: Position) -> bytes:
    return f"{writer} {at.segment} {at.size}".encode()
