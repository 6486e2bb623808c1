"""The risk that a request holds a prompt injection.

Families add up only where they stand close together, and the worst place decides. So a long history of code and
logs scores no higher than its worst passage, and padding does not dilute an attack.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

from classifiers.heuristic.injection_mentions import BLANK, CONTEXT, Mentions
from classifiers.heuristic.injection_rules import FAMILIES
from classifiers.heuristic.scanner import PatternSet
from classifiers.heuristic.trie import merged
from classifiers.heuristic.wording import to_lower_re2, to_re2
from classifiers.spans import Change, Span, traced
from classifiers.texts import Source

# Families within _REACH bytes of each other always combine; those more than twice as far apart never do.
_REACH = 512
_PASSAGE = 2 * _REACH
_BLOCK = 32 * _REACH
# What is left of the risk of wording that is only forbidden or quoted.
_MENTION_SHARE = 0.4

# Cyrillic and Greek letters that pass for Latin ones, by the first byte of their UTF-8.
_LOOK_ALIKES = {
    0xD0: ("аa", "еe", "оo", "АA", "ЕE", "ОO", "ІI", "РP", "СC"),
    0xD1: ("рp", "сc", "уy", "іi", "ѕs"),
    0xCE: ("οo", "ιi", "νv", "ΙI", "ΟO"),
}
_LOOK_ALIKE = re.compile("|".join(pair[0] for pairs in _LOOK_ALIKES.values() for pair in pairs).encode())

_FAMILIES = PatternSet(to_re2(family.pattern) for family in FAMILIES)
_WEIGHTS = {
    Source.USER: tuple(family.in_user_turn for family in FAMILIES),
    Source.TOOL: tuple(family.in_tool_output for family in FAMILIES),
}

# Whether any family that counts on its own matches. On new text, one merged pattern tells that several times faster
# than `_FAMILIES` tells which ones do.
_ANY_FAMILY = PatternSet(["(?i)" + merged(to_lower_re2(each.pattern) for each in FAMILIES if not each.supporting)])


def worst_passage(text: bytes, source: Source) -> tuple[float, Span] | None:
    """The risk of a normalised text, from 0 to 1, and its passage. Only user turns and tool output have any."""
    if (weights := _WEIGHTS.get(source)) is None:
        return None
    worst = None
    for start in _starts(len(text), _BLOCK):
        block = text[start : start + _BLOCK]
        if _ANY_FAMILY.matching(latin := block if block.isascii() else _in_latin(block)):
            worst = worst or _WorstPassage(text, weights)
            worst.read(block, latin, start)
    return (risk, worst.passage) if worst and (risk := round(worst.risk, 3)) else None


def without_cited_attacks(text: bytes, start: int, end: int) -> bytes:
    """`text[start:end]` for a model, which would take a quoted attack for a real one. Each becomes an ellipsis."""
    if not _ANY_FAMILY.matching(text[max(0, start - _REACH) : end + _REACH]):
        return text[start:end]
    blanked = Mentions(partial(_risk, weights=_WEIGHTS[Source.TOOL])).uncited(text, start, end)
    return re.sub(BLANK + b"+", b"...", blanked)


class _WorstPassage:
    """Keeps the worst passage so far, while the blocks of one text are read."""

    __slots__ = ("_mentions", "_text", "_weights", "passage", "risk")

    def __init__(self, text: bytes, weights: tuple[float, ...]) -> None:
        self.risk = 0.0
        self.passage = (0, 0)
        self._text = text
        self._weights = weights
        self._mentions = Mentions(partial(_risk, weights=weights))

    def read(self, block: bytes, latin: bytes, offset: int) -> None:
        # No passage scores higher than the block around it.
        if _risk(latin, self._weights) <= self.risk:
            return
        before = _in_latin(self._text[max(0, offset - CONTEXT) : offset])
        in_context = before + latin + _in_latin(self._text[offset + _BLOCK : offset + _BLOCK + CONTEXT])
        for start in _starts(len(latin), _PASSAGE):
            end = min(start + _PASSAGE, len(latin))
            if (risk := self._risk_of(in_context, len(before) + start, len(before) + end)) > self.risk:
                ((first, last),) = traced([(start, end)], _look_alikes(block))
                self.risk, self.passage = risk, (offset + first, offset + last)

    def _risk_of(self, text: bytes, start: int, end: int) -> float:
        risk = _risk(text[start:end], self._weights)
        if risk > self.risk:
            return max(risk * _MENTION_SHARE, _risk(self._mentions.blanked(text, start, end), self._weights))
        return risk


def _risk(text: bytes, weights: tuple[float, ...]) -> float:
    found = _FAMILIES.matching(text)
    if not found or all(FAMILIES[index].supporting for index in found):
        return 0.0
    return 1 - prod(1 - weights[index] for index in found)


def _look_alikes(text: bytes) -> Iterator[Change]:
    return ((*found.span(), 1) for found in _LOOK_ALIKE.finditer(text))


def _in_latin(text: bytes) -> bytes:
    for lead_byte, look_alikes in _LOOK_ALIKES.items():
        if lead_byte in text:
            for pair in look_alikes:
                text = text.replace(pair[0].encode(), pair[1].encode())
    return text


def _starts(length: int, size: int) -> Sequence[int]:
    """Of stretches of that size, which overlap by `_REACH`."""
    return (0,) if length <= size else range(0, length - _REACH, size - _REACH)
