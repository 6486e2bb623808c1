"""What a turn shows of its task: a score from the written rules, and the features that have fitted weights."""

from typing import NamedTuple

from classifiers.heuristic.complexity import DEMANDS
from classifiers.heuristic.scanner import PatternSet, normalise
from classifiers.heuristic.task_request import request_in
from classifiers.heuristic.task_rules import CUES, FOLLOW_UP
from classifiers.heuristic.task_shapes import SHAPES
from classifiers.heuristic.task_terms import NUMBER_WORDS, TERMS
from classifiers.heuristic.task_words import ALONE, PASTED, TASKS, Features, stems_of, words_in
from classifiers.heuristic.wording import to_re2

_SAMPLE_BYTES = 450
_SHORT_BYTES = 320
_OPENING_BYTES = 240
_CLOSING_BYTES = 160
# Another task needs more than this, or the prompt is chat.
_THRESHOLD = 1.65
_CLEAR = 2.0
_EXPLICIT = 3.0
_MATERIAL_WEIGHT = 0.8
# Less than an explicit request: a technical text can be translated too.
_MAX_JARGON_WEIGHT = 2.55
_WORD_PROBLEM_BYTES = 2 * _SAMPLE_BYTES
_QUANTITY_WEIGHTS = (0, 0.4, 0.9, 1.1, 1.3)

_FOLLOW_UP = len(CUES)
_DEMAND_POINTS = {_FOLLOW_UP + 1 + index: points for index, (points, _) in enumerate(DEMANDS)}
_WORDING = PatternSet(map(to_re2, (*(cue.pattern for cue in CUES), FOLLOW_UP, *(pattern for _, pattern in DEMANDS))))
_SHAPES = PatternSet(to_re2(shape.pattern) for shape in SHAPES)
_ONLY_DIGITS = bytes(byte if byte in b"0123456789" else 32 for byte in range(256))
_NO_SCORES = dict.fromkeys(TASKS, 0.0) | {"chat": _THRESHOLD}


class Evidence(NamedTuple):
    scores: dict[str, float]
    # None where the request is explicit, so that the rules decide alone.
    features: Features | None
    demand_points: int
    leans_on_earlier_turn: bool


def evidence_in(turn: bytes) -> Evidence:
    is_long = len(turn) > _WORD_PROBLEM_BYTES
    if is_long:
        turn = turn[:_SAMPLE_BYTES] + b" " + turn[-_SAMPLE_BYTES:]
    turn = normalise(turn).replace(b"\r", b"")
    found = _WORDING.matching(_edges(turn))
    scores = _NO_SCORES.copy()
    for cue in [CUES[index] for index in found if index < _FOLLOW_UP] + [SHAPES[i] for i in _SHAPES.matching(turn)]:
        scores[cue.task] += cue.weight
    points = sum([_DEMAND_POINTS[index] for index in found if index > _FOLLOW_UP])
    *_, runner_up, best = sorted(scores.values())
    is_settled = runner_up == _THRESHOLD and best >= _EXPLICIT
    if best >= _CLEAR and scores["chat"] == _THRESHOLD:
        scores["chat"] = 0  # everyday words around a clear cue do not make it chat
    features = None if is_settled else _weigh_words(turn, scores, is_long)
    return Evidence(scores, features, points, _FOLLOW_UP in found)


def _weigh_words(turn: bytes, scores: dict[str, float], is_long: bool) -> Features | None:
    """Adds terms, quantities and pasted material to the scores."""
    ask, has_material, outer = request_in(turn)
    words = words_in(_without_links(ask))
    # A short turn may be a problem set out over several lines, with its terms in what looks like material.
    terms = words_in(_without_links(turn)) if has_material and len(turn) <= _SHORT_BYTES else words
    _add_jargon(scores, terms)
    quantities = 0 if is_long else _quantities(turn, terms)
    if has_material:
        scores["summarization"] += _MATERIAL_WEIGHT
        scores["extraction"] += _MATERIAL_WEIGHT
    else:
        scores["reasoning"] += _QUANTITY_WEIGHTS[quantities]
    if scores["chat"] < _EXPLICIT <= max(scores.values()):
        return None
    outer_stems = stems_of(words_in(outer)) if outer else set()
    return Features(PASTED if has_material else ALONE, stems_of(words), _forms(turn, quantities), outer_stems)


def _edges(turn: bytes) -> bytes:
    """Where a cue counts: more than the ask, as a request can run over several lines."""
    if len(turn) <= _OPENING_BYTES + _CLOSING_BYTES:
        return turn
    opening, gap, _ = turn[:_OPENING_BYTES].partition(b"\n\n")
    _, last_gap, closing = turn[max(len(opening), len(turn) - _CLOSING_BYTES) :].rpartition(b"\n\n")
    return opening if gap and not last_gap else opening + b"\n" + closing


def _without_links(text: bytes) -> bytes:
    """The parts of a link are nobody's words."""
    return b" ".join(word for word in text.split() if b"://" not in word) if b"://" in text else text


def _add_jargon(scores: dict[str, float], words: list[bytes]) -> None:
    weights: dict[str, float] = {}
    for term in dict.fromkeys(filter(TERMS.__contains__, words)):
        task, weight = TERMS[term]
        weights[task] = weights.get(task, 0) + weight
    for task, weight in weights.items():
        scores[task] += min(weight, _MAX_JARGON_WEIGHT)


def _quantities(turn: bytes, words: list[bytes]) -> int:
    """Numbers other than years. A short text with several is likely a word problem, which has no cue verb."""
    # Without their spaces and hyphens, the groups of an account or phone number are one number.
    numbers = turn.translate(_ONLY_DIGITS, b" -").split()
    years = sum([len(number) == 4 and b"1500" < number < b"2100" for number in numbers])
    return min(len(numbers) - years + len(NUMBER_WORDS.intersection(words)), len(_QUANTITY_WEIGHTS) - 1)


def _forms(turn: bytes, quantities: int) -> tuple[bytes, ...]:
    """Statements that lead up to a question are the form of a puzzle."""
    ending = b"question" if turn.endswith(b"?") else b"statement"
    sentences = min(turn.count(b". ", 0, _SHORT_BYTES) + 1, 3)
    return b"#any", b"#%b-sentences-%d" % (ending, sentences), b"#%b-numbers-%d" % (ending, quantities)
