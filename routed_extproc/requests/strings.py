"""Every string of a free-form value, and the text behind the escapes of JSON inside a string."""

import json
import re

from jiter import LosslessFloat

from classifiers.lanes import pause
from routed_extproc.errors import Refusal
from routed_extproc.requests.limits import MAX_DEPTH, MAX_DIGITS, MAX_INNER_ESCAPES, too_deep, too_many, too_many_digits
from routed_extproc.requests.parsing import Json, load

# Parsing is the quicker way, but it spends memory on each value. Past this many characters, inner JSON is text.
_PARSE_BUDGET = 1 << 20
_EXACT_LEVELS = 3
_LENIENT = json.JSONDecoder(strict=False)
_NO_ESCAPE = re.compile(r'\\(?![nrtbf/"]|u[0-9a-fA-F]{4})')
# How Python's repr writes a no-break space or the bytes of UTF-8, at any usual level of quoting.
_HEX_ESCAPES = re.compile(r"(?:\\{1,8}x[0-9a-fA-F]{2})++")


def flatten(value: Json, out: list[str], depth: int) -> None:
    """Append strings and numbers, each key right before its value. `depth` is the level of `value`; the body's is 1."""
    shape = type(value)
    if shape is str:
        out.append(value)
    elif shape is dict:
        if depth > MAX_DEPTH:
            raise too_deep()
        for key, member in value.items():
            pause()
            if type(member) is str:
                out += (key, member)
            else:
                out.append(key)
                flatten(member, out, depth + 1)
    elif shape is list:
        if depth > MAX_DEPTH:
            raise too_deep()
        for member in value:
            pause()
            flatten(member, out, depth + 1)
    elif shape is int:
        if len(digits := str(value)) > MAX_DIGITS:
            raise too_many_digits()
        out.append(digits)
    elif shape is LosslessFloat:
        out.append(_digits(value))


def _digits(number: LosslessFloat) -> str:
    """A card number that has been through a spreadsheet ends in `.0` or has an exponent."""
    written = bytes(number).decode().lower()
    if "e" in written and 1e6 < (size := abs(float(number))) < 1e20 and size.is_integer():
        return f"{written}\n{size:.0f}"
    return written.removesuffix(".0")


class Unescaper:
    """Resolves escapes inside strings, within one request's limits."""

    __slots__ = ("_escapes_left", "_parse_left")

    def __init__(self) -> None:
        self._parse_left = _PARSE_BUDGET
        self._escapes_left = MAX_INNER_ESCAPES

    def resolve(self, strings: list[str]) -> list[str]:
        """Whole JSON gives way to its strings. Other text stays, and its lines with escapes follow it, resolved."""
        out: list[str] = []
        pending = [iter(strings)]
        while pending:
            for text in pending[-1]:
                pause()
                if "\\" not in text:
                    out.append(text)
                elif (inner := self._parsed(text)) is not None:
                    pending.append(iter(inner))
                    break
                else:
                    # Both, because in `C:\\nl91...` the backslash is no escape, and nothing tells us so.
                    out += (text, self.escaped_lines(text))
            else:
                pending.pop()
        return out

    def escaped_lines(self, text: str) -> str:
        lines: list[str] = []
        end = 0
        while (at := text.find("\\", end)) >= 0:
            pause()
            start = text.rfind("\n", 0, at) + 1
            end = text.find("\n", at) + 1 or len(text)
            self._escapes_left -= text.count("\\", at, end)
            if self._escapes_left < 0:
                raise too_many(MAX_INNER_ESCAPES, "backslashes in its text")
            lines.append(text[start:end])
        return _unescaped("".join(lines))

    def _parsed(self, text: str) -> list[str] | None:
        if text[0] not in '{["' or len(text) > self._parse_left:
            return None
        self._parse_left -= len(text)
        inner: list[str] = []
        try:
            flatten(load(text.encode()), inner, 1)
        except (ValueError, Refusal):
            return None
        return inner


def _unescaped(text: str) -> str:
    if "\\x" in text:
        text = _HEX_ESCAPES.sub(_characters, text)
    for _ in range(_EXACT_LEVELS):
        pause()
        text = _one_level(text)
        if "\\" not in text:
            return text
    # Each further level of quoting only doubles the backslashes.
    while "\\\\" in text:
        text = text.replace("\\\\", "\\")
    return _one_level(text)


def _characters(escapes: re.Match[str]) -> str:
    pause()
    data = bytes.fromhex(escapes[0].replace("\\", "").replace("x", ""))
    try:
        return data.decode()  # the repr of bytes
    except UnicodeDecodeError:
        return data.decode("latin-1")  # the repr of text, where each escape is a code point


def _one_level(text: str) -> str:
    """Make the text the inside of a valid JSON string, and let the JSON decoder do the work."""
    text = _NO_ESCAPE.sub(" ", text.replace("\\\\", "\\u005c"))
    resolved: str = _LENIENT.decode('"' + text.replace('\\"', '"').replace('"', '\\"') + '"')
    return resolved
