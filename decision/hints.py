"""Which name a mistyped one means. A wrong guess is worse than none, since it would be taken and would validate."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])|\d+")
# Any change to a shorter word makes another one: `eu` and `us`, `se` and `es`, `s` and `ms`.
_LETTERS_FOR_A_SLIP = 3
# In a shorter word, so does a wrong or an added letter: `min` and `mix`, `data` and `date`.
_LETTERS_FOR_ANY_SLIP = 5
_LOOKALIKES = ({"mode", "model"}, {"modes", "model"}, {"http", "https"}, {"iceland", "ireland"})

_PRICE_WORDS = {
    word: meaning
    for meaning, words in {
        "input": "input in prompt uncached",
        "output": "output out completion",
        "cache": "cache cached caching",
        "read": "read hit",
        "write": "write written creation create",
        "million": "million m mtok",
        "": "per tok token price cost",
    }.items()
    for word in words.split()
}
_PRICES = {
    "input": "inputPerMillion",
    "output": "outputPerMillion",
    **dict.fromkeys(("cache", "cache input", "cache read", "cache input read"), "cachedInputPerMillion"),
    **dict.fromkeys(("write", "cache write", "cache input write"), "cacheWritePerMillion"),
}


def nearest(typed: str, names: Iterable[str]) -> str | None:
    """The one name with the same words as `typed`, but for letter case, separators and a slip in each word.

    Likeness as a whole is no guide: `maxInputTokens` is very like `maxOutputTokens`.
    """
    words, known = words_of(typed), {name: words_of(name) for name in sorted(names)}
    same = (name for name, its in known.items() if "".join(its) == "".join(words))
    close = [name for name, its in known.items() if len(its) == len(words) and all(map(_is_slip, words, its))]
    return next(same, close[0] if len(close) == 1 else None) if words else None


def suggestion(typed: str, names: Iterable[str]) -> str:
    known = sorted(names)
    if close := nearest(typed, known):
        return f"did you mean {close!r}?"
    return f"use one of: {', '.join(known)}" if known else "define it, or remove this reference"


def price_meant_by(typed: str) -> str | None:
    """Providers have many words for a price. None unless it is one that a field holds, and for a million tokens."""
    meanings = {_PRICE_WORDS.get(nearest(word, _PRICE_WORDS) or "", "other") for word in words_of(typed)}
    return _PRICES.get(" ".join(sorted(meanings - {"", "million"}))) if "million" in meanings else None


def words_of(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _is_slip(typed: str, word: str) -> bool:
    if typed == word:
        return True
    if word.isdigit() or min(len(typed), len(word)) < _LETTERS_FOR_A_SLIP or {typed, word} in _LOOKALIKES:
        return False
    if abs(len(typed) - len(word)) > len("es"):
        return False  # early, since what was typed may be very long
    swapped = (word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1))
    doubled = (word[: at + 1] + word[at:] for at in range(len(word)))
    if typed in (*swapped, *doubled) or word == f"{typed}es" or _singular(typed) == _singular(word):
        return True
    if typed[0] != word[0]:
        return False  # `billion` is no slip for `million`
    shorter_typed, shorter_word = _with_one_letter_less(typed), _with_one_letter_less(word)
    is_added_or_wrong = word in shorter_typed or any(map(str.__eq__, shorter_typed, shorter_word))
    return typed in shorter_word or (is_added_or_wrong and len(word) >= _LETTERS_FOR_ANY_SLIP)


def _singular(word: str) -> str:
    return re.sub(r"ies$", "y", re.sub(r"(?<=s)es$|(?<!ie)(?<!s)s$", "", word))


def _with_one_letter_less(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(len(word))]
