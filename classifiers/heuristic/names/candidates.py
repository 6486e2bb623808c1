"""The words of a passage that could be part of a name, and what speaks for or against each."""

import re
from collections.abc import Iterator
from zlib import crc32

import msgspec

from classifiers.heuristic.names.lexicon import (
    CASE,
    EVERYDAY,
    KIND,
    LISTED,
    PLACE,
    PLAIN,
    Lexicon,
    is_forename,
    is_name,
)
from classifiers.heuristic.names.weights import features_of

# Latin, Greek and Cyrillic. The ranges are fixed, so that a newer Unicode adds no letters to names.
_LETTERS = "".join(map(chr, (*range(0x41, 0x250), *range(0x386, 0x3CF), *range(0x400, 0x500), *range(0x1EA0, 0x1EFA))))
UPPER = "".join(filter(str.isupper, _LETTERS))
_LOWER = "".join(filter(str.islower, _LETTERS))
# Also `McKay` and `DeShawn`. Not `getName`, `HttpError`, `Foo_bar`, `Path(`, `Foo.bar` or `src/Main`, and not the
# bank's code in `NL91 ABNA 0417`.
_CAPITALISED = re.compile(
    rf"[{UPPER}](?<![\w/#$].)"
    rf"(?:(?>(?<=M)a?c[{UPPER}]|(?<=[DL])[aei][{UPPER}])?+[{_LOWER}]{{1,24}}+"
    rf"|(?<![A-Z]{{2}}\d\d .)[{UPPER}]{{1,24}}+)"
    r"(?![\w(=\[{]|\.[a-z])"
)
# What binds a word into code or an address stays with it.
_APART = bytes(each if each > 127 or chr(each) in "_/=(@$#" or chr(each).isalnum() else 32 for each in range(256))
_NEXT_IN_LOWER_CASE = re.compile(rf"[ -]([{_LOWER}]{{2,24}}+)(?![\w(=\[])")
# Two words, each with the first sign before it. It is also read backwards.
_NEIGHBOURS = re.compile(r"[ \r]*+(\W?)\W*+(\w*+)[ \r]*+(\W?)\W*+(\w*+)")
_REACH = 48
# A longer word that is spelt unlike a name is a compound, as German has many.
_LONGEST_UNKNOWN = 7
_IS_ORDINARY = [traits & (KIND | LISTED) in (PLAIN, PLACE) for traits in range(256)]


class Word(msgspec.Struct, frozen=True, order=True, gc=False):
    start: int
    end: int
    # In lower case.
    text: str
    traits: int
    # How much it is spelt like a name, if it has no traits.
    likeness: int = 0


class Passage:
    """A stretch of text that is short enough to be about one thing."""

    def __init__(self, encoded: bytes, lexicon: Lexicon) -> None:
        self.encoded, self.text, self._lexicon = encoded, encoded.decode(), lexicon
        capitalised = list(_CAPITALISED.finditer(self.text))
        # German, a headline and a hurried message each use capitals in their own way.
        self._style = min(4, (len(capitalised) * 64 // (len(self.text) + 40)).bit_length()) + bool(capitalised)
        self.words = sorted([*self._with_capitals(capitalised), *set(self._in_lower_case())])

    def _with_capitals(self, capitalised: list[re.Match[str]]) -> Iterator[Word]:
        """Most are passed over for what they are, unless they follow a forename."""
        traits_of, after_forename = self._lexicon.traits, -1
        for found in capitalised:
            traits, start = traits_of(word := found[0].lower()), found.start()
            if start != after_forename and (
                _IS_ORDINARY[traits]
                or (found[0].isupper() and not (traits & LISTED and is_name(traits) and len(word) > 2))
            ):
                continue
            likeness = 0 if traits else self._lexicon.likeness(word)
            if start != after_forename and likeness < -2 and len(word) > _LONGEST_UNKNOWN:
                continue
            if is_forename(traits):
                after_forename = found.end() + 1
            yield Word(start, found.end(), word, traits, likeness)

    def _in_lower_case(self) -> Iterator[Word]:
        """Not in code, where such words are identifiers."""
        count = self.encoded.count
        if count(b"(") - count(b" (") + count(b"= ") > 2 + len(self.encoded) // 128:
            return
        apart = self.encoded.translate(_APART)
        words = apart.split()
        hashes = list(map(crc32, words))
        for hashed in self._lexicon.lower_case_names.intersection(hashes):
            word, start, padded = words[hashes.index(hashed)].decode(), -1, f" {apart.decode()} "
            traits = self._lexicon.traits(word)
            while word.islower() and (start := padded.find(f" {word} ", start + 1)) >= 0:
                yield Word(start, start + len(word), word, traits)
                surname = is_forename(traits) and _NEXT_IN_LOWER_CASE.match(self.text, start + len(word))
                if surname and (its := self._lexicon.traits(surname[1])) & CASE != EVERYDAY:
                    yield Word(*surname.span(1), surname[1], its, 0 if its else self._lexicon.likeness(surname[1]))

    def features(self, candidate: Word) -> list[bytes]:
        text, start, end, word, traits = self.text, candidate.start, candidate.end, candidate.text, candidate.traits
        behind = _NEIGHBOURS.match(text[max(0, start - _REACH) : start][::-1])
        ahead = _NEIGHBOURS.match(text, end, end + _REACH)
        assert behind and ahead
        sign_before, before, far_sign_before, far_before = behind.groups()
        sign, after, far_sign, far = ahead.groups()
        shape = "x" if text[start].islower() else "C" if text[end - 1].isupper() else "X"
        kind = f"{shape}{traits & (KIND | CASE)}" if traits else f"{shape}?{candidate.likeness}"
        left, right = self._tag(before[::-1]) + sign_before, sign + self._tag(after)
        before, after, far_before = before.lower(), after.lower(), far_before.lower()
        rough = f"{shape}{traits & KIND > PLACE + 1}{traits == 0}"
        return features_of(
            f"a{shape}{traits} b{kind}:{self._style} c{word} d{word[-3:]} e{left} f{right} g{kind}:{left}"
            f" h{kind}:{right} i{rough}{left}:{right} j{before}{sign_before} k{sign}{after} l{before[:3]}"
            f" m{far_before} n{far_before}:{before} o{after}:{far.lower()} p{far_sign_before}:{left}"
            f" q{right}:{far_sign}{far.istitle()}"
        )

    def _tag(self, word: str) -> str:
        """A neighbour's letter case and kind."""
        if not word.isalpha():
            return "0" if word else "-"
        traits = self._lexicon.traits(word.lower())
        if word[0].islower():
            return f"x{traits & CASE}{traits & KIND > PLACE}"
        if len(word) == 1:
            return "I"
        return f"{'C' if word.isupper() else 'X'}{traits & KIND}{traits & CASE == EVERYDAY}"
