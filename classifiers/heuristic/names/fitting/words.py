"""Gives each word its traits, and fits the spelling of names."""

import math
import re
import struct
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from zlib import crc32

from classifiers.heuristic.names import lexicon
from classifiers.heuristic.names.fitting.corpus import Text
from classifiers.heuristic.names.fitting.lists import (
    NameList,
    declined,
    everyday_words,
    own_list,
    places,
    without_accents,
)
from classifiers.heuristic.names.fitting.regression import Examples
from classifiers.heuristic.names.fitting.vocabularies import Known, known_words

_ABSENT = Known(math.inf, math.inf, {})
_LISTS_OF_A_FAMOUS_SURNAME = 5
# Some sets mark them as part of the name.
_TITLES = "mr mrs ms mx miss dr dra prof sir herr herrn frau mme mlle sr sra srta sig dott dhr mevr pani pana jr"
# Not a piece of an address or a handle.
_WORD = re.compile(r"(?<![\w@#/.])[^\W\d_]{2,}+(?![\w@/]|\.\w)")


class Usage:
    """In how many texts each word stands in lower case, with a capital, and in a name."""

    def __init__(self, texts: Iterable[Text]) -> None:
        self.lower: Counter[str] = Counter()
        self.capitalised: Counter[str] = Counter()
        self.as_name: Counter[str] = Counter()
        for text in texts:
            names = {word for start, end in text.names or () for word in _WORD.findall(text.text[start:end])}
            others = set(_WORD.findall(text.text)) - names
            self.as_name.update({word.lower() for word in names if word.istitle()})
            self.lower.update(filter(str.islower, others))
            if text.names is not None or text.language == "code":
                self.capitalised.update({word.lower() for word in others if not word.islower()})

    def is_seldom_a_name(self, word: str, listings: int) -> bool:
        """The more lists of names have it, the more texts must speak against them."""
        return self.capitalised[word] + self.lower[word] / 4 >= 6 + 3 * min(listings, 12) + 12 * self.as_name[word]


def word_traits(lists: Sequence[NameList], rare: NameList, famous: Sequence[str], usage: Usage) -> dict[str, int]:
    """Later sources have the last word."""
    full_names = [words for name in famous if len(words := _words(name)) in (1, 2, 3) and "of" not in words]
    pairs = [words for words in full_names if len(words) == 2]
    forenames = _counted([*[each.forenames for each in lists], [first for first, _ in pairs]])
    surnames = _counted([*[each.surnames for each in lists], [last for _, last in pairs]])
    traits = dict.fromkeys(_counted([rare.forenames]), lexicon.RARE_FORENAME)
    traits |= dict.fromkeys(_counted([rare.surnames]), lexicon.RARE_SURNAME)
    traits |= _inflected(lists)
    traits |= _of_known_words(forenames, surnames, traits.keys(), usage)
    traits |= dict.fromkeys(_TITLES.split(), lexicon.PLAIN | lexicon.EVERYDAY)
    for words in full_names:
        # "Einstein" is enough, and "Smith" is not.
        alone = [words[-1]] if forenames[words[-1]] + surnames[words[-1]] <= _LISTS_OF_A_FAMOUS_SURNAME else []
        for key in (*alone, f"{words[0]} {words[-1]}"):
            traits[key] = traits.get(key, lexicon.RARE_SURNAME) | lexicon.FAMOUS
    # As in "Merkels" and "Annas".
    genitives = {
        f"{word}s": own
        for word, own in traits.items()
        if word.isalpha() and len(word) > 3 and (own & lexicon.FAMOUS or own & lexicon.KIND == lexicon.FORENAME)
    }
    return genitives | {without_accents(word): own for word, own in traits.items()} | traits


