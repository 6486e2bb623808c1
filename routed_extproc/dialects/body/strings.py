"""Every string of a free-form value, the text behind the escapes inside a string, and the way back from that text."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from jiter import LosslessFloat

from classifiers.lanes import pause
from classifiers.spans import Change, Span, traced
from classifiers.texts import Spot
from routed_extproc.dialects.body.members import SCALAR
from routed_extproc.dialects.body.parsing import Json, load
from routed_extproc.dialects.limits import MAX_DEPTH, MAX_DIGITS, MAX_INNER_ESCAPES, too_deep, too_many, too_many_digits
from routed_extproc.ground.refusals import Refusal

# Parsing is the quicker way, but it spends memory on each value. Longer or deeper inner JSON is read as text.
_LONGEST_PARSED = 1 << 20
_PARSED_LEVELS = 8
_EXACT_LEVELS = 3
_LENIENT = json.JSONDecoder(strict=False)
_NO_ESCAPE = re.compile(r'\\(?![nrtbf/"]|u[0-9a-fA-F]{4})')
# How Python's repr writes a no-break space or the bytes of UTF-8, at any usual level of quoting.
_HEX_ESCAPE = re.compile(r"\\{1,8}x[0-9a-fA-F]{2}")
_HEX_ESCAPES = re.compile(f"(?>{_HEX_ESCAPE.pattern})++")
# What `_one_level` makes one character of.
_ESCAPE = re.compile(r'\\(?:[\\nrtbf/"]|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4})?')
_BACKSLASHES = re.compile(r"\\{2,}")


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
    elif shape is int or shape is LosslessFloat:
        out.append(spelling(value))


def spelling(number: int | LosslessFloat) -> str:
    """A card number that has been through a spreadsheet ends in `.0` or has an exponent."""
    if isinstance(number, int):
        if len(digits := str(number)) > MAX_DIGITS:
            raise too_many_digits()
        return digits
    written = bytes(number).decode().lower()
    if "e" in written and 1e6 < (size := abs(float(number))) < 1e20 and size.is_integer():
        return f"{written}\n{size:.0f}"
    return written.removesuffix(".0")


class Unescaper:
    """Resolves escapes inside strings, and counts those that it does not leave to the parser."""

    escapes = 0

    def resolve(self, strings: Sequence[str], levels: int = _PARSED_LEVELS) -> list[str]:
        """Whole JSON gives way to its strings. Other text stays, and its lines with escapes follow it, resolved."""
        out: list[str] = []
        for text in strings:
            pause()
            if "\\" not in text:
                out.append(text)
            elif levels and (inner := _inner_strings(text)) is not None:
                out += self.resolve(inner, levels - 1)
            else:
                # Both, because in `C:\\nl91...` the backslash is no escape, and nothing tells us so.
                out += (text, self.escaped_lines(text))
        return out

    def escaped_lines(self, text: str) -> str:
        self.escapes += text.count("\\")
        if self.escapes > MAX_INNER_ESCAPES:
            raise too_many(MAX_INNER_ESCAPES, "backslashes in its text")
        return _unescaped("".join([text[start:end] for start, end in _lines_with_escapes(text)]), [])


def among(lengths: Iterable[int], spans: Sequence[Span]) -> list[Spot]:
    """Spans of strings that were joined by newlines, each cut to the one string that has most of it."""
    starts = [0, *accumulate(length + 1 for length in lengths)]
    found = []
    for start, end in spans:
        touched = range(bisect_right(starts, start) - 1, max(bisect_left(starts, end), bisect_right(starts, start)))
        pieces = ((at, max(start - starts[at], 0), min(end, starts[at + 1] - 1) - starts[at]) for at in touched)
        found.append(max(pieces, key=lambda piece: piece[2] - piece[1]))
    return found


def before_resolving(strings: Sequence[str], spans: Sequence[Span], levels: int = _PARSED_LEVELS) -> list[Spot]:
    """Where spans of what `Unescaper.resolve` gave, joined by newlines, are among the strings that it was given."""
    lengths = (len("\n".join(Unescaper().resolve([text], levels))) for text in strings)
    spots = among(lengths, spans)
    return by_string(spots, lambda at, own: _in_one(strings[at], own, levels) if "\\" in strings[at] else own)


def by_string(spots: Sequence[Spot], trace: Callable[[int, list[Span]], list[Span]]) -> list[Spot]:
    """Traces all the spans of one string together, since each call goes through the whole string."""
    spans: dict[int, list[Span]] = {}
    for index, start, end in spots:
        spans.setdefault(index, []).append((start, end))
    results = {index: iter(trace(index, own)) for index, own in spans.items()}
    return [(index, *next(results[index])) for index, _, _ in spots]


def before_decoding(written: str, spans: Sequence[Span]) -> list[Span]:
    """Where spans of a JSON string's value are in what stands between its quotes."""
    return traced(spans, _one_each(_ESCAPE, written))


