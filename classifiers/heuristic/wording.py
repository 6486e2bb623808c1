"""A short notation for wording in several languages.

It is RE2 syntax, without regard to case, and with these changes:

- a space stands for any white space, with the `*`, `>` and `#` of Markdown and comments;
- `~` stands for the rest of a word;
- an accented letter also matches as typed without its accent.

So none of those, nor a `(`, may stand inside a character class.
"""

# The last two are the capital ß and the ångström sign, which `(?i)` would add.
_LETTERS = r"a-z\x{c0}-\x{17f}\x{1e9e}\x{212b}"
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
    *((each, f"[{plain}{each}{each.upper()}]") for plain, letters in _ACCENTED.items() for each in letters),
    ("ä", "([äÄ]|ae?)"),
    ("ö", "([öÖ]|oe?)"),
    ("ü", "([üÜ]|ue?)"),
    ("ß", "([ßẞ]|ss)"),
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
    return f"(?i){to_lower_re2(pattern)}"


def to_lower_re2(pattern: str) -> str:
    """For normalised text after `bytes.lower`, which leaves accented capitals. Compiles twice as fast as `to_re2`."""
    for short, long in _NOTATION:
        pattern = pattern.replace(short, long)
    return pattern
