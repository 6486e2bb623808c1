"""Where an assigned value ends, and whether it is written out or is code that gets it from elsewhere."""

import re

from classifiers.heuristic.pii.rule import Candidate
from classifiers.heuristic.pii.secret_values import has_long_number, is_code, is_passphrase, is_random
from classifiers.spans import Span

_LONGEST = 1 << 16
_IN_QUOTES = {quote: re.compile(rb"(?>[^%c\\\n\0]|\\[^\"'\n\0])*+" % quote) for quote in b"\"'`"}
_BARE = re.compile(rb"""(?>[^\s"'`\\\0<&;,]|[<&;,](?![\w .-]{1,24}=|[\s/"']|\Z))*+""")
_CALL = re.compile(rb"[\w.:>!?&*$-]++(?<=[\w>])[(\[<].*(?<![!#$%&*+?@^~\w])|[\w.:]++[(\[]\w*")
_MINIFIED = re.compile(
    rb"(?:![01]|[A-Za-z_$]{1,3}|[a-z_.]+|[\w$]+\.[\w.]+)(?:[,;}?)]|&&|\|\||==).*[.:=(]"
    rb"|=|[\w$]{1,3}=|[\w$]+\.[\w.$]+\(|[a-z]+\([*0]|.*(?:\(\)|\}\)|\(\{)"
)
_CODE_FOLLOWS = re.compile(rb"[;,]?[ \t]*[)}\]]|[;,]\r?(?:\n|\Z)|, \w+[=:]| (?:[-+*/%|&?=]{1,3}|or|if|as) ")


def value_at(text: bytes, start: int, most: int = _LONGEST) -> Span:
    """Up to its closing quote. Without quotes, up to a space or the next field of a query or connection string."""
    quoted = _IN_QUOTES.get(text[start - 1]) if start else None
    found = (quoted or _BARE).match(text, start, start + most)
    value = found[0] if found else b""
    if not quoted:
        value = value.rstrip(b".:")
        for opening, closing in (b"{}", b"[]", b"()"):
            value = value.rstrip(bytes([closing])) if opening not in value else value
    return start, start + len(value)


def is_literal(found: Candidate, *, is_setting: bool = False) -> bool:
    """A setting, as in an env file, needs no quotes around its words."""
    if found.before(1) in (b'"', b"'", b"`"):
        return True
    value = found.value
    if _CALL.fullmatch(value) or _MINIFIED.match(value):
        return False
    if is_setting and value.isalnum():
        return is_passphrase(value) or not is_code(value)
    may_be_a_name = value.isalnum() and not is_random(value) and not has_long_number(value)
    return not is_code(value) and not (may_be_a_name and _CODE_FOLLOWS.match(found.after(24)))