def after_decoding(written: str, spans: Sequence[Span]) -> list[Span]:
    """The other way round. A span that cuts into an escape takes all of it."""

    def encodings() -> Iterator[Change]:
        saved = 0
        for start, end, _ in _one_each(_ESCAPE, written):
            yield start - saved, start - saved + 1, end - start
            saved += end - start - 1

    return traced(spans, encodings())


def in_escaped_lines(text: str, spans: Sequence[Span]) -> list[Span]:
    """Where spans of what `Unescaper.escaped_lines` gave are in the text."""
    lines = list(_lines_with_escapes(text))
    gaps = zip([0, *(end for _, end in lines)], (start for start, _ in lines), strict=False)
    steps: list[Iterator[Change]] = [((start, end, 0) for start, end in gaps)]
    _unescaped("".join([text[start:end] for start, end in lines]), steps)
    for changes in reversed(steps):
        spans = traced(spans, changes)
    return list(spans)


def _in_one(text: str, spans: Sequence[Span], levels: int) -> list[Span]:
    if levels and (inner := _inner_strings(text)) is not None:
        scalars = [each.span() for each in SCALAR.finditer(text)]
        spots = by_string(
            before_resolving(inner, spans, levels - 1), lambda at, own: _in_scalar(text, scalars[at], own)
        )
        return [(start, end) for _, start, end in spots]
    after = len(text) + 1
    resolved = iter(
        in_escaped_lines(text, [(max(0, start - after), end - after) for start, end in spans if end > after])
    )
    return [next(resolved) if end > after else (start, min(end, len(text))) for start, end in spans]


def _in_scalar(text: str, scalar: Span, spans: list[Span]) -> list[Span]:
    first, last = scalar
    if text[first] != '"':
        return [scalar] * len(spans)
    return [(first + 1 + start, first + 1 + end) for start, end in before_decoding(text[first + 1 : last - 1], spans)]


def _inner_strings(text: str) -> list[str] | None:
    if text[0] not in '{["' or len(text) > _LONGEST_PARSED:
        return None
    inner: list[str] = []
    try:
        flatten(load(text.encode()), inner, 1)
    except (ValueError, Refusal):
        return None
    return inner


def _lines_with_escapes(text: str) -> Iterator[Span]:
    end = 0
    while (at := text.find("\\", end)) >= 0:
        pause()
        end = text.find("\n", at) + 1 or len(text)
        yield text.rfind("\n", 0, at) + 1, end


def _unescaped(text: str, steps: list[Iterator[Change]]) -> str:
    """Adds each step's changes to `steps`. They are worked out only if they are read."""
    if "\\x" in text:
        steps.append(_hex_changes(text))
        text = _HEX_ESCAPES.sub(_characters, text)
    for level in range(_EXACT_LEVELS + 1):
        pause()
        if level == _EXACT_LEVELS:
            # Each further level of quoting only doubles the backslashes.
            steps.append(_one_each(_BACKSLASHES, text))
            text = _BACKSLASHES.sub(r"\\", text)
        steps.append(_one_each(_ESCAPE, text))
        text = _one_level(text)
        if "\\" not in text:
            break
    return text


def _one_each(pattern: re.Pattern[str], text: str) -> Iterator[Change]:
    for found in pattern.finditer(text):
        yield *found.span(), 1


def _hex_changes(text: str) -> Iterator[Change]:
    for run in _HEX_ESCAPES.finditer(text):
        characters, ends = _characters(run), [each.end() for each in _HEX_ESCAPE.finditer(text, *run.span())]
        start, used = run.start(), 0
        for char in characters:
            used += 1 if len(characters) == len(ends) else len(char.encode())
            yield start, ends[used - 1], 1
            start = ends[used - 1]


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
