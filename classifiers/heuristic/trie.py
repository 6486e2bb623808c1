"""Merges RE2 patterns into one whose alternatives share their first letters.

Each step that RE2 adds to its automaton costs time for every alternative that could begin there. After merging there is
one for each letter instead of one for each word.
"""

import re
from collections.abc import Iterable
from functools import cache

_TOKEN = re.compile(
    r"\((?:\?[-imsU]*[:)])?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]"
    r"|\\[xpP]\{[^}]*\}|\\x..|\\[pP].|\\.|.",
    re.DOTALL,
)
_REPEAT = re.compile(r"[*+?]|\{\d")
# Opening a group repeats what follows it for each alternative, so only the first few steps do.
_DEPTH = 4

# An item is a piece of syntax that stays whole, or a group of alternatives.
_Item = str | tuple["_Branch", ...]
_Branch = tuple[_Item, ...]


def merged(sources: Iterable[str]) -> str:
    """Matches exactly where one of the sources does. They may set flags for a group, as `(?i:a)`, but not as `(?i)`."""
    return _factored([branch for source in sources for branch in _group(_TOKEN.findall(source)[::-1])], _DEPTH)


def _group(tokens: list[str]) -> tuple[_Branch, ...]:
    branches: list[list[_Item]] = [[]]
    while tokens and (text := tokens.pop()) != ")":
        if text == "|":
            branches.append([])
        elif _REPEAT.match(text):
            branches[-1].append(_repeated(branches[-1].pop(), text))
        elif text == r"\Q" or (text[0] == "(" and text[-1] == ")"):
            raise ValueError(f"cannot merge a pattern that holds {text}")
        else:
            branches[-1].append(_opened(text, _group(tokens)) if text[0] == "(" else text)
    return tuple(map(tuple, branches))


def _opened(opening: str, branches: tuple[_Branch, ...]) -> _Item:
    if opening not in ("(", "(?:"):
        return f"{opening}{_factored(list(branches), 0)})"
    # "The start, or a gap" opens nearly every pattern, and is shared as it is.
    return _written(branches) if ("^",) in branches else branches


def _repeated(item: _Item, how_often: str) -> _Item:
    return ((item,), ()) if how_often == "?" else f"(?:{_written(item)}){how_often}"


def _factored(branches: list[_Branch], depth: int) -> str:
    rests: dict[str, list[_Branch]] = {}
    may_be_empty = False
    while branches:
        branch = branches.pop()
        if not branch:
            may_be_empty = True
        elif isinstance(branch[0], tuple) and (depth > 0 or len(branch) == 1):
            branches += [inner + branch[1:] for inner in branch[0]]
        else:
            rests.setdefault(_written(branch[0]), []).append(branch[1:])
    alternatives = [
        first + ("".join(map(_written, rest[0])) if len(rest) == 1 else f"(?:{_factored(rest, depth - 1)})")
        for first, rest in rests.items()
    ]
    return "|".join(alternatives + [""] * may_be_empty)


@cache
def _written(item: _Item) -> str:
    return item if isinstance(item, str) else f"(?:{_factored(list(item), 0)})"
