"""Writes what Envoy reports to the store, a batch at a time."""

from collections.abc import Sequence

from decision.vocabulary import DEFAULT_UPSTREAM
from routed_extproc.live.conditions import Conditions, is_telling
from routed_extproc.live.conversations import LATER_TURN_SECONDS, handle_key
from routed_extproc.live.spend import debit_of
from routed_extproc.live.store import KEY_BYTES, LONGEST_SECONDS, Note, Slot, Store
from routed_extproc.live.ticket import SLOT_SECONDS, Ending, Report, Ticket


async def learn(store: Store, reports: Sequence[Report], now: float) -> None:
    """Raises `StoreError`."""
    notes: list[Note] = []
    held: list[Slot] = []
    freed: list[Slot] = []
    for report in reports:
        ticket = report.ticket
        (held if report.ending is Ending.RUNNING else freed).append(Slot(ticket.tier, ticket.token, now + SLOT_SECONDS))
        if ticket.issues is not None and (report.response_id or report.handles):
            notes += _issued(report, ticket.issues)
        if ticket.moved_from and report.ending not in (Ending.RUNNING, Ending.SUCCEEDED) and report.status != 200:
            notes += _moved_back(ticket)
    await store.settle(notes, held, freed, now, list(filter(None, map(debit_of, reports))))

    def hear(encoded: bytes) -> bytes:
        conditions = Conditions.decode(encoded)
        conditions.hear(telling, now)
        return conditions.encode()

    if telling := [each for each in reports if is_telling(each) and each.ticket.tier != DEFAULT_UPSTREAM]:
        await store.change(hear)


def _moved_back(ticket: Ticket) -> list[Note]:
    """Undoes the move of a later attempt that failed too. A further attempt or turn is newer, and prevails."""
    moves = [(key, tier) for key, tier in ticket.moved_from if len(key) == KEY_BYTES]
    return [Note(key, LATER_TURN_SECONDS, tier, (), ticket.note_stamp) for key, tier in moves]


def _issued(report: Report, classes: tuple[str, ...]) -> list[Note]:
    ticket = report.ticket
    keys = [handle_key(ticket.tenant, handle) for handle in (report.response_id, *report.handles) if handle]
    notes = [Note(key, LONGEST_SECONDS, ticket.tier, classes, ticket.note_stamp) for key in keys]
    if ticket.session and len(ticket.session) == KEY_BYTES:
        notes.append(Note(ticket.session, LATER_TURN_SECONDS, ticket.tier, (), ticket.note_stamp, answered=True))
    return notes
