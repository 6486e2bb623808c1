"""Accounts as they are written at home, which is the IBAN without its start: Polish NRB, Spanish CCC, French RIB."""

import re
import string

from stdnum.es import ccc

from classifiers.heuristic.pii.rule import Candidate, Kind, Rule
from classifiers.heuristic.pii.syntax import START, WORD, any_of
from classifiers.heuristic.scanner import Pattern
from decision.vocabulary import Entity

_CUE = WORD + any_of(r"kon(?:t[oa]|cie)\b|rachun[ek]|przelew|nrb|iban|cuenta|ccc\b|rib\b|compte\b|bank.?account")
_GROUPED_NRB = r"\d\d(?: \d{4}){6}"
_ACCOUNT = r"\d\d(?:[ -]?\d{4}){6}|\d{5}[ -]?\d{5}[ -]?[0-9A-Z]{11}[ -]?\d\d|\d{4}(?:[ -]?\d\d){8}"  # NRB, RIB, CCC
_POLAND = "2521"  # "PL", as an IBAN's checksum reads it
_RIB_LETTERS = str.maketrans(string.ascii_uppercase, "12345678912345678923456789")
_MORE_GROUPS = re.compile(rb" \d{4}\b")


def _is_account(candidate: Candidate) -> bool:
    number = candidate.value.translate(None, b" -").decode()
    if len(set(number)) < 3 or _MORE_GROUPS.match(candidate.after(6)):
        return False
    if len(number) == 26:
        return int(number[2:] + _POLAND + number[:2]) % 97 == 1
    if len(number) == 23:
        return int(number.translate(_RIB_LETTERS)) % 97 == 0
    return bool(ccc.is_valid(number))


RULES = (
    Rule(Entity.IBAN, _GROUPED_NRB, Pattern(rf"{START}({_GROUPED_NRB})\b"), _is_account, 1, 2, Kind.SHAPES),
    Rule(Entity.IBAN, _CUE, Pattern(rf"{_CUE}\D{{1,60}}({_ACCOUNT})\b"), _is_account, 1, 3),
)
