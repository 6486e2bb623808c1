"""Tells what a person asks from what they paste. People ask before or after their material."""

import re

from msgspec import Struct

_OPENING_BYTES = 320
_CLOSING_BYTES = 160
_SHORT_ASK_BYTES = 130
_SENTENCE_BYTES = 70
_LEAST_MATERIAL_BYTES = 50
_LEAST_RUN_ON_BYTES = 150
_NEWLINE = ord("\n")
_QUOTE = rb"(?:[\"']|\xc2\xab|\xe2\x80[\x9c\x9e])"
# Each alternative starts with a literal, so that `re` skips ahead to the next of those.
_HANDOVER = re.compile(rb"\n(?<!,\n)|:\s|\?\s+%b|\.\s+%b" % (_QUOTE, _QUOTE))


class Request(Struct, frozen=True):
    ask: bytes
    has_material: bool
    # Where nothing sets material apart, a short first or last sentence may still be the whole request.
    outer: bytes = b""


def request_in(turn: bytes) -> Request:
    size = len(turn)
    opening, closing = turn[: _end_of_opening(turn)], b""
    if _NEWLINE in turn:
        closing = _closing(turn, max(len(opening), size - _CLOSING_BYTES))
    if (opening or closing) and size <= _OPENING_BYTES and _is_list(turn[len(opening) :]):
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


def _closing(turn: bytes, start: int) -> bytes:
    """The last line of a letter or a list is no request, so it must be set apart or be a question."""
    _, gap, line = turn[start:].rpartition(b"\n")
    is_request = gap and (line.endswith(b"?") or turn.endswith((b"\n\n", b'"\n', b"-\n"), 0, len(turn) - len(line)))
    return line if is_request else b""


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
