"""Which tier issued each piece of sealed state in a history: signed or encrypted reasoning, and compactions.

Answers do not pass through the router. So a forwarded request leaves a note of its tier under its place in the
conversation, and state that later turns up at that place is that tier's. A piece's issuer never changes.

For each piece the store then keeps a trail: the issuers of all pieces up to it. The newest trail covers the whole
history, so a turn reads about ten memories and writes about six, however long the conversation is.

If one history went to several tiers and the issuer stays in doubt, it is `SEVERAL_TIERS`, and no tier gets the piece.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from decision.facts import Reasoning, Stretch
from decision.vocabulary import SEVERAL_TIERS
from routed_extproc.dialects import Reading
from routed_extproc.dialects.parts import BodyPart
from routed_extproc.live.store import LONGEST_SECONDS, Known, Note

_UNKNOWN = ""
# Of a history that was edited in its middle, so many of the newest pieces are looked up one by one.
_MOST_LOOKED_UP = 1024
# Of the last answer's pieces, at most so many have their place looked up.
_MOST_NEW = 4
# If earlier answers may be new to us too, so many of their pieces have their place looked up.
_MOST_MISSED = 16
# An opening without a session is shared by all who begin alike, so its notes are kept briefly.
_SHARED_SECONDS = 86400

# The issuers of consecutive pieces, and how many each issued.
_Trail = list[tuple[str, int]]


class Keys(NamedTuple):
    """How one request's keys are made."""

    # Of a kind and a value.
    make: Callable[[bytes, bytes], bytes]
    # As `make`, for a value that holds prompt text.
    hide: Callable[[bytes, bytes], bytes]
    session: bytes | None
    thread: bytes | None
    # What the caller chose beside the history, and may choose otherwise on the next turn: the model and the hints.
    choices: bytes


class _Place(NamedTuple):
    """The keys of a place in a conversation. Side calls share a history, and a hand-over changes the system prompt."""

    # Each is narrower than the last: the history alone, with its opening, and with the caller's model and hints.
    by_history: bytes
    by_thread: bytes
    by_choices: bytes
    # All places that follow the same state. None if no state leads up to it.
    by_state: bytes | None
    # Holds a mark of each request in place of a tier, to tell one that failed over from several. None if it is unique.
    by_request: bytes | None

    @property
    def is_unique(self) -> bool:
        """No other conversation has it."""
        return self.by_state is not None


class Found(NamedTuple):
    reasoning: Reasoning | None = None
    # The issuer of the newest compaction whose issuer is known. No other tier can open it.
    compacted_by: str | None = None
    some_unknown: bool = False
    # What to store if the request is forwarded. Their time is still to be set.
    notes: Sequence[Note] = ()


