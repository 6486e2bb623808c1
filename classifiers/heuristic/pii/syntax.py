"""Pieces of RE2 syntax that the rules share."""

import re
from collections.abc import Iterator

# Logs and URLs write white space out. The last letter or digit of such an escape is no part of the next word.
ESCAPED_SPACE = r"\\[nrt]|\\u00(?:0[9aAdD]|[aA]0)|%(?:2[02cC]|0[9aAdD]|3[aAdD])|&nbsp;"
# What comes before a value.
START = rf"(?:^|[^0-9A-Za-z]|{ESCAPED_SPACE})"
# The same, or the end of a word that has lost its space. `context.continues_a_code` tells words from other letters.
START_OR_WORD = rf"(?:{START}|[A-Za-z]{{2}})"
# What comes before a word, also one inside `snake_case`. The word must begin with an ASCII letter.
WORD = r"(?:\b|_|\\[nrt])"
# RE2's `\b` knows only ASCII, so it cannot end a word such as "santé".
WORD_END = r"(?:[^a-zA-Z\x{c0}-\x{17f}]|$)"
# What separates a field's name from its value in prose, JSON, YAML, XML and Markdown.
ASSIGN = r"""[\\"'*]{0,3} ?[:=>\n][\s\\"'*]{0,6}"""

UPPER = r"[A-ZÀ-ÖØ-ÞĄĆČĎĘĚŁŃŇŐŘŚŞŠȘŤȚŰŹŻŽİ]"
LOWER = r"[a-z\x{df}-\x{17f}șț]"
LETTER = r"[a-zA-Z\x{c0}-\x{17f}șț]"


_SYNTAX = re.compile(r"\\.|[()|]")


def any_of(*lists: str) -> str:
    """One group of all the alternatives, in any letter case.

    They are sorted because RE2 shares a common beginning only between neighbours, and is slower where it cannot.
    """
    return f"(?i:{'|'.join(sorted(_alternatives('|'.join(lists)), key=_longer_first))})"


def _longer_first(alternative: str) -> str:
    return alternative + "\U0010ffff"


def _alternatives(source: str) -> Iterator[str]:
    """Splits at the outermost bars. Inside a character class, brackets and bars must be escaped."""
    depth = start = 0
    for token in _SYNTAX.finditer(source):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "|" and depth == 0:
            yield source[start : token.start()]
            start = token.end()
    yield source[start:]
