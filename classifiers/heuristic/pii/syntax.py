"""Pieces of RE2 syntax that the rules share."""

# Logs and URLs write white space out. The last letter or digit of such an escape is no part of the next word.
ESCAPED_SPACE = r"\\[nrt]|\\u00(?:0[9aAdD]|[aA]0)|%(?:2[02cC]|0[9aAdD]|3[aAdD])|&nbsp;"
# What comes before a value.
START = rf"(?:^|[^0-9A-Za-z]|{ESCAPED_SPACE})"
# What comes before a word, also one inside `snake_case`.
WORD = r"(?:\b|_|\\[nrt])"
# RE2's `\b` knows only ASCII, so it cannot end a word such as "santé".
WORD_END = r"(?:[^a-zA-Z\x{c0}-\x{17f}]|$)"
# What separates a field's name from its value in prose, JSON, YAML, XML and Markdown.
ASSIGN = r"""[\\"'*]{0,3} ?[:=>\n][\s\\"'*]{0,6}"""

UPPER = r"[A-ZÀ-ÖØ-ÞĄĆČĎĘĚŁŃŇŐŘŚŞŠȘŤȚŰŹŻŽİ]"
LOWER = r"[a-z\x{df}-\x{17f}șț]"
LETTER = r"[a-zA-Z\x{c0}-\x{17f}șț]"


def any_of(*lists: str) -> str:
    """One group of all the alternatives, in any letter case."""
    return f"(?i:{'|'.join(lists)})"
