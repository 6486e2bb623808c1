"""How far a password may run on. Detection stops at its first space or quote, and masking must not leave the rest."""

import re
from collections.abc import Iterator

from classifiers.heuristic.pii.secret_fields import PASSWORD_WORD

# With a letter right after it, a quote or a backslash may be one of the password's signs.
_PAST_A_QUOTE = re.compile(r"""(?:(?:\\{0,8}['"`]|\\{1,8}(?![nrtu]))\w[^\s'"`\\]{0,128}){1,8}""")

# A setting without quotes, in an env, INI or YAML file or in a connection string. Tools number lines and mark diffs.
_OPENS_SETTING = r"""(?:\A|[\n;"']|\\n)(?>[ \t\d+>→-]|\\t)*+(?:export |set )?"""
_SETTING = re.compile(rf"(?i){_OPENS_SETTING}[\w.-]*(?:{PASSWORD_WORD}|pw|secret)\w* ?[=:] *\Z")
_LONGEST_SETTING = 96
# The rest of its line, unless that is a comment, a further setting, or the command that a variable is set for.
_WORD = r"""(?!#\s|[\w.-]+=|[-./|<>&$~])(?>[^\s"'`\\;]|'(?=\w))++"""
_COMMAND = r"(?:bash|bundle|cargo|docker|go|java|make|mysql|node|np[mx]|pg_\w+|psql|pytest|python3?|sh|sudo|uv|yarn)"
_PAST_A_SPACE = re.compile(
    rf"""(?! +{_COMMAND}(?![^\s"'\\]))(?: +{_WORD}){{1,12}}(?= *(?:[\r\n;"']|\\+[nr"]|\Z)| +#\s)"""
)


def later_ends(text: str, start: int, end: int) -> Iterator[int]:
    """Where else the secret that was matched from `start` to `end` may end."""
    if rest := _PAST_A_QUOTE.match(text, end):
        yield (end := rest.end())
    if (rest := _PAST_A_SPACE.match(text, end)) and _SETTING.search(text, max(0, start - _LONGEST_SETTING), start):
        yield rest.end()
