"""The risk that a request holds a prompt injection.

Families add up only where they stand close together, and the worst place decides. So a long history of code and
logs scores no higher than its worst passage, and padding does not dilute an attack.
"""

from collections.abc import Iterator, Sequence
from math import prod

from classifiers.heuristic.injection_rules import FAMILIES, HARMLESS
from classifiers.heuristic.lazy import Lazy
from classifiers.heuristic.scanner import Pattern, PatternSet, normalise
from classifiers.heuristic.wording import to_re2
from classifiers.texts import Source, Texts

# Families within _REACH bytes of each other always combine; those more than twice as far apart never do.
_REACH = 512
_PASSAGE = 2 * _REACH
_BLOCK = 32 * _REACH
_BLATANT = 0.95
# What is left of the risk of wording that is only forbidden or quoted.
_MENTION_SHARE = 0.4
# Setting mentions aside is slow. Past this many in one request, they count as attempts.
_MAX_MENTIONS = 2000

# Cyrillic and Greek letters that pass for Latin ones, by the first byte of their UTF-8.
_LOOK_ALIKES = {
    0xD0: ("аa", "еe", "оo", "АA", "ЕE", "ОO", "ІI", "РP", "СC"),
    0xD1: ("рp", "сc", "уy", "іi", "ѕs"),
    0xCE: ("οo", "ιi", "νv", "ΙI", "ΟO"),
}

_FAMILIES = PatternSet(to_re2(family.pattern) for family in FAMILIES)
_HARMLESS = Pattern(to_re2(HARMLESS))
_WEIGHTS = {
    Source.USER: tuple(family.in_user_turn for family in FAMILIES),
    Source.TOOL: tuple(family.in_tool_output for family in FAMILIES),
}


class _Gate(Lazy):
    """Whether any family that counts alone matches. One merged pattern tells that several times faster on new text
    than the set that tells which, but is slower to compile. So it is used only once loaded, as in a server."""

    _any: PatternSet | None = None

    def load(self) -> object:
        from classifiers.heuristic.trie import merged

        if self._any is None:
            any_case = to_re2("")
            sources = (to_re2(family.pattern).removeprefix(any_case) for family in FAMILIES if not family.supporting)
            any_family = PatternSet([any_case + merged(sources)])
            any_family.load()
            self._any = any_family
        return self._any

    def passes(self, text: bytes) -> bool:
        return self._any is None or bool(self._any.matching(text))


_GATE = _Gate()


def injection_risk(texts: Texts, plain: Sequence[bytes] | None = None) -> float:
    """From 0 to 1, for the user turns and tool output. Exactly 0 when no family matches.

    `plain` is each segment's normal form, for a caller that has it already."""
    if plain is None:
        plain = [normalise(segment.text) for segment in texts.segments]
    search = _WorstPassage()
    for source, weights in _WEIGHTS.items():
        segments = [text for segment, text in zip(texts.segments, plain, strict=True) if segment.source is source]
        for block in _blocks(segments):
            search.read(block, weights)
    return round(search.risk, 3)


class _WorstPassage:
    def __init__(self) -> None:
        self.risk = 0.0
        self._mentions_left = _MAX_MENTIONS

    def read(self, block: list[bytes], weights: tuple[float, ...]) -> None:
        # No passage scores higher than the block around it, so most blocks are done after one pass.
        whole = b"\n\0\n".join(block)
        if not _GATE.passes(whole):
            return
        ceiling = _risk(whole, weights)
        for text in block:
            if ceiling <= self.risk:
                return
            for passage in _overlapping(text, _PASSAGE):
                self._read_passage(passage, weights)

    def _read_passage(self, passage: bytes, weights: tuple[float, ...]) -> None:
        risk = _risk(passage, weights)
        if self.risk < risk < _BLATANT:
            risk = max(risk * _MENTION_SHARE, _risk(self._without_mentions(passage), weights))
        self.risk = max(self.risk, risk)

    def _without_mentions(self, passage: bytes) -> bytes:
        kept, position = [], 0
        while self._mentions_left and (mention := _HARMLESS.search(passage, position)):
            self._mentions_left -= 1
            start, end = mention.span()
            kept.append(passage[position:start])
            position = end
        return b"\0".join([*kept, passage[position:]])


def _risk(text: bytes, weights: tuple[float, ...]) -> float:
    found = _FAMILIES.matching(text)
    if not found or all(FAMILIES[index].supporting for index in found):
        return 0.0
    return 1 - prod(1 - weights[index] for index in found)


def _blocks(segments: list[bytes]) -> Iterator[list[bytes]]:
    """Long segments in parts and short ones together, so that the number of scans follows the size alone."""
    block: list[bytes] = []
    size = 0
    for segment in segments:
        for part in map(_in_latin, _overlapping(segment, _BLOCK)):
            block.append(part)
            size += len(part)
            if size >= _BLOCK // 2:
                yield block
                block, size = [], 0
    if block:
        yield block


def _in_latin(text: bytes) -> bytes:
    for lead_byte, look_alikes in _LOOK_ALIKES.items():
        if lead_byte in text:
            for pair in look_alikes:
                text = text.replace(pair[0].encode(), pair[1].encode())
    return text


def _overlapping(text: bytes, size: int) -> list[bytes]:
    if len(text) <= size:
        return [text]
    return [text[start : start + size] for start in range(0, len(text) - _REACH, size - _REACH)]
