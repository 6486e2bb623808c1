"""What tells a private person from one in an encyclopaedia, a story or a sum: its passage, and its fame."""

from collections.abc import Sequence
from math import isqrt

from classifiers.heuristic.names.candidates import Passage, Word
from classifiers.heuristic.names.lexicon import FAMOUS, FREQUENT, KIND, Lexicon
from classifiers.heuristic.names.weights import features_of

Name = Sequence[Word]

_STEM_BYTES = 6
# Lower case, and few digits: a year of the last century still shows as `19..`.
_FOLDED = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ345678,.!\"'", b"abcdefghijklmnopqrstuvwxyz999999     ")


def setting_features(passage: Passage, names: Sequence[Name]) -> tuple[set[bytes], int]:
    """The passage's stems but those of its names, and what the sum of their weights is divided by."""
    stems = {word[:_STEM_BYTES] for word in passage.encoded.translate(_FOLDED).replace(b"?", b" ? ").split()}
    stems -= {word.text.encode()[:_STEM_BYTES] for name in names for word in name}
    return stems, isqrt(len(stems) + 4)


def name_features(passage: Passage, names: Sequence[Name], lexicon: Lexicon) -> list[list[bytes]]:
    """Those of each name. A famous one also speaks for the single words in its passage, which may stand for it.

    It does not speak for a full name, or "in the style of Churchill" would hide whom a letter is about.
    """
    fames, text = [_fame(name, lexicon) for name in names], passage.text
    greatest, length = max(fames, default=0), len(text).bit_length()
    opening = "_".join(text[:32].lower().split()[:2])
    features = []
    for name, fame in zip(names, fames, strict=True):
        first, last, form = name[0], name[-1], f"{len(name) > 1}{fame}"
        most_fame = fame if len(name) > 1 else greatest
        before = text[max(0, first.start - 16) : first.start].lower().split()[-1:]
        features.append(
            features_of(
                f"A B{len(name) > 1}:{first.traits & (KIND | FREQUENT)}:{last.traits & (KIND | FAMOUS)}"
                f" C{form}:{most_fame} D{form}:{length} E{''.join(before)} F{text[last.end : last.end + 2].strip(' ')}"
                f" G{opening} H{fame} I{most_fame} J{min(len(names), 6)}:{length}"
            )
        )
    return features


def _fame(name: Name, lexicon: Lexicon) -> int:
    """2 for a famous person's full name, 1 for a single word by which one is known, and otherwise 0."""
    if len(name) == 1:
        return 1 if name[0].traits & FAMOUS else 0
    # Of three words, either of the first two may be the forename.
    return 2 if any(lexicon.traits(f"{word.text} {name[-1].text}") & FAMOUS for word in name[-3:-1]) else 0
