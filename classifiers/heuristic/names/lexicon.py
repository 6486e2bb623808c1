"""What is known of a word on its own, whatever its letter case."""

import sys
from array import array
from bisect import bisect_left
from itertools import compress
from zlib import crc32

from classifiers.heuristic.names.weights import UNIT, Weights, features_of

# The low bits of a word's traits say what it is when it has a capital. The last two are too rare for a language model.
KIND = 0b111
UNKNOWN, PLAIN, PLACE, DOUBTFUL, SURNAME, FORENAME, RARE_SURNAME, RARE_FORENAME = range(8)
# How it is usually written.
CASE = 0b11000
ONLY_CAPITALISED, MOSTLY_CAPITALISED, MOSTLY_LOWER, EVERYDAY = range(0, 32, 8)
# It is in a list of common names.
LISTED = 32
# A famous person is known by it. A famous full name has an entry of its own, with a space in it.
FAMOUS = 64
# It is common with a capital.
FREQUENT = 128


def is_forename(traits: int) -> bool:
    return traits & KIND in (FORENAME, RARE_FORENAME)


def is_name(traits: int) -> bool:
    return traits & KIND >= SURNAME


def _tells_in_lower_case(traits: int) -> bool:
    return traits & CASE < MOSTLY_LOWER and traits & LISTED > 0 and (is_forename(traits) or traits & KIND == SURNAME)


class Lexicon:
    def __init__(self, words: bytes, traits: bytes, spelling: Weights) -> None:
        self._hashes = array("I", words)
        if sys.byteorder == "big":
            self._hashes.byteswap()
        self._traits, self._spelling = traits, spelling
        # Where the hashes with the same top bits begin. It saves most of the steps of a search.
        self._starts = [bisect_left(self._hashes, top << 18) for top in range(2**14 + 1)]
        # The hashes of the names that are worth a look even without a capital.
        telling = traits.translate(bytes(map(_tells_in_lower_case, range(256))))
        self.lower_case_names = frozenset(compress(self._hashes, telling))

    def traits(self, word: str) -> int:
        """`word` is in lower case."""
        hashed = crc32(word.encode())
        end = self._starts[(hashed >> 18) + 1]
        at = bisect_left(self._hashes, hashed, self._starts[hashed >> 18], end)
        return self._traits[at] if at < end and self._hashes[at] == hashed else UNKNOWN

    def likeness(self, word: str) -> int:
        """How much it is spelt like a name, from -4 to 3."""
        return max(-4, min(3, self._spelling.score(spelling_features(word)) // UNIT))


def spelling_features(word: str) -> list[bytes]:
    marked = f"<{word}>".encode()
    return [
        *features_of(f"#{len(word)} <<{word[:4]} {word[-3:]}>> {word[-4:]}>>> {word[-5:]}>>>>"),
        *[marked[at : at + 3] for at in range(len(marked) - 2)],
    ]
