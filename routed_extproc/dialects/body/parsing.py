"""Parsing JSON so strictly that no upstream can read it another way."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import jiter

from classifiers.lanes import pause
from routed_extproc.dialects.limits import MAX_HALF_CHARACTERS, MAX_VALUES, invalid, too_deep, too_many, too_many_digits
from routed_extproc.ground.refusals import Problem, Refusal

# Parsed JSON. The walkers check `type(value) is ...`, which is what keeps them fast.
Json = Any
T = TypeVar("T")

_CONTAINER = re.compile(rb"\s*+[\[{]")
_POSITION = re.compile(r"at line \d+ column \d+$")
_LONE_SURROGATE = re.compile(rb"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|[c-fC-F](?<!\\u[dD][89abAB]..\\u..)\w\w)")
_HEX = re.compile(rb"\\u[0-9a-fA-F]{4}")
_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'",[{'))
_COUNT_STEP = 1 << 18
_NOT_UTF8 = b"\xff\xff"


class NotJson(Refusal):
    """On an unknown path such a body is uninspected content, not a mistake."""


def load(data: bytes, *, allow_nan: bool = False) -> Json:
    return jiter.from_json(
        data, allow_inf_nan=allow_nan, catch_duplicate_keys=True, cache_mode="keys", float_mode="lossless-float"
    )


def strictly(body: bytes, read: Callable[[bytes], T]) -> T:
    """Has the body read, with what strict parsers refuse blanked out. `read` raises `ValueError` for bad JSON."""
    if body.startswith(codecs.BOM_UTF8):
        body = body.replace(codecs.BOM_UTF8, b"   ", 1)
    if len(body) > MAX_VALUES and _CONTAINER.match(body) and _most_values(body) > MAX_VALUES:
        _check_value_count(body)
    with suppress(ValueError):
        return read(body)
    if (mended := _without_half_characters(body)) != body:
        with suppress(ValueError):
            return read(mended)
    # Raised out here so that the parser's error, which can quote a key, is not its context.
    raise _refusal(mended)


def spelled(holder: dict[str, Json], name: str) -> list[Json]:
    """The values of a field under every spelling: Go's JSON decoder ignores the case of keys."""
    return [value for key, value in holder.items() if key.casefold() == name]


def values_of(holder: Json, name: str) -> list[Json]:
    """Like `spelled`, for a holder of any shape, and without nulls."""
    return [value for value in spelled(holder, name) if value is not None] if type(holder) is dict else []


def _most_values(body: bytes) -> int:
    """Several times quicker than the exact count, because it does not tell what stands inside a string."""
    values = 0
    for start in range(0, len(body), _COUNT_STEP):
        pause()
        values += len(body[start : start + _COUNT_STEP].translate(None, _ALL_BUT_STRUCTURE + b'"'))
    return values


def _check_value_count(body: bytes) -> None:
    """Count commas and opening brackets outside strings, before a parser spends memory on each."""
    values, in_string, carried = 0, 0, b""
    for start in range(0, len(body), _COUNT_STEP):
        pause()
        step = carried + body[start : start + _COUNT_STEP]
        if b"\\" in step:
            step = step.replace(b"\\\\", b"").replace(b'\\"', b"")
        carried = b"\\" if step.endswith(b"\\") else b""
        if in_string and b'"' not in step:
            continue
        pieces = step.translate(None, _ALL_BUT_STRUCTURE).split(b'"')
        values += sum(map(len, pieces[in_string::2]))
        in_string ^= (len(pieces) - 1) & 1
        if values > MAX_VALUES:
            raise too_many(MAX_VALUES, "JSON values")


def _without_half_characters(body: bytes) -> bytes:
    """Replace lone surrogates, which JavaScript sends when it cuts an emoji, by an escape of the same length."""
    if _NOT_UTF8 in body:
        return body
    masked = body.replace(b"\\\\", _NOT_UTF8)
    pause()
    mended, count = _LONE_SURROGATE.subn(_replacement, masked, MAX_HALF_CHARACTERS + 1)
    if count > MAX_HALF_CHARACTERS:
        raise too_many(MAX_HALF_CHARACTERS, "halves of surrogate pairs")
    pause()
    return mended.replace(_NOT_UTF8, b"\\\\")


def _replacement(found: re.Match[bytes]) -> bytes:
    return b"\\ufffd" if _HEX.fullmatch(found[0]) else found[0]


def _refusal(body: bytes) -> Refusal:
    """Only a parse of the whole tells where in the body the fault is."""
    try:
        load(body)
    except ValueError as error:
        fault = str(error)
    else:
        return invalid("The body is JSON but not an object. Send one JSON object.")
    position = f" {found[0]}" if (found := _POSITION.search(fault[-64:])) else ""
    if fault.startswith("Detected duplicate key"):
        return invalid(f"The JSON body repeats a key{position}. Parsers differ on which one counts: send it once.")
    if fault.startswith("recursion limit"):
        return too_deep()
    if fault.startswith("number out of range"):
        return too_many_digits()
    try:
        load(body, allow_nan=True)
    except ValueError:
        cause = "is cut off" if fault.startswith("EOF") else "is not valid JSON in UTF-8"
        return NotJson(Problem.INVALID_REQUEST, f"The body {cause}{position}. Send one whole JSON object.")
    return invalid(f"The body holds NaN or Infinity{position}, which JSON does not allow. Send null or a string.")


def number(value: Json) -> float | None:
    """Servers built on pydantic take `100.0` and `"100"` for 100."""
    if type(value) is int:
        return value
    if type(value) is jiter.LosslessFloat or type(value) is str:
        try:
            return float(value)
        except ValueError:
            return None
    return None
