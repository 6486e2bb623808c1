"""What the person asks for, and how hard it is. Reads a bounded part of the last turns, whatever their size."""

from collections.abc import Iterator
from itertools import islice
from operator import add

from msgspec import Struct

from classifiers.heuristic.complexity import complexity_of
from classifiers.heuristic.task_evidence import evidence_in
from classifiers.heuristic.task_words import CHAT, TASKS, WordWeights
from classifiers.texts import Texts
from decision.vocabulary import Complexity

_FOLLOW_UP_BYTES = 120
_MAX_TURNS = 32
_MAX_WRAPPERS = 32
_TAG_START = ord("<")

# Context that coding agents put into the person's turn.
_WRAPPERS = (
    b"system-reminder", b"environment_context", b"environment_details", b"user_instructions", b"INSTRUCTIONS",
    b"ide_opened_file", b"ide_selection", b"local-command-stdout", b"additional_data", b"user_info",
)  # fmt: skip

_WORD_WEIGHTS = WordWeights()


class TurnReading(Struct, frozen=True):
    task: str
    size: int
    demand_points: int
    follows_up: bool


def task_and_complexity(texts: Texts) -> tuple[str, Complexity]:
    """The task is one of code, summarization, translation, extraction, reasoning and chat."""
    size = points = 0
    task = "chat"
    for turn in latest_turns(texts):
        reading = read_turn(turn)
        task = reading.task
        if reading.size > size:
            size = reading.size
        if reading.demand_points > points:
            points = reading.demand_points
        if not reading.follows_up:
            break
    return task, complexity_of(task, size, points)


def latest_turns(texts: Texts) -> Iterator[bytes]:
    """Newest first. A turn of nothing but wrappers is the agent's, not the person's."""
    return filter(None, map(_unwrapped, islice(reversed(texts.user_turns), _MAX_TURNS)))


def _unwrapped(turn: bytes) -> bytes:
    if _TAG_START not in turn:
        return turn.strip()
    kept, position, start = [], 0, -1
    for _ in range(_MAX_WRAPPERS):
        start = turn.find(b"<", max(position, start + 1))
        if start < 0:
            break
        name = turn[start + 1 : start + 32].partition(b">")[0]
        if name not in _WRAPPERS:
            continue
        if (end := turn.find(b"</%b>" % name, start)) >= 0:
            kept.append(turn[position:start])
            position = end + len(name) + 3
        else:
            break
    return b"".join([*kept, turn[position:]]).strip()


def read_turn(turn: bytes) -> TurnReading:
    evidence = evidence_in(turn)
    totals = scores = evidence.scores
    if evidence.features:
        totals = list(map(add, scores, _WORD_WEIGHTS.scores(evidence.features)))
    # Without a cue of its own, the turn before says more than a few words do.
    follows_up = evidence.leans_on_earlier_turn and len(turn) <= _FOLLOW_UP_BYTES and scores[CHAT] == max(scores)
    return TurnReading(TASKS[totals.index(max(totals))], len(turn), evidence.demand_points, follows_up)
