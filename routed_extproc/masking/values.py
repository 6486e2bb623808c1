"""The matched values of one request, and the search for them wherever they stand."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from hashlib import blake2b
from urllib.parse import unquote

from classifiers.heuristic.normal_form import in_plain_characters
from classifiers.heuristic.scanner import PatternSet
from classifiers.lanes import pause
from routed_extproc.dialects.body.strings import Unescaper, in_escaped_lines

# A span of a text, and the type of the value there.
Mark = tuple[int, int, str]

# A shorter value counts only as a word of its own: `Anna` is not in `Annapolis`, nor in a picture's base64.
SHORTEST_ANYWHERE = 6
# From this length on, a value that is no plain word is also found in another case and with other separators.
_SHORTEST_FOLDED = 8
_SEPARATORS = " \t\r\n-_.+()"
_NO_SEPARATOR = re.compile(f"[^{re.escape(_SEPARATORS)}]")
_OPENING = 16
_WINDOW = 4096


class Values:
    def __init__(self, matched: Iterable[tuple[str, str]], key: bytes) -> None:
        """`matched` has each value with its type. The first type stays, so that a later turn changes no placeholder."""
        self.kinds: dict[str, str] = {}
        digest = blake2b(key=key, digest_size=16)
        for value, kind in matched:
            pause()
            for spelling in () if value in self.kinds else _spellings(value):
                if spelling.strip() and spelling not in self.kinds:
                    self.kinds[spelling] = kind
                    digest.update(ascii((spelling, kind)).encode())
        # Stands for the values in the keys of the part memory.
        self.digest = digest.digest()

    def marks(self, text: str) -> list[Mark]:
        """Also behind escapes. Raises `ScanError`."""
        found = list(self.occurrences(text))
        if "\\" in text and (hidden := list(self.occurrences(Unescaper().escaped_lines(text)))):
            spans = in_escaped_lines(text, [(start, end) for start, end, _ in hidden])
            found += [(*span, kind) for span, (_, _, kind) in zip(spans, hidden, strict=True)]
        return found

    def occurrences(self, text: str) -> Iterator[Mark]:
        exact, folded = self._searches
        yield from exact.occurrences(text)
        if found := list(folded.occurrences(_folded(text))):
            places = _before_folding(text, {at for start, end, _ in found for at in (start, end - 1)})
            marks = ((places[start], places[end - 1] + 1, kind) for start, end, kind in found)
            yield from (mark for mark in marks if not _is_by_chance(text, *mark[:2]))

    @cached_property
    def _searches(self) -> tuple["_Search", "_Search"]:
        folded: dict[str, str] = {}
        for value, kind in self.kinds.items():
            is_a_word = value.isalpha() and value[1:].islower()
            if not is_a_word and len(bare := _folded(value)) >= _SHORTEST_FOLDED:
                folded.setdefault(bare, kind)
        return _Search(self.kinds), _Search(folded)


class _Search:
    def __init__(self, kinds: Mapping[str, str]) -> None:
        lengths: dict[str, set[int]] = {}
        for value in kinds:
            pause()
            lengths.setdefault(value[:_OPENING], set()).add(len(value))
        # A set, unlike a compiled pattern, stays in no cache of its library when the request is over.
        self._kinds, self._scanner = kinds, PatternSet(map(_as_pattern, lengths), 64 << 20)
        self._openings = [(opening, sorted(own, reverse=True)) for opening, own in lengths.items()]

    def occurrences(self, text: str) -> Iterator[Mark]:
        """One pass tells which values may begin in each window, so that many values cost little more than one."""
        scanner, openings = self._scanner, self._openings
        for first in range(0, len(text) if openings else 0, _WINDOW):
            for index in scanner.matching(text[first : first + _WINDOW + _OPENING].encode(errors="replace")):
                (opening, lengths), start = openings[index], first - 1
                while (start := text.find(opening, start + 1, first + _WINDOW + len(opening) - 1)) >= 0:
                    for length in lengths:
                        pause()
                        end = start + length
                        kind = self._kinds.get(text[start:end]) if end <= len(text) else None
                        if kind and (length >= SHORTEST_ANYWHERE or _stands_alone(text, start, end)):
                            yield start, end, kind
                            break


def _folded(text: str) -> str:
    """In lower case and without separators. Each other character stays one character."""
    pieces = []
    for first in range(0, len(text), _WINDOW):
        pause()
        piece = text[first : first + _WINDOW].replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")
        for separator in _SEPARATORS:
            piece = piece.replace(separator, "")
        pieces.append(piece)
    return "".join(pieces)


def _before_folding(text: str, offsets: Iterable[int]) -> dict[int, int]:
    """Where these characters of the folded text are in the text."""
    places, at, passed = {}, 0, 0
    for offset in sorted(offsets):
        while (missing := offset + 1 - passed) > 0 and (found := _NO_SEPARATOR.search(text, at)):
            at = found.start()
            passed += len(_folded(text[at : at + missing]))
            at += missing
        places[offset] = at - 1
    return places


def _spellings(value: str) -> Iterator[str]:
    yield value
    if value.endswith(".0") and value[:-2].isdecimal():
        yield value[:-2]  # a number that has been through a spreadsheet
    if "\\" in value and "\n" not in value:
        yield (value := Unescaper().escaped_lines(value))
    yield in_plain_characters(value.encode(errors="replace")).decode(errors="replace")
    yield unquote(value)


def _as_pattern(text: str) -> str:
    pause()
    return "".join([f"\\x{{{ord(char):x}}}" for char in text.encode(errors="replace").decode()])


def _is_by_chance(text: str, start: int, end: int) -> bool:
    """The letters of `Tim Allen` are also in "optimal length"."""
    words = text[start:end].split()
    return len(words) > 1 and all(map(str.isalpha, words)) and not _stands_alone(text, start, end)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Scripts without spaces have no such edge to look for."""
    edges = (text[start - 1 : start + 1] if start else "", text[end - 1 : end + 1])
    return not any(len(pair) == 2 and pair.isascii() and pair.isalnum() for pair in edges)
