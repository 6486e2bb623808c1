"""What has been spent and reserved. Each function runs within its caller's transaction."""

from collections.abc import Sequence
from datetime import UTC, datetime
from sqlite3 import Connection

from routed_extproc.live.store import SPEND_SECONDS, Account, Debit, Total

_ADD = """
    INSERT INTO totals VALUES (?, ?, ?, ?) ON CONFLICT (period, name)
    DO UPDATE SET settled = settled + excluded.settled, reserved = reserved + excluded.reserved
"""


def get(database: Connection, accounts: Sequence[Account]) -> list[Total]:
    query = "SELECT settled, reserved FROM totals WHERE period = ? AND name = ?"
    return [Total(*database.execute(query, account).fetchone() or ()) for account in accounts]


def of_period(database: Connection, period: str) -> dict[str, Total]:
    rows = database.execute("SELECT name, settled, reserved FROM totals WHERE period = ?", (period,))
    return {name: Total(settled, reserved) for name, settled, reserved in rows}


def reserve(database: Connection, debit: Debit, ceilings: Sequence[int | None]) -> list[Total] | None:
    totals = get(database, debit.accounts)
    if any(ceiling is not None and total.used >= ceiling for total, ceiling in zip(totals, ceilings, strict=True)):
        return totals
    if database.execute("INSERT OR IGNORE INTO reservations VALUES (?, ?)", (debit.day, debit.token)).rowcount:
        database.executemany(_ADD, [(*account, 0, debit.reserved) for account in debit.accounts])
    return None


def settle(database: Connection, debit: Debit) -> None:
    release = "DELETE FROM reservations WHERE day = ? AND token = ?"
    if debit.reserved is None or database.execute(release, (debit.day, debit.token)).rowcount:
        database.executemany(_ADD, [(*account, debit.cost, -(debit.reserved or 0)) for account in debit.accounts])
    if not debit.cost:  # so that names which only ever fail take no room
        empty = "DELETE FROM totals WHERE period = ? AND name = ? AND settled = 0 AND reserved = 0"
        database.executemany(empty, debit.accounts)


def forget_old(database: Connection, now: float) -> None:
    month = f"{datetime.fromtimestamp(now - SPEND_SECONDS, UTC):%Y-%m}"
    database.execute("DELETE FROM totals WHERE period < ?", (month,))
    database.execute("DELETE FROM reservations WHERE day < ?", (month,))
