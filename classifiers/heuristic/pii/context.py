"""What stands around a number, as far as several rules ask: a word without a space, a currency, the rest of a UUID."""

import re

from classifiers.heuristic.pii.rule import Candidate
from classifiers.heuristic.pii.syntax import ESCAPED_SPACE

# Text from HTML or a PDF loses its spaces. Letters that belong to a hash, a path or a name in code are no word.
_WORD_BEFORE = re.compile(
    rb"(?:^|[\s>(\"':;,.!?*|\x80-\xff])(?![A-Fa-f]+\Z)(?:(?>[A-Z]{0,4}[a-z]{2,}+|[A-Z][a-z])++|[A-Z]{5,}+|ID|N[OR])\Z"
    rb"|[\x80-\xff][a-z]\Z|\d{3}(?![A-Fa-f]+\Z)[A-Z][a-z]{2,}\Z"
)
_WORD_AFTER = re.compile(
    rb"(?![A-Fa-f]+\b|(?:[mnu]s|[kmgt]i?b|px|kg|km|bytes)\b)[A-Za-z](?:[a-z]{2}|[\x80-\xff])[A-Za-z]*+(?![\d_/=+])"
    rb"|(?![A-Fa-f]+\d)[A-Z][a-z]{2,}+\d{3}|(?:is|or|to|in|on|at|if|et|ou|y|en|of|el|la|il|om|op|na)(?: |\Z)"
)
_ESCAPE_BEFORE = re.compile(rf"(?:{ESCAPED_SPACE})\Z".encode())

_CURRENCY = "[$]|€|£|¥|₹|zł|Kč|EUR|USD|GBP|PLN|CHF|JPY|CNY|INR|SEK|NOK|DKK|CZK|HUF|RON|CAD|AUD|BRL|MXN"
_UNIT = (
    rf"{_CURRENCY}|%|[kKMGT]i?B|[kMG]Wh|kg|km|ms|kr|(?i:eur|euros?|dollars?|d(?:o|ó)lar\w+|dollari|pounds|złotych|francs"
    r"|franken|bytes|units|shares|points|views|users|tokens|tonnes|st(?:ü|ue)ck|punkte|unités|unidades|unità|stuks|sztuk)"
)
_IN_THOUSANDS = re.compile(rb"[+-]? ?[1-9]\d{0,2}(?:[ .]\d{3})+")
_AMOUNT = re.compile(rb"(?:[+-]? ?[1-9](?:\d*|\d{0,2}(?:[ .]\d{3})+))(?:\.\d\d?)?")
# With digits after it, the currency is that of the next number.
_UNIT_AFTER = re.compile(rf"(?:[.,](?:\d\d?|-))? ?(?:{_UNIT})(?![A-Za-z]| ?\d)".encode())
_CURRENCY_BEFORE = re.compile(rf"(?<![\dA-Za-z])(?<!\d )(?:{_CURRENCY}) ?[+-]?\Z".encode())
_CENTS_AFTER = re.compile(rb",\d\d(?![\d,-])")

_UUID = re.compile(rb"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def continues_a_code(candidate: Candidate) -> bool:
    """Letters stand right before it, and they are not a word."""
    before = candidate.before(48)
    return before[-1:].isalpha() and not (_WORD_BEFORE.search(before) or _ESCAPE_BEFORE.search(before[-6:]))


def opens_a_code(candidate: Candidate) -> bool:
    """Letters stand right after it, and they are not a word."""
    after = candidate.after(48)
    return after[:1].isalpha() and not _WORD_AFTER.match(after)


def is_in_thousands(value: bytes) -> bool:
    return _IN_THOUSANDS.fullmatch(value) is not None


def is_an_amount(candidate: Candidate) -> bool:
    """It is written like one, and has a currency, a unit or cents."""
    if not _AMOUNT.fullmatch(candidate.value):
        return False
    return bool(is_in_thousands(candidate.value) and _CENTS_AFTER.match(candidate.after(4))) or has_a_unit(candidate)


def has_a_unit(candidate: Candidate) -> bool:
    return bool(_UNIT_AFTER.match(candidate.after(16)) or _CURRENCY_BEFORE.search(candidate.before(8)))


def is_in_a_uuid(candidate: Candidate) -> bool:
    # The stretch is too short for a UUID that the candidate does not begin in.
    return _UUID.search(candidate.text, max(0, candidate.start - 35), candidate.start + 36) is not None
