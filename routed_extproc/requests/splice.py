"""Changing the model and the reasoning effort in a body, and not one other byte."""

import re

import msgspec

from decision.vocabulary import Effort
from routed_extproc.requests.reading import Reading
from routed_extproc.requests.settings import EFFORT_FIELD

# The bytes from start to end give way to the new ones.
_Edit = tuple[int, int, bytes]

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_UP_TO_VALUE = re.compile(rb"\s*+[{,]\s*+" + _STRING + rb"\s*+:\s*+")
_MODEL = re.compile(rb'\s*+[{,]\s*+"model"\s*+:\s*+(' + _STRING + rb")")


def rewrite(reading: Reading, model: str, effort: Effort | None) -> bytes:
    """The body for `model`. An effort is added unless it is `none` or `facts.reasoning_fixed`."""
    facts, strict = reading.facts, reading.strict_body
    if not facts.routable:
        raise ValueError("this request's model cannot be rewritten")
    name = msgspec.json.encode(model)
    adds_effort = effort is not None and effort is not Effort.NONE and not facts.reasoning_fixed
    if not adds_effort and (span := _model_near_an_end(strict)):
        return _edited(reading.body, [(*span, name)])
    spans = _value_spans(strict, 0, len(strict))
    edits = [(*spans["model"], name)]
    if adds_effort:
        edits.append(_setting(strict, 0, spans, EFFORT_FIELD[facts.api], effort))
    return _edited(reading.body, sorted(edits))


def _model_near_an_end(text: bytes) -> tuple[int, int] | None:
    """Find the model without a pass over the messages. Clients put it first, or right after them."""
    if found := _MODEL.match(text):
        return found.span(1)
    key = text.rfind(b'"model"')
    if key < 0 or not (found := _MODEL.match(text, max(text.rfind(b",", 0, key), 0))):
        return None
    try:
        # What follows closes exactly one object only if this key is at the top level.
        _MEMBERS.decode(b"{" + text[key:])
    except msgspec.DecodeError:
        return None
    return found.span(1) if found.start(1) > key else None


def _value_spans(text: bytes, start: int, end: int) -> dict[str, tuple[int, int]]:
    """Where each member's value lies, in an object that has been parsed and so repeats no key."""
    spans = {}
    at = start
    for key, value in _MEMBERS.decode(memoryview(text)[start:end]).items():
        before = _UP_TO_VALUE.match(text, at)
        if before is None:
            raise ValueError("the body is not the one that was read")
        at = before.end() + len(value)
        spans[key] = (before.end(), at)
    return spans


def _setting(text: bytes, start: int, spans: dict[str, tuple[int, int]], path: tuple[str, ...], value: object) -> _Edit:
    """The edit that sets `path` in the object at `start`, where it is missing or null."""
    key, *inner = path
    if key in spans and text.startswith(b"{", spans[key][0]):
        return _setting(text, spans[key][0], _value_spans(text, *spans[key]), tuple(inner), value)
    encoded = msgspec.json.encode({inner[0]: value} if inner else value)
    if key in spans:
        return (*spans[key], encoded)
    member = msgspec.json.encode(key) + b":" + encoded
    if not spans:
        return (start + 1, start + 1, member)
    _, end = max(spans.values())
    return (end, end, b"," + member)


def _edited(body: bytes, edits: list[_Edit]) -> bytes:
    view = memoryview(body)
    pieces: list[bytes | memoryview] = []
    at = 0
    for start, end, new in edits:
        pieces += (view[at:start], new)
        at = end
    pieces.append(view[at:])
    return b"".join(pieces)
