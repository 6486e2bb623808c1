"""Accounts as they are written at home, which is the IBAN without its start: Polish NRB, Spanish CCC, French RIB."""

import re
import string

from stdnum.es import ccc

from classifiers.heuristic.pii.context import continues_a_code, opens_a_code
from classifiers.heuristic.pii.cues import Cue
from classifiers.heuristic.pii.rule import Candidate, Extent, Kind, Rule
from classifiers.heuristic.pii.spoken import DIGITS, longest_reading, spoken_rule
from classifiers.heuristic.pii.syntax import START_OR_WORD, WORD, any_of
from classifiers.heuristic.pii.tables import column_rule
from classifiers.heuristic.scanner import Pattern
from classifiers.spans import Span
from decision.vocabulary import Entity

_NAMES = WORD + any_of(
    "kon(?:t[oa]|cie)|rachun(?:ek|k[a-z]+)|przelew[a-z]*|nrb|iban[a-z]*|cuentas?|ccc|rib|compte|bank.?account[a-z]*"
)
_CUE = rf"{_NAMES}(?:[^A-Za-z]|$)"
_LABEL = Pattern(_CUE)
_GROUPED_NRB = r"\d\d(?: \d{4}){6}"
_ACCOUNT = r"\d\d(?:[ -]?\d{4}){6}|\d{5}[ -]?\d{5}[ -]?[0-9A-Z]{11}[ -]?\d\d|\d{4}(?:[ -]?\d\d){8}"  # NRB, RIB, CCC
_FORM = re.compile(_ACCOUNT, re.ASCII)
_POLAND = "2521"  # "PL", as an IBAN's checksum reads it
_RIB_LETTERS = str.maketrans(string.ascii_uppercase, "12345678912345678923456789")
_MORE_GROUPS = re.compile(rb" \d{4}\b")


def _is_account(candidate: Candidate) -> bool:
    if opens_a_code(candidate) or _MORE_GROUPS.match(candidate.after(6)):
        return False
    return _is_valid(candidate.value.translate(None, b" -").decode())


def _is_account_without_cue(candidate: Candidate) -> bool:
    return not continues_a_code(candidate) and _is_account(candidate)


def _is_valid(number: str) -> bool:
    if len(set(number)) < 3 or not _FORM.fullmatch(number):
        return False
    if len(number) == 26:
        return int(number[2:] + _POLAND + number[:2]) % 97 == 1
    if len(number) == 23:
        return int(number.translate(_RIB_LETTERS)) % 97 == 0
    return bool(ccc.is_valid(number))


def _column(label: str) -> Extent | None:
    def read(cell: Candidate) -> Span | None:
        return (cell.start, cell.end) if _is_valid(cell.value.translate(None, b" -").decode("latin-1")) else None

    return read if _LABEL.search(label.encode()) else None


RULES = (
    Rule(
        Entity.IBAN,
        _GROUPED_NRB,
        Pattern(rf"{START_OR_WORD}({_GROUPED_NRB})(?:\D|$)"),
        _is_account_without_cue,
        group=1,
        cost=2,
        kind=Kind.SHAPES,
    ),
    Rule(
        Entity.IBAN, _CUE, Pattern(rf"(?:{_CUE}\D{{0,60}}|{_NAMES})({_ACCOUNT})(?:\D|$)"), _is_account, group=1, cost=3
    ),
    spoken_rule(
        Entity.IBAN, Cue(_CUE, has_checksum=True), DIGITS, lambda candidate, _: longest_reading(candidate, _is_valid)
    ),
    column_rule(Entity.IBAN, _CUE, _NAMES, _column),
)
