"""What the person asks for, and how hard it is. Reads a bounded part of the last turns, whatever their size."""

from collections.abc import Iterator
from typing import NamedTuple

from classifiers.heuristic.complexity import DEMANDS, complexity_of
from classifiers.heuristic.scanner import PatternSet, normalise
from classifiers.heuristic.task_rules import CUES, FOLLOW_UP
from classifiers.heuristic.task_shapes import SHAPES
from classifiers.heuristic.task_terms import TERMS
from classifiers.heuristic.wording import to_re2
from classifiers.texts import Texts
from decision.vocabulary import Complexity

_OPENING_BYTES = 320
_CLOSING_BYTES = 240
_SAMPLE_BYTES = 800
_FOLLOW_UP_BYTES = 120
_MAX_TURNS = 32
_MAX_WRAPPERS = 32
# A task needs more than this, or the prompt is chat.
_THRESHOLD = 1.65
_MATERIAL_WEIGHT = 0.8
# Less than an explicit request: a technical text can be translated too.
_MAX_JARGON_WEIGHT = 2.55
_WORD_PROBLEM_BYTES = 900
_QUANTITY_WEIGHTS = (0, 0.4, 0.9, 1.1, 1.3)

# Context that coding agents put into the person's turn.
_WRAPPERS = (
    b"system-reminder", b"environment_context", b"environment_details", b"user_instructions", b"INSTRUCTIONS",
    b"ide_opened_file", b"ide_selection", b"local-command-stdout", b"additional_data", b"user_info",
)  # fmt: skip

_FOLLOW_UP = len(CUES)
_DEMAND_POINTS = {_FOLLOW_UP + 1 + index: points for index, (points, _) in enumerate(DEMANDS)}
_WORDING = PatternSet(map(to_re2, (*(cue.pattern for cue in CUES), FOLLOW_UP, *(pattern for _, pattern in DEMANDS))))
_SHAPES = PatternSet(to_re2(shape.pattern) for shape in SHAPES)

_ONLY_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_ONLY_DIGITS = bytes(byte if byte in b"0123456789" else 32 for byte in range(256))
_NUMBER_WORDS = frozenset(
    "two three four five six seven eight nine ten twelve fifteen twenty thirty forty fifty hundred dozen zwei drei "
    "vier fünf sechs zehn deux trois quatre cinq dix dos tres cuatro cinco seis diez tre quattro cinque dieci twee "
    "drie vijf zes tien dwa dwie trzy cztery pięć sześć dziesięć".encode().split()
)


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
    request, has_material = _request_in(turn)
    found = _WORDING.matching(request)
    # In the order that settles a tie.
    scores = {"chat": _THRESHOLD, "code": 0, "translation": 0, "summarization": 0, "extraction": 0, "reasoning": 0}
    for cue in [CUES[index] for index in found if index < len(CUES)] + [SHAPES[i] for i in _SHAPES.matching(turn)]:
        scores[cue.task] += cue.weight
    for name, weight in _jargon(request).items():
        scores[name] += min(weight, _MAX_JARGON_WEIGHT)
    if has_material:
        scores["summarization"] += _MATERIAL_WEIGHT
        scores["extraction"] += _MATERIAL_WEIGHT
    elif size < _WORD_PROBLEM_BYTES:
        scores["reasoning"] += _QUANTITY_WEIGHTS[min(_quantities(turn), len(_QUANTITY_WEIGHTS) - 1)]
    task = max(scores, key=scores.__getitem__)
    follows_up = scores[task] == _THRESHOLD and size <= _FOLLOW_UP_BYTES and _FOLLOW_UP in found
    return _Reading(task, size, sum(_DEMAND_POINTS.get(index, 0) for index in found), follows_up)


def _request_in(turn: bytes) -> tuple[bytes, bool]:
    """The part that asks, and whether material is set apart from it. People ask before or after what they paste."""
    opening, gap, _ = turn[:_OPENING_BYTES].partition(b"\n\n")
    if len(turn) <= _OPENING_BYTES:
        return turn, bool(gap) and len(opening) * 2 < len(turn)
    _, last_gap, closing = turn[max(len(opening), len(turn) - _CLOSING_BYTES) :].rpartition(b"\n\n")
    if gap and not last_gap:
        return opening, True
    return opening + last_gap + closing, bool(gap or last_gap)


def _jargon(request: bytes) -> dict[str, float]:
    if b"://" in request:  # the parts of a link are nobody's words
        request = b" ".join(word for word in request.split() if b"://" not in word)
    weights: dict[str, float] = {}
    # Sorted, because the order of a set differs between processes and the sum of floats depends on it.
    for term in sorted(TERMS.keys() & request.translate(_ONLY_WORDS).split()):
        task, weight = TERMS[term]
        weights[task] = weights.get(task, 0) + weight
    return weights


def _quantities(turn: bytes) -> int:
    """Numbers other than years. A short text with several is likely a word problem, which has no cue verb."""
    numbers = turn.translate(_ONLY_DIGITS).split()
    years = sum(len(number) == 4 and b"1500" < number < b"2100" for number in numbers)
    return len(numbers) - years + len(_NUMBER_WORDS.intersection(turn.lower().split()))
