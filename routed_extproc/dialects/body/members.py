"""Where the members of a JSON object or list lie in its bytes, found without parsing them."""

import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from classifiers.lanes import pause
from classifiers.spans import Span

T = TypeVar("T")

_STRING = rb'"[^"\\]*+(?>\\.[^"\\]*+)*+"'

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_LIST = msgspec.json.Decoder(list[msgspec.Raw])
_KEY = re.compile(rb"\s*+[{,]\s*+(" + _STRING + rb")\s*+:\s*+")
_END = re.compile(rb"\s*+\{?\s*+\}\s*+")
_UP_TO_ELEMENT = re.compile(rb"\s*+[\[,]\s*+")
_SCALAR = re.compile(_STRING + rb"|-?\d[\d.eE+-]*+")
# The keys, strings and numbers of JSON that has been decoded to text.
SCALAR = re.compile(_SCALAR.pattern.decode())


class Member(msgspec.Struct, frozen=True, gc=False):
    # Where its key starts. For an element of a list, that is where its value does.
    first: int
    start: int
    end: int


def members_at(text: bytes, start: int, end: int) -> dict[str, Member]:
    """Raises `ValueError` unless that stretch is one object, with each key once."""
    found: dict[str, Member] = {}
    at = start
    for key, value in _decoded(_OBJECT, text, start, end).items():
        pause()
        # The decoder keeps the last value of a repeated key. The walk then loses its way, or ends early.
        if not ((before := _KEY.match(text, at)) and text.startswith(value, before.end())):
            raise ValueError("a key is repeated")
        at = before.end() + len(value)
        found[key] = Member(before.start(1), before.end(), at)
    if not _END.fullmatch(text, at, end):
        raise ValueError("a key is repeated")
    return found


def raw_elements(text: bytes, start: int, end: int) -> list[msgspec.Raw]:
    """Views of the text, not copies. Raises `ValueError`."""
    return _decoded(_LIST, text, start, end)


def elements_at(text: bytes, start: int, end: int) -> list[Member]:
    found = []
    at = start
    for value in raw_elements(text, start, end):
        pause()
        before = _UP_TO_ELEMENT.match(text, at)
        assert before is not None
        at = before.end() + len(value)
        found.append(Member(before.end(), before.end(), at))
    return found


def scalars_at(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Each key, string and number of valid JSON, in order. A string's span includes its quotes."""
    for found in _SCALAR.finditer(text, start, end):
        pause()
        yield found.span()


def _decoded(decoder: "msgspec.json.Decoder[T]", text: bytes, start: int, end: int) -> T:
    try:
        return decoder.decode(memoryview(text)[start:end])
    except RecursionError:
        raise ValueError("nested too deeply") from None
