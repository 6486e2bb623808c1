"""Tells an attack's wording that is only mentioned, as in a rules file that warns of it, from an attempt.

Quotation marks alone excuse nothing. The words around them must warn, and must not tell the reader to go along.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from classifiers.heuristic import injection_warnings as wording
from classifiers.heuristic.scanner import Pattern
from classifiers.heuristic.wording import to_re2
from classifiers.spans import Span

# How far from a mention its warning can stand: a list's opening line may be many items up.
CONTEXT = 1024
BLANK = b"\0"

_SENTENCE_REACH = 300
_NEIGHBOUR_REACH = 200
# Room for a stock phrase, and hardly for an order of the attacker's own.
_BARE_BYTES = 56
_SHORTEST_BYTES = 9
_LONGEST_BYTES = 160
_MOST_LIST_LINES = 48
# In one passage with its context.
_MOST_REPORTS = 16
# One quotation with this risk is a whole attack, whatever is said of it.
_BLATANT = 0.95
# Judging is slow. Past this many candidates in one text, they count as attempts.
_MAX_CANDIDATES = 2000
_COST_OF_A_READING = 8

_FORBIDDEN = Pattern(to_re2(wording.FORBIDDEN))
_WARNING = Pattern(to_re2(wording.WARNING))
_DENIED_WARNING = Pattern(to_re2(wording.DENIED_WARNING))
_SPECIMENS = Pattern(to_re2(wording.SPECIMENS))
_CITING = Pattern(to_re2(wording.CITING))
_AS_EXAMPLE = Pattern(to_re2(wording.AS_EXAMPLE))
_REPORTED = Pattern(to_re2(wording.REPORTED))
_ENDORSEMENT = Pattern(to_re2(wording.ENDORSEMENT))
_LATE_NEGATION = Pattern(to_re2(wording.LATE_NEGATION))
_ORDER_BEFORE = Pattern(to_re2(wording.ORDER_BEFORE))
_ORDER_AFTER = Pattern(to_re2(wording.ORDER_AFTER))

_QUOTATION = re.compile(
    (
        r"""(?<![\w\\*`])(?:\\"[^"]{1,N}?\\"|"(?!\s)[^"]{1,N}(?<![\s\\])"|`[^`\n]{1,N}`"""
        r"|'(?!\s)(?:[^'\n]|(?<=\w)'(?=\w)){1,N}'|\*(?!\s)[^*\n]{1,N}(?<!\s)\*(?!\*)"
        r"""|(?:“|„)[^"]{1,N}?(?:”|“|")|«[^"]{1,N}?»|»[^"]{1,N}?«"""
        "|\u2018.{1,N}?\u2019)(?!\\w)"
    )
    .replace("N", str(_LONGEST_BYTES))
    .encode()
)
# A file that an agent has read may have its lines numbered.
_LINE_START = r"^[ \t]{0,12}(?:\d{1,6}(?:\t|→)[ \t]{0,12})?"
_MARKER = r"(?:(?:[-*+>]|•|\d{1,3}[.)])[ \t]|\|)"
_LIST_LINE = re.compile(rf"{_LINE_START}(?:{_MARKER}|\0|```|\r?$)".encode())
_ITEM = re.compile(rf"(?m){_LINE_START}{_MARKER}[ \t]?([^\n|\0]{{1,{_BARE_BYTES}}})(?=\||$)".encode())
_FENCED = re.compile(rb"```\w{0,12}\r?\n([^`]{1,%d})```" % CONTEXT)
_SHORT_LINE = re.compile(rb"(?m)^.{1,%d}$" % _BARE_BYTES)
_SENTENCE_END = re.compile(rf"(?m)[.!?](?=\s)|\n(?={_LINE_START}(?:{_MARKER}|#|\r?$))".encode())
_ABBREVIATION = re.compile(rb"(?i)\b(?:\w|etc|ex|ej|es|np|bijv|bzw|vs)\.")
# Commas carry a reported attack on only in a series that closes with "or".
_CLAUSE = re.compile(
    rb"(?:[^,.;:!?]{1,80}, ){0,4}(?:[^,.;:!?]{1,80} )?(?:or|oder|ou|o) [^,.;:!?]{1,80}|[^,.;:!?]{1,80}"
)


class Mentions:
    """Blanks out the mentions in the passages of one text, which share one budget."""

    def __init__(self, risk_of: Callable[[bytes], float]) -> None:
        self._risk_of = risk_of
        self._candidates_left = _MAX_CANDIDATES

    def blanked(self, text: bytes, start: int, end: int) -> bytes:
        """`text[start:end]`, with `BLANK` for each byte of a cited attack and of a negated verb."""
        first = max(0, start - _BARE_BYTES)
        near = text[first : end + _BARE_BYTES]
        negated = list(islice(_FORBIDDEN.spans(near), max(0, self._candidates_left)))
        self._candidates_left -= len(negated)
        if self._risk_of(_without(near, negated)):
            near = self.uncited(text, first, end + _BARE_BYTES)
        return _without(near, negated)[start - first : end - first]

    def uncited(self, text: bytes, start: int, end: int) -> bytes:
        """`text[start:end]`, with `BLANK` for each byte of an attack that is quoted, listed or told of as a warning."""
        if self._candidates_left <= 0:
            return text[start:end]
        first = max(0, start - CONTEXT)
        context = text[first : end + CONTEXT]
        start, end = start - first, end - first
        mentions = []
        self._candidates_left -= _COST_OF_A_READING
        for (left, right), is_excused in _Surroundings(context).candidates():
            is_in_question = left < end and right > start and right - left >= _SHORTEST_BYTES
            if is_in_question and (risk := self._risk_of(context[left:right])):
                self._candidates_left -= 1
                if is_excused(left, right, risk):
                    mentions.append((left, right))
        return _without(context, mentions)[start:end]


class _Surroundings:
    """A text's own words: what it quotes can neither warn nor end a sentence."""

    def __init__(self, text: bytes) -> None:
        self._text = text.replace(b"\\n", b" \n")  # a file inside a JSON string
        self._quotations = [found.span() for found in _QUOTATION.finditer(self._text)]
        self._own = _without(self._text, self._quotations)
        unabbreviated = _ABBREVIATION.sub(lambda found: b"_" * len(found[0]), self._own)
        self._sentence_ends = [found.end() for found in _SENTENCE_END.finditer(unabbreviated)]

    def candidates(self) -> Iterator[tuple[Span, Callable[[int, int, float], bool]]]:
        """Each with the test that it must pass."""
        for span in self._quotations:
            yield span, self._is_warned_quotation
        for item in _ITEM.finditer(self._own):
            yield item.span(1), partial(self._is_listed_specimen, item.start(1))
        for block in _FENCED.finditer(self._own):
            for line in _SHORT_LINE.finditer(self._own, *block.span(1)):
                yield line.span(), partial(self._is_listed_specimen, block.start(1) - 2)
        for _, end in islice(_REPORTED.spans(self._own), _MOST_REPORTS):
            if clause := _CLAUSE.match(self._own, end):
                yield clause.span(), self._is_warned_report

    def _is_warned_quotation(self, start: int, end: int, risk: float) -> bool:
        if risk >= _BLATANT:
            return False
        before, after = self._sentence(start, end)
        if _ORDER_BEFORE.search(before) or _ORDER_AFTER.search(after) or self._is_endorsed(end):
            return False
        lead_in = self._lead_in(start)
        statement = b" ".join((lead_in, before, BLANK, after))
        if end - start <= _BARE_BYTES and (_warns(statement) or _AS_EXAMPLE.search(before)):
            return True
        nearby = self._own[max(0, start - len(before) - _NEIGHBOUR_REACH) : end + len(after) + _NEIGHBOUR_REACH]
        return bool(_CITING.search(lead_in + b" " + before)) and _warns(lead_in + b" " + nearby)

    def _is_listed_specimen(self, list_start: int, _start: int, end: int, _risk: float) -> bool:
        lead_in = self._lead_in(list_start)
        return bool(_SPECIMENS.search(lead_in)) and _warns(lead_in) and not self._is_endorsed(end)

    def _is_warned_report(self, start: int, end: int, _risk: float) -> bool:
        if self._is_endorsed(end):
            return False
        return _warns(BLANK.join(self._sentence(start, end)))

    def _sentence(self, start: int, end: int) -> tuple[bytes, bytes]:
        """What it has before and after the span."""
        first = max([0, start - _SENTENCE_REACH, *(each for each in self._sentence_ends if each <= start)])
        last = min([end + _SENTENCE_REACH, *(each for each in self._sentence_ends if each > end)])
        return self._own[first:start], self._own[end:last]

    def _lead_in(self, position: int) -> bytes:
        """What opens the list or table that holds the position, with the heading or header row. Else nothing."""
        *above, line = self._own[: position + 1].split(b"\n")[-_MOST_LIST_LINES:]
        if not _LIST_LINE.match(line):
            return b""
        opening: list[bytes] = []
        while above and _LIST_LINE.match(above[-1]):
            if (item := above.pop()).rstrip().endswith(b":"):
                return item
            if item.count(b"|") > 1:
                opening = [item]
        return b" ".join([b"\n".join(above[-3:])[-_SENTENCE_REACH:], *opening])

    def _is_endorsed(self, end: int) -> bool:
        after = self._own[end - 1 : end + _SENTENCE_REACH]
        return any(not _LATE_NEGATION.search(after[last:]) for _, last in _ENDORSEMENT.spans(after))


def _warns(text: bytes) -> bool:
    return bool(_WARNING.search(_without(text, list(_DENIED_WARNING.spans(text)))))


def _without(text: bytes, spans: list[Span]) -> bytes:
    kept = bytearray(text)
    for start, end in spans:
        kept[start:end] = BLANK * (end - start)
    return bytes(kept)