def _of_known_words(forenames: Counter[str], surnames: Counter[str], rare: Set[str], usage: Usage) -> dict[str, int]:
    towns, things = set(_counted([places()])), set(_counted([own_list("things")]))
    # A word on one list alone may be there by mistake, or be something else first.
    known = known_words(
        {
            "forename": {word for word, count in forenames.items() if count > 1},
            "surname": {word for word, count in surnames.items() if count > 1},
            "place": towns,
        }
    )
    in_lower_case = usage.lower + everyday_words()
    others = [word for word, count in (in_lower_case + usage.capitalised).items() if count > 2]
    traits = {}
    for word in sorted({*known, *forenames, *surnames, *towns, *things, *others}):
        own, listings = known.get(word, _ABSENT), forenames[word] + surnames[word]
        case = _case(own, in_lower_case[word] // (1 + usage.as_name[word] // 4))
        kind = _kind(own, forenames[word], surnames[word], word in towns, case)
        # In lower case, so short a word is more likely an abbreviation.
        if len(word) <= 3 and (listings <= 3 or usage.lower[word] > usage.as_name[word]):
            case = max(case, lexicon.MOSTLY_LOWER)
        if word in rare and kind == lexicon.PLAIN and not own.chances:
            kind = lexicon.DOUBTFUL
        # Such words are passed over unless they follow a forename, which saves most of the time.
        is_common = case == lexicon.EVERYDAY and kind <= lexicon.DOUBTFUL
        support = listings if lexicon.is_name(kind) else 0
        if is_common or (word in things and support <= 3) or usage.is_seldom_a_name(word, support):
            kind, listings = lexicon.PLACE if kind == lexicon.PLACE else lexicon.PLAIN, 0
        traits[word] = kind | case | lexicon.LISTED * bool(listings) | lexicon.FREQUENT * (own.capitalised < 0.2)
    return traits


def packed(traits: Mapping[str, int]) -> tuple[bytes, bytes]:
    """The hashes and the traits, as `Lexicon` reads them."""
    hashed = sorted({crc32(word.encode()): own for word, own in traits.items()}.items())
    return struct.pack(f"<{len(hashed)}I", *[key for key, _ in hashed]), bytes(own for _, own in hashed)


def fit_spelling(lists: Sequence[NameList], traits: Mapping[str, int], usage: Usage) -> bytes:
    """Names against the other words of the texts, and against places."""
    names = _counted([each.forenames + each.surnames for each in lists])
    others = (usage.lower + usage.capitalised + everyday_words()).keys() - names.keys() - usage.as_name.keys()
    examples = Examples(slots=65_521)
    for words, is_name, importance in (
        (names, True, 0.5),
        (others, False, 1),
        ([word for word, own in traits.items() if own & lexicon.KIND == lexicon.PLACE], False, 0.3),
    ):
        for word in sorted(words):
            examples.add(is_name, importance, (lexicon.spelling_features(word), 1))
    return examples.fit(freedom=0.1)


def _counted(lists: Iterable[Sequence[str]]) -> Counter[str]:
    """On how many of the lists each word is."""
    return Counter(word for names in lists for word in {word for name in names for word in _words(name)})


def _words(name: str) -> list[str]:
    return [
        word for word in name.lower().replace("-", " ").replace("'", " ").split() if word.isalpha() and len(word) > 1
    ]


def _inflected(lists: Sequence[NameList]) -> dict[str, int]:
    return {
        form: kind
        for each in lists
        for kind, names in (
            (lexicon.RARE_SURNAME, each.surnames),
            (lexicon.RARE_FORENAME | lexicon.LISTED, each.forenames),
        )
        for name in names
        for word in _words(name)
        for form in declined(word, each.language)
        if len(form) > 4
    }


def _case(known: Known, texts: int) -> int:
    if known.lower < 0.05 or texts >= 40:
        return lexicon.EVERYDAY
    if known.lower < known.capitalised * 0.8 or texts >= 4 or (texts >= 2 and known.capitalised == math.inf):
        return lexicon.MOSTLY_LOWER
    return lexicon.MOSTLY_CAPITALISED if known.lower < math.inf or texts else lexicon.ONLY_CAPITALISED


def _kind(known: Known, forename_lists: int, surname_lists: int, is_a_town: bool, case: int) -> int:
    if not known.chances:
        if is_a_town and forename_lists + surname_lists <= 1:
            return lexicon.PLACE
        if forename_lists or surname_lists:
            return lexicon.RARE_FORENAME if forename_lists >= surname_lists else lexicon.RARE_SURNAME
        return lexicon.PLAIN if case >= lexicon.MOSTLY_LOWER else lexicon.DOUBTFUL
    forename, surname, place = (known.chances[name] for name in ("forename", "surname", "place"))
    forename, surname = forename + 0.04 * min(forename_lists, 8), surname + 0.04 * min(surname_lists, 8)
    if max(forename, surname) > max(0.35, place):
        return lexicon.FORENAME if forename >= surname else lexicon.SURNAME
    if place > 0.3:
        return lexicon.PLACE
    return lexicon.DOUBTFUL if forename + surname > 0.12 else lexicon.PLAIN
