"""A short notation for wording in several languages.

It is RE2 syntax, without regard to case, and with these changes:

- a space stands for any white space, with the `*`, `>` and `#` of Markdown and comments;
- `~` stands for the rest of a word;
- an accented letter also matches as typed without its accent.

So none of those, nor a `(`, may stand inside a character class.
"""

_LETTERS = r"a-z\x{c0}-\x{17f}"
_EDGE = rf"[^0-9_{_LETTERS}]"
_ACCENTED = {
    "a": "àáâą",
    "c": "çć",
    "e": "èéêëę",
    "i": "ìíîï",
    "l": "ł",
    "n": "ñń",
    "o": "òóô",
    "s": "ś",
    "u": "ùúû",
    "z": "źż",
}
_NOTATION = (
    *((accented, f"[{plain}{accented}]") for plain, letters in _ACCENTED.items() for accented in letters),
    ("ä", "(ä|ae?)"),
    ("ö", "(ö|oe?)"),
    ("ü", "(ü|ue?)"),
    ("ß", "(ß|ss)"),
    (" ", r"[\s*>#]+"),
    ("~", f"[{_LETTERS}]*"),
    # Groups that capture would keep RE2 from merging alternatives that start alike.
    ("(", "(?:"),
    ("(?:?", "(?"),
    (r"\(?:", r"\("),
)


def words(*phrases: str) -> str:
    """Any of the phrases as whole words. RE2's `\\b` would take an accent for the end of a word."""
    return f"(^|{_EDGE})({'|'.join(phrases)})($|{_EDGE})"


def to_re2(pattern: str) -> str:
    for short, long in _NOTATION:
        pattern = pattern.replace(short, long)
    return f"(?i){pattern}"
