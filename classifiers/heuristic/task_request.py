"""Tells what a person asks from what they paste. People ask before or after their material."""

from typing import NamedTuple

from classifiers.heuristic.lazy import lazy_re

_OPENING_BYTES = 320
_CLOSING_BYTES = 160
_SHORT_ASK_BYTES = 130
_SENTENCE_BYTES = 70
_LEAST_MATERIAL_BYTES = 50
_LEAST_RUN_ON_BYTES = 150
_QUOTE = rb"(?:[\"']|\xc2\xab|\xe2\x80[\x9c\x9e])"
_HANDOVER = lazy_re(rb"(?<!,)\n|:\s|[?.]\s+" + _QUOTE)


class Request(NamedTuple):
    ask: bytes
    has_material: bool
    # Where nothing sets material apart, a short first or last sentence may still be the whole request.
    outer: bytes = b""


def request_in(turn: bytes) -> Request:
    size = len(turn)
    opening = turn[: _end_of_opening(turn)]
    _, gap, closing = turn[max(len(opening), size - _CLOSING_BYTES) :].rpartition(b"\n")
    # The last line of a letter or a list is no request, so it must be set apart or be a question.
    if not gap or not (closing.endswith(b"?") or turn.endswith((b"\n\n", b'"\n', b"-\n"), 0, size - len(closing))):
        closing = b""
    if size <= _OPENING_BYTES and _is_list(turn[len(opening) :]):
        opening = closing = b""
    if opening and size - len(opening) - len(closing) >= max(_LEAST_MATERIAL_BYTES, len(opening) // 2):
        if closing and len(opening) > _SHORT_ASK_BYTES and not opening.endswith((b"?", b":")):
            return Request(closing, True)
        return Request(opening + b"\n" + closing if closing else opening, True)
    if closing and size > 2 * len(closing) + _LEAST_MATERIAL_BYTES:
        return Request(closing, True)
    if size <= _SHORT_ASK_BYTES:
        return Request(turn, False)
    ends = turn if size <= 2 * _SHORT_ASK_BYTES else turn[:_SHORT_ASK_BYTES] + b" " + turn[-_SHORT_ASK_BYTES:]
    return Request(ends, False, _outer_sentences(turn))


def _outer_sentences(turn: bytes) -> bytes:
    first, stop, _ = turn[:_SENTENCE_BYTES].replace(b"? ", b". ").partition(b". ")
    _, last_stop, last = turn[-_SENTENCE_BYTES:].rpartition(b". ")
    return (first if stop else b"") + b" " + (last if last_stop else b"")


def _is_list(text: bytes) -> bool:
    """Things to sort or choose from belong to the question."""
    commas = text.count(b", ")
    return commas > 2 and commas * 3 >= text.count(b" ") and text.translate(None, b"0123456789@") == text


def _end_of_opening(turn: bytes) -> int:
    """0 where nothing sets an opening apart."""
    gap = turn.find(b"\n\n", 0, _OPENING_BYTES)
    if 20 < gap <= _SHORT_ASK_BYTES:
        return gap
    # A greeting or a label, such as "Question:", is too short to be the request.
    if handover := _HANDOVER.search(turn, turn.find(b" ", 0, _SHORT_ASK_BYTES) + 4, _SHORT_ASK_BYTES):
        return handover.start() + 1
    if gap > 0:
        return gap
    end = turn.find(b"? ", 0, _SHORT_ASK_BYTES) + 1
    return end if len(turn) - end >= _LEAST_RUN_ON_BYTES and not turn.endswith(b"?") else 0