class Issuers:
    """For one request. Look up `first_keys`, then `further_keys` if there are any, and then call `found`."""

    def __init__(self, reading: Reading, keys: Keys) -> None:
        self._reading, self._keys = reading, keys
        history: Sequence[BodyPart] = reading.json.history if reading.json else ()
        self._history = history
        # Where the pieces are. A piece is a message or an item, however many signatures it has.
        self._at = [index for index, part in enumerate(history) if part.facts.reasoning or part.facts.compaction]
        # The first piece of the last answer that has any.
        self._first_new = new = max(len(self._at) - 1, 0)
        while self._continues(new):
            self._first_new = new = new - 1
        newest = range(max(new, len(self._at) - _MOST_NEW), len(self._at))
        self._places = {n: self._place(n, self._at[n]) for n in {new, *newest}} if self._at else {}
        self._landmarks = sorted({0, max(new - 1, 0), *self._places}) if self._at else []

    def first_keys(self) -> list[bytes]:
        return [*map(self._trail_key, self._landmarks), *self._place_keys()]

    def further_keys(self, known: Known) -> list[bytes]:
        """There are some only for a history that is new to us, or that was changed other than at its ends."""
        if not self._at or self._from_trail(known):
            return []
        # Without a session, the first place may be that of another conversation which opened alike.
        for n in range(0 if self._keys.session else 1, self._first_new)[-_MOST_MISSED:]:
            self._places[n] = self._place(n, self._at[n])
        trails = map(self._trail_key, range(len(self._at))[-_MOST_LOOKED_UP:])
        return [key for key in (*trails, *self._place_keys()) if key not in known]

    def found(self, known: Known, last_turn: str | None, legacy_issuer: str | None) -> Found:
        """`last_turn` is the conversation's last tier, if certain. `legacy_issuer` is the one that 0.1.0 stored."""
        if not self._at:
            return Found()
        dropped, issuers = self._from_trail(known) or (0, [])
        notes: list[Note] = []
        oldest_looked_up = len(self._at) - _MOST_LOOKED_UP
        for n in range(len(issuers), len(self._at)):
            if (n == 0 or n >= oldest_looked_up) and (told := self._trail(known, n)):
                issuers.append(told[-1][0])
                continue
            issuer = self._from_place(known, n, notes)
            if not issuer and self._continues(n):
                issuer = issuers[-1]
            elif not issuer and n == self._first_new and (n == 0 or self._trail(known, n - 1)):
                issuer = self._guess(known, n, last_turn)
            issuers.append(issuer or legacy_issuer or _UNKNOWN)
        # The last is written on every turn, so that it lasts for as long as the conversation does.
        untold = [n for n in self._landmarks[:-1] if self._trail(known, n) is None]
        for n in (*untold, len(self._at) - 1):
            trail = _encoded([(_UNKNOWN, dropped), *_runs(issuers[: n + 1])])
            notes.append(Note(self._trail_key(n), LONGEST_SECONDS, trail))
        return self._summed_up(issuers, notes)

    def answer_notes(self, tier: str, mark: str | None) -> list[Note]:
        """For a request that goes to this tier, and may be answered with state. Only a first attempt has a `mark`."""
        if not self._history and not self._reading.texts.user_turns:
            return []
        place = self._place(len(self._at), len(self._history))
        seconds = LONGEST_SECONDS if place.is_unique or self._keys.session else _SHARED_SECONDS
        *of_the_tier, by_request = place
        notes = [Note(key, seconds, tier) for key in of_the_tier if key]
        return [*notes, Note(by_request, seconds, mark)] if by_request and mark else notes

    def _summed_up(self, issuers: list[str], notes: list[Note]) -> Found:
        pieces = [(self._history[index].facts, issuer) for index, issuer in zip(self._at, issuers, strict=True)]
        runs = _runs([issuer for facts, issuer in pieces if facts.reasoning])
        reasoning = None
        if any(issuer for issuer, _ in runs):
            stretches = tuple(Stretch(count, issuer or None) for issuer, count in runs)
            reasoning = Reasoning(stretches, self._reading.asks_for_reasoning, self._is_closed())
        certain = [issuer for facts, issuer in pieces if facts.compaction and issuer not in (_UNKNOWN, SEVERAL_TIERS)]
        return Found(reasoning, certain[-1] if certain else None, _UNKNOWN in issuers, notes)

    def _is_closed(self) -> bool:
        """A person has spoken since the newest state. On Responses, reasoning is used beyond its tool loop."""
        since = self._history[self._at[-1] :]
        return not self._reading.dialect.stores_items and any(part.facts.opens_turn for part in since)

    def _from_trail(self, known: Known) -> tuple[int, list[str]] | None:
        """How many pieces have gone from the front, and the issuers of the rest as far as the newest trail goes."""
        for n in reversed(self._landmarks):
            if n >= self._first_new - 1 and (trail := self._trail(known, n)):
                dropped, first = _length(trail) - (n + 1), self._trail(known, 0)
                if dropped and not (dropped > 0 and first and _length(first) == dropped + 1):
                    return None
                return dropped, _last(trail, n + 1)
        return None

    def _continues(self, n: int) -> bool:
        """Whether this piece came in the same answer as the one before it."""
        return n > 0 and all(part.facts.is_assistants for part in self._history[self._at[n - 1] : self._at[n]])

    def _place_keys(self) -> list[bytes]:
        return [key for place in self._places.values() for key in place if key]

    def _from_place(self, known: Known, n: int, notes: list[Note]) -> str | None:
        place = self._places.get(n)
        # A compaction replaces the history, so it stands where the conversation's first answer did.
        if place is None or (self._history[self._at[n]].facts.compaction and not place.is_unique):
            return None
        key = place.by_thread if _tier(known, place.by_thread) else place.by_history
        if not ((sent := known.get(key)) and sent.tier):
            return None
        only = known.get(place.by_request or b"") if key == place.by_thread else None
        if sent.moved and not (only and only.tier and not only.moved):
            # Several requests took this history to several tiers. In one conversation, the last has answered.
            alike = known.get(place.by_choices)
            if not (alike and alike.tier == sent.tier and (place.is_unique or not alike.moved)):
                return SEVERAL_TIERS
        if not place.is_unique:
            # A client that keeps only its newest answer shows each at the place of the first.
            if sent.answered and _tier(known, self._keys.thread) not in ("", sent.tier):
                return SEVERAL_TIERS
            notes.append(Note(key, _SHARED_SECONDS, sent.tier, stamp=sent.stamp, answered=True))
        return sent.tier

    def _guess(self, known: Known, n: int, last_turn: str | None) -> str | None:
        """For a client that rewrites its history. A session alone says too little, unless a compaction began anew."""
        if followed := _tier(known, self._places[n].by_state):
            return followed
        is_compaction = self._history[self._at[n]].facts.compaction
        return last_turn if is_compaction or _tier(known, self._keys.thread) else None

    def _place(self, n: int, end: int) -> _Place:
        """The place of the answer that holds the part at `end`, or that will. `n` pieces come before it."""
        start, history, keys = self._at[n - 1] + 1 if n else 0, self._history, self._keys
        # Clients move cache marks and shorten old results. They do not change who spoke when, or what a person wrote.
        answers, turn, was_answer = 0, None, bool(n)
        for part in history[start:end]:
            if not part.facts.is_assistants:
                if was_answer:
                    answers, turn = answers + 1, None
                turn = part if part.facts.turns else turn
            was_answer = part.facts.is_assistants
        turns = self._reading.texts.user_turns
        before = self._seal(n - 1) if n else (keys.session or b"") + keys.hide(b"turn", turns[0] if turns else b"")
        # What a person wrote may also be no element of a list, but the whole input.
        last = turn.turns[-1] if turn else turns[-1] if turns and not history else b""
        by_history = keys.make(b"place", b"%b %d %b" % (before, answers, keys.hide(b"turn", last)))
        by_thread = keys.make(b"place", by_history + (keys.thread or b""))
        by_state = keys.make(b"place", before + (keys.thread or b"")) if n else None
        by_request = None if n else keys.make(b"request", by_thread)
        return _Place(by_history, by_thread, keys.make(b"place", by_thread + keys.choices), by_state, by_request)

    def _seal(self, n: int) -> bytes:
        facts = self._history[self._at[n]].facts
        return facts.reasoning or facts.compaction

    def _trail_key(self, n: int) -> bytes:
        return self._keys.make(b"trail", self._seal(n))

    def _trail(self, known: Known, n: int) -> _Trail | None:
        runs = (each.rpartition("*") for each in _tier(known, self._trail_key(n)).split())
        return [(issuer, int(count)) for issuer, _, count in runs] or None


def _tier(known: Known, key: bytes | None) -> str:
    return memory.tier if (memory := known.get(key or b"")) else ""


def _runs(issuers: list[str]) -> _Trail:
    return [(issuer, len(list(same))) for issuer, same in groupby(issuers)]


def _length(trail: _Trail) -> int:
    return sum(count for _, count in trail)


def _last(trail: _Trail, wanted: int) -> list[str]:
    issuers: list[str] = []
    for issuer, count in reversed(trail):
        issuers += [issuer] * min(count, wanted - len(issuers))
    return issuers[::-1]


def _encoded(trail: _Trail) -> str:
    """A trail takes the place of a memory's tier, as in `us*3 eu*200`."""
    return " ".join(f"{issuer}*{count}" for issuer, count in trail if count)
