"""Parsing a long history a few messages at a time. The parser cannot pause, and takes milliseconds for a megabyte.

The places to cut are guesses, which the parser then proves: each piece must be whole elements of a list, and a marker
that stands in for all the pieces must come out as an element of a top-level list. So the result is that of one parse.
"""

import secrets
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from classifiers.lanes import pause

_PIECE_BYTES = 1 << 17
_MESSAGE_START = b'{"role"'


def load_in_pieces(body: bytes, load: Callable[[bytes], Any]) -> dict[str, Any] | None:
    """None if a guess was wrong, or the body is not valid: only one parse of the whole can tell which."""
    cuts, view, marker = list(_cuts(body)), memoryview(body), secrets.token_hex()
    if len(cuts) < 2:
        return None
    messages = []
    try:
        for start, end in pairwise(cuts):
            pause()
            # As deep as in the body. The null takes the piece's last comma, and cannot be the end of another value.
            (elements,) = load(b"".join((b"[[", view[start:end], b"null]]")))
            messages += elements[:-1]
        document = load(b"".join((view[: cuts[0]], f'"{marker}",'.encode(), view[cuts[-1] :])))
    except ValueError:
        return None
    for history in document.values() if type(document) is dict else ():
        if type(history) is list and marker in history:
            at = history.index(marker)
            history[at : at + 1] = messages
            return dict(document)
    return None


def _cuts(body: bytes) -> Iterator[int]:
    start = 0
    while (start := body.find(_MESSAGE_START, start)) >= 0:
        yield start
        start += _PIECE_BYTES
