"""From a text to its names, each with a confidence."""

import re
from collections.abc import Iterator
from functools import cache
from math import exp

import msgspec

from classifiers.confidence import HIGHEST_CONFIDENCE
from classifiers.heuristic.names.candidates import UPPER, Passage, Word
from classifiers.heuristic.names.cutting import passages
from classifiers.heuristic.names.lexicon import Lexicon
from classifiers.heuristic.names.privacy import name_features, setting_features
from classifiers.heuristic.names.weights import FILE, UNIT, Fitted, Weights
from classifiers.lanes import pause
from decision.vocabulary import Entity

LEAST_CONFIDENCE = 0.4
# A name that is certain, and certainly not a private person's, gets this.
_PUBLIC = 0.455
_PERHAPS_PRIVATE = 0.6
# A word with less of a chance starts no name. One with the lower chance is still taken into a name beside it.
_STARTS_A_NAME, _JOINS_A_NAME = 0.6, 0.1
# Added to the scores. A name that passes unseen costs more than a false alarm, and so does a private person who is
# taken for a public one.
_TOWARDS_A_NAME, _TOWARDS_PRIVATE = 19, 47
_PARTICLES = "van|von|de[nrl]?|della|d[aiuo]s?|la|le|te[nr]|el|al|bin|ben|zu|y"
_WITHIN_A_NAME = re.compile(rf"-|(?: (?:{_PARTICLES}|[{UPPER}]\.?)){{0,3}}[ -](?:[ODd]')?")


class NameFinder:
    def __init__(self, fitted: Fitted) -> None:
        self.lexicon = Lexicon(fitted.words, fitted.traits, Weights(fitted.spelling))
        self._naming, self._privacy = Weights(fitted.naming), Weights(fitted.privacy)

    def names_in(self, text: bytes) -> Iterator[tuple[int, int, float]]:
        """The start, end and confidence of each name in normalised UTF-8, in order."""
        for offset, encoded in passages(text):
            pause()
            passage = Passage(encoded, self.lexicon)
            if not (found := self.names_of(passage)):
                continue
            names = [name for name, _ in found]
            stems, divisor = setting_features(passage, names)
            setting = _TOWARDS_PRIVATE + self._privacy.score(stems) * 4 // divisor
            for (name, chance), features in zip(found, name_features(passage, names, self.lexicon), strict=True):
                private = _chance(setting + self._privacy.score(features))
                if (confidence := _confidence(chance, private)) >= LEAST_CONFIDENCE:
                    start, end = _span(passage, name)
                    yield offset + start, offset + end, confidence

    def names_of(self, passage: Passage) -> list[tuple[list[Word], float]]:
        """The words of each name, and the chance of the likeliest."""
        names: list[tuple[list[Word], float]] = []
        for word in passage.words:
            if (chance := _chance(_TOWARDS_A_NAME + self._naming.score(passage.features(word)))) < _JOINS_A_NAME:
                continue
            if names and _WITHIN_A_NAME.fullmatch(passage.text, names[-1][0][-1].end, word.start):
                words, best = names.pop()
                words.append(word)
                names.append((words, max(best, chance)))
            else:
                names.append(([word], chance))
        return [name for name in names if name[1] >= _STARTS_A_NAME]


def _span(passage: Passage, name: list[Word]) -> tuple[int, int]:
    """In bytes."""
    start, end = name[0].start, name[-1].end
    if passage.text.endswith(("O'", "D'"), 0, start):
        start -= 2
    return len(passage.text[:start].encode()), len(passage.text[:end].encode())


def _confidence(name: float, private: float) -> float:
    """From the two chances. Under `_PERHAPS_PRIVATE` it only tells how sure the name is, whoever bears it."""
    both = name * (_PUBLIC + (1 - _PUBLIC) * private)
    return min(round(both if both >= _PERHAPS_PRIVATE else name * _PUBLIC, 2), HIGHEST_CONFIDENCE[Entity.PERSON])


@cache
def _chance(score: int) -> float:
    """Rounded, because the last digit of `exp` may differ between machines."""
    return round(1 / (1 + exp(-max(score, -20 * UNIT) / UNIT)), 3)


names_in = NameFinder(msgspec.msgpack.decode(FILE.read_bytes(), type=Fitted)).names_in
