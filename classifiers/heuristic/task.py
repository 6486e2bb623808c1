"""What the person asks for, and how hard it is. Reads a bounded part of the last turns, whatever their size."""

from collections.abc import Iterator
from typing import NamedTuple

from classifiers.heuristic.complexity import DEMANDS, complexity_of
from classifiers.heuristic.scanner import PatternSet, normalise
from classifiers.heuristic.task_rules import CUES, FOLLOW_UP, NUMBER_WORD, QUESTION
from classifiers.heuristic.wording import to_re2
from classifiers.texts import Texts
from decision.vocabulary import Complexity

_OPENING_BYTES = 320
_CLOSING_BYTES = 240
_SAMPLE_BYTES = 1200
_FOLLOW_UP_BYTES = 120
_MAX_TURNS = 8
_MAX_WRAPPERS = 32
# A task needs more than this, or the prompt is chat.
_THRESHOLD = 1.65
# What a request's wording is worth inside pasted material.
_MATERIAL_SHARE = 0.25

# Context that coding agents put into the person's turn.
_WRAPPERS = (
    b"system-reminder", b"environment_context", b"environment_details", b"user_instructions", b"INSTRUCTIONS",
    b"ide_opened_file", b"ide_selection", b"local-command-stdout", b"additional_data", b"user_info",
)  # fmt: skip

_SIGNS = (QUESTION, NUMBER_WORD, FOLLOW_UP)
_QUESTION, _NUMBER_WORD, _FOLLOW_UP = range(len(CUES), len(CUES) + len(_SIGNS))
_DEMAND_POINTS = {_FOLLOW_UP + 1 + index: points for index, (points, _) in enumerate(DEMANDS)}
_PATTERNS = PatternSet(map(to_re2, (*(cue.pattern for cue in CUES), *_SIGNS, *(pattern for _, pattern in DEMANDS))))
_ONLY_DIGITS = bytes(byte if byte in b"0123456789" else 32 for byte in range(256))


class _Reading(NamedTuple):
    task: str
    size: int
    demand_points: int
    follows_up: bool


def task_and_complexity(texts: Texts) -> tuple[str, Complexity]:
    """The task is one of code, summarization, translation, extraction, reasoning and chat."""
    size = points = 0
    task = "chat"
    for turn in _latest_turns(texts):
        reading = _read(turn)
        task, size, points = reading.task, max(size, reading.size), max(points, reading.demand_points)
        if not reading.follows_up:
            break
    return task, complexity_of(task, size, points)


def _latest_turns(texts: Texts) -> Iterator[bytes]:
    """Newest first. A turn of nothing but wrappers is the agent's, not the person's."""
    return filter(None, map(_unwrapped, reversed(texts.user_turns[-_MAX_TURNS:])))


def _unwrapped(turn: bytes) -> bytes:
    kept, position = [], 0
    for _ in range(_MAX_WRAPPERS):
        start = turn.find(b"<", position)
        if start < 0:
            break
        name = turn[start + 1 : start + 32].partition(b">")[0]
        if name not in _WRAPPERS:
            kept.append(turn[position : start + 1])
            position = start + 1
        elif (end := turn.find(b"</%b>" % name, start)) >= 0:
            kept.append(turn[position:start])
            position = end + len(name) + 3
        else:
            break
    return b"".join([*kept, turn[position:]]).strip()


def _read(turn: bytes) -> _Reading:
    size = len(turn)
    if size > 2 * _SAMPLE_BYTES:
        turn = turn[:_SAMPLE_BYTES] + b"\n" + turn[-_SAMPLE_BYTES:]
    turn = normalise(turn).replace(b"\r", b"")
    request = _request_in(turn)
    asked = _PATTERNS.matching(request)
    has_material = len(request) < len(turn)
    scores = _scores(asked, _PATTERNS.matching(turn) if has_material else asked)
    _add_shape(scores, turn, asked)
    task = max(scores, key=scores.__getitem__)
    follows_up = task == "chat" and scores[task] == _THRESHOLD and size <= _FOLLOW_UP_BYTES and _FOLLOW_UP in asked
    return _Reading(task, size, sum(_DEMAND_POINTS.get(index, 0) for index in asked), follows_up)


def _request_in(turn: bytes) -> bytes:
    """People ask before or after what they paste."""
    if len(turn) <= _OPENING_BYTES:
        return turn
    opening, gap, _ = turn[:_OPENING_BYTES].partition(b"\n\n")
    _, last_gap, closing = turn[max(len(opening), len(turn) - _CLOSING_BYTES) :].rpartition(b"\n\n")
    if gap and not last_gap:
        return opening
    return opening + (b"\n" if last_gap else b"") + closing


def _scores(asked: list[int], anywhere: list[int]) -> dict[str, float]:
    # In the order that settles a tie.
    scores = {
        "chat": _THRESHOLD,
        "code": 0.0,
        "translation": 0.0,
        "summarization": 0.0,
        "extraction": 0.0,
        "reasoning": 0.0,
    }
    for index in anywhere:
        if index < len(CUES):
            task, weight, _, counts_anywhere = CUES[index]
            if counts_anywhere or index in asked:
                scores[task] += weight
            elif task != "chat":
                scores[task] += weight * _MATERIAL_SHARE
    return scores


def _add_shape(scores: dict[str, float], turn: bytes, asked: list[int]) -> None:
    """Requests that have no cue verb: a short question about several quantities is a word problem."""
    if _QUESTION in asked and len(turn) < 900:
        quantities = sum(len(digits) != 4 for digits in turn.translate(_ONLY_DIGITS).split()) + (_NUMBER_WORD in asked)
        scores["reasoning"] += (0, 0.4, 0.9, 1.1)[min(quantities, 3)]
