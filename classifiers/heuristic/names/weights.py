"""The fitted file. It holds hashes and small integers, so every machine adds up the same scores."""

from array import array
from collections.abc import Iterable
from pathlib import Path
from zlib import crc32

import msgspec

FILE = Path(__file__).with_name("weights.msgpack")
# A score of this much multiplies the odds by e.
UNIT = 20


class Fitted(msgspec.Struct, frozen=True):
    # The hashes of known words, ascending, in four little-endian bytes each, and one byte of traits for each.
    words: bytes
    traits: bytes
    # Three logistic models: does a word look like a name, is it one here, and is that person a private one?
    spelling: bytes
    naming: bytes
    privacy: bytes


class Weights:
    """One signed byte for each slot. A feature's hash picks its slot."""

    def __init__(self, table: bytes) -> None:
        self._table = array("b", table)

    def score(self, features: Iterable[bytes]) -> int:
        table, slots, total = self._table, len(self._table), 0
        for feature in features:  # a third quicker than `sum`
            total += table[crc32(feature) % slots]
        return total


def features_of(listed: str) -> list[bytes]:
    """Features are written as one string, with a space between them: that is the quickest way to make many."""
    return listed.encode().split(b" ")
