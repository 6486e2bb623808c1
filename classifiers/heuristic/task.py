"""What the person asks for, and how hard it is. Reads a bounded part of the last turns, whatever their size."""

from collections.abc import Iterator
from operator import add
from typing import NamedTuple

from classifiers.heuristic.complexity import complexity_of
from classifiers.heuristic.task_evidence import evidence_in
from classifiers.heuristic.task_words import TASKS, WordWeights
from classifiers.texts import Texts
from decision.vocabulary import Complexity

_FOLLOW_UP_BYTES = 120
_MAX_TURNS = 32
_MAX_WRAPPERS = 32

# Context that coding agents put into the person's turn.
_WRAPPERS = (
    b"system-reminder", b"environment_context", b"environment_details", b"user_instructions", b"INSTRUCTIONS",
    b"ide_opened_file", b"ide_selection", b"local-command-stdout", b"additional_data", b"user_info",
)  # fmt: skip

_WORD_WEIGHTS = WordWeights()


class TurnReading(NamedTuple):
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
        task, size, points = reading.task, max(size, reading.size), max(points, reading.demand_points)
        if not reading.follows_up:
            break
    return task, complexity_of(task, size, points)


def latest_turns(texts: Texts) -> Iterator[bytes]:
    """Newest first. A turn of nothing but wrappers is the agent's, not the person's."""
    return filter(None, map(_unwrapped, reversed(texts.user_turns[-_MAX_TURNS:])))


def _unwrapped(turn: bytes) -> bytes:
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
    scores = evidence.scores
    task = by_rules = max(scores, key=scores.__getitem__)
    if evidence.features:
        fitted = _WORD_WEIGHTS.scores(evidence.features)
        totals = list(map(add, scores.values(), fitted))
        task = TASKS[totals.index(max(totals))]
    # Without a cue of its own, the turn before says more than a few words do.
    follows_up = by_rules == "chat" and len(turn) <= _FOLLOW_UP_BYTES and evidence.leans_on_earlier_turn
    return TurnReading(task, len(turn), evidence.demand_points, follows_up)
