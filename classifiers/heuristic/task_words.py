"""Fitted weights for the words and the form of a request, which catch what is implied rather than asked for.

`python -m classifiers.heuristic.task_fitting` writes the table.
"""

import unicodedata
from functools import cached_property
from itertools import repeat
from math import sqrt
from operator import itemgetter
from pathlib import Path
from struct import Struct
from typing import NamedTuple

from classifiers.heuristic.lazy import Lazy

# In the order that settles a tie.
TASKS = ("chat", "code", "translation", "summarization", "extraction", "reasoning")
TABLE = Path(__file__).with_name("task_words.tsv")
UNIT = 0.01
LAYOUTS = ALONE, PASTED, OUTER = b"alone", b"pasted", b"outer"

_STEM = itemgetter(slice(6))
_ONLY_WORDS = bytes(byte if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256)).lower()
# A row's weights share one integer, so that one `sum` adds them up for all tasks.
_LANES = Struct(f"<{len(TASKS)}I")
_ZERO = 1 << 31
_ZEROS = int.from_bytes(_LANES.pack(*[_ZERO] * len(TASKS)), "little")


class Features(NamedTuple):
    """`layout` names the part of the table that holds the weights of the stems and forms."""

    layout: bytes
    stems: set[bytes]
    forms: tuple[bytes, ...]
    outer_stems: set[bytes]


def share_of(stems: set[bytes]) -> int:
    """In percent. Many words must not outvote one cue."""
    return round(100 / sqrt(max(len(stems), 6)))


def words_in(text: bytes) -> list[bytes]:
    """In lower case and without accents."""
    if not text.isascii():
        spaced = text.decode(errors="ignore").replace("ł", "l").replace("ß", "ss")
        text = unicodedata.normalize("NFD", spaced).encode("ascii", "ignore")
    return text.translate(_ONLY_WORDS).split()


def stems_of(words: list[bytes]) -> set[bytes]:
    return set(map(_STEM, words))


class WordWeights(Lazy):
    """A line of the table holds a layout, a stem or a form, and a weight for each task."""

    def load(self) -> object:
        return self._tables

    @cached_property
    def _tables(self) -> dict[bytes, dict[bytes, int]]:
        tables: dict[bytes, dict[bytes, int]] = {layout: {} for layout in LAYOUTS}
        for line in TABLE.read_bytes().splitlines()[1:]:
            layout, name, a, b, c, d, e, f = line.split(b"\t")
            packed = int(a) + (int(b) << 32) + (int(c) << 64) + (int(d) << 96) + (int(e) << 128) + (int(f) << 160)
            tables[layout][name] = packed
        return tables

    def scores(self, features: Features) -> list[float]:
        """In the order of `TASKS`."""
        layout, stems, forms, outer_stems = features
        row = self._tables[layout].get
        total = share_of(stems) * sum(map(row, stems, repeat(0))) + 100 * sum(map(row, forms, repeat(0)))
        if outer_stems:
            total += share_of(outer_stems) * sum(map(self._tables[OUTER].get, outer_stems, repeat(0)))
        lanes = _LANES.unpack((total + _ZEROS).to_bytes(_LANES.size, "little"))
        return [(lane - _ZERO) * UNIT / 100 for lane in lanes]
