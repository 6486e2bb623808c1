"""Fitted weights for the words and the form of a request, which catch what is implied rather than asked for.

`python -m classifiers.heuristic.task_fitting` writes the table. Run it after changing a rule or a prompt.
"""

import unicodedata
from collections.abc import Collection
from math import sqrt
from operator import itemgetter
from pathlib import Path
from struct import Struct

import msgspec

# In the order that settles a tie.
TASKS = ("chat", "code", "translation", "summarization", "extraction", "reasoning")
CHAT, CODE, TRANSLATION, SUMMARIZATION, EXTRACTION, REASONING = range(len(TASKS))
TABLE = Path(__file__).with_name("task_words.tsv")
UNIT = 0.01
# A word weighs differently in a request on its own, in one beside pasted material, and in a first or last sentence.
LAYOUTS = ALONE, PASTED, OUTER = b"alone", b"pasted", b"outer"

_FEW_STEMS = 6
_STEM = itemgetter(slice(6))
_ONLY_WORDS = bytes(byte if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256)).lower()
# A row's weights are packed into one integer, in a lane of 32 bits each, so that one `sum` adds them for all tasks.
_LANES = Struct(f"<{len(TASKS)}i")
_SIGN_BITS = int.from_bytes(_LANES.pack(*[-(2**31)] * len(TASKS)), "little")


class Features(msgspec.Struct, frozen=True):
    """`layout` names the part of the table that holds the weights of the stems and forms."""

    layout: bytes
    stems: set[bytes]
    forms: tuple[bytes, ...]
    outer_stems: set[bytes]


def share_of(stems: set[bytes]) -> int:
    """In percent. Many words must not outvote one cue."""
    return round(100 / sqrt(len(stems) if len(stems) > _FEW_STEMS else _FEW_STEMS))


def words_in(text: bytes) -> list[bytes]:
    """In lower case and without accents."""
    if not text.isascii():
        spaced = text.decode(errors="ignore").replace("ł", "l").replace("ß", "ss")
        text = unicodedata.normalize("NFD", spaced).encode("ascii", "ignore")
    return text.translate(_ONLY_WORDS).split()


def stems_of(words: list[bytes]) -> set[bytes]:
    return set(map(_STEM, words))


class WordWeights:
    """A line of the table holds a layout, a stem or a form, and a weight for each task."""

    def __init__(self) -> None:
        self._rows: dict[bytes, dict[bytes, int]] = {layout: {} for layout in LAYOUTS}
        for line in TABLE.read_bytes().splitlines()[1:]:
            layout, name, weights = line.split(b"\t", 2)
            self._rows[layout][name] = sum(int(weight) << 32 * lane for lane, weight in enumerate(weights.split()))

    def scores(self, features: Features) -> list[float]:
        """In the order of `TASKS`."""
        layout, stems, outer_stems = features.layout, features.stems, features.outer_stems
        total = share_of(stems) * self._sum(layout, stems) + 100 * self._sum(layout, features.forms)
        if outer_stems:
            total += share_of(outer_stems) * self._sum(OUTER, outer_stems)
        # A negative lane has borrowed from the next. Adding the sign bits pays that back.
        lanes = _LANES.unpack(((total + _SIGN_BITS) ^ _SIGN_BITS).to_bytes(_LANES.size, "little"))
        return [lane * UNIT / 100 for lane in lanes]

    def _sum(self, layout: bytes, names: Collection[bytes]) -> int:
        return sum(filter(None, map(self._rows[layout].get, names)))
