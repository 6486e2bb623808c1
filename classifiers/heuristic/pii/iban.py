"""IBANs, by each country's layout and the mod-97 checksum, wherever they start and whatever follows them."""

import re
import string
from functools import cache
from itertools import islice

from classifiers.heuristic.pii.rule import Candidate, Kind, Rule
from classifiers.heuristic.pii.spoken import PAUSE, longest_reading
from classifiers.heuristic.scanner import Pattern
from classifiers.spans import Span
from decision.vocabulary import Entity

# What follows the check digits: so many digits (n), letters (a) or either (c). A test holds this to python-stdnum's
# registry, which takes 80 ms to load.
_REGISTRY = """
    AD8n12c AE19n AL8n16c AT16n AZ4a20c BA16n BE12n BG4a6n8c BH4a14c BI23n BR23n1a1c BY4c4n16c CH5n12c CR18n CY8n16c
    CZ20n DE18n DJ23n DK14n DO4c20n EE16n EG25n ES20n FI14n FK2a12n FO14n FR10n11c2n GB4a14n GE2a16n GI4a15c GL14n
    GR7n16c GT24c HN4a20n HR17n HU24n IE4a14n IL19n IQ4a15n IS22n IT1a10n12c JO4a4n18c KW4a22c KZ3n13c LB4n20c LC4a24c
    LI5n12c LT16n LU3n13c LV4a13c LY21n MC10n11c2n MD20c ME18n MK3n10c2n MN16n MR23n MT4a5n18c MU4a19n3a NI4a20n NL4a10n
    NO11n OM3n16c PK4a16c PL24n PS4a21c PT21n QA4a21c RO4a16c RS18n RU14n15c SA2n18c SC4a20n3a SD14n SE20n SI15n SK20n
    SM1a10n12c SO19n ST21n SV4a20n TL19n TN20n TR6n16c UA6n19c VA18n VG4a16n XK16n YE4a4n18c
"""
_LAYOUTS = {
    entry[:2]: "".join(kind * int(count) for count, kind in re.findall(r"(\d+)([nac])", entry))
    for entry in _REGISTRY.split()
}
_KINDS = {"n": "[0-9]", "a": "[A-Za-z]", "c": "[0-9A-Za-z]"}
_SHORTEST = min(map(len, _LAYOUTS.values()))

_SHORTEST_HASH = 32

_WRITTEN_SPACE = r"\\[nrt]|\\u00[aA]0|%20|&nbsp;"
_GAP = rf"(?:[._+]|(?:[\s>*|-]|{_WRITTEN_SPACE})*)"


def _opening() -> str:
    """An IBAN up to the length of the shortest. Whole ones would multiply the automaton's states."""
    countries: dict[str, list[str]] = {}
    for country, layout in _LAYOUTS.items():
        countries.setdefault(layout[:_SHORTEST], []).append(country)
    return "|".join(rf"{_country(codes)}\d\d{_account(layout)}" for layout, codes in countries.items())


def _country(codes: list[str]) -> str:
    # A space may follow, but not the end of a word such as "total".
    upper = "|".join(codes)
    any_case = "|".join("".join(f"[{letter}{letter.lower()}]" for letter in code) for code in codes)
    return rf"(?:{any_case}|(?:{upper}|\b(?:{any_case}))[ -])"


def _account(layout: str) -> str:
    # Where anything may stand, so might "amd64 2.36-9+deb12u1": those countries' groups must be the usual fours.
    return "".join((_GAP if at % 4 == 0 or layout[0] != "c" else "") + _KINDS[kind] for at, kind in enumerate(layout))


_OPENING = _opening()
_ESCAPES = re.compile(_WRITTEN_SPACE.encode())
_CHARACTER = re.compile(rf"{_WRITTEN_SPACE}|([0-9A-Za-z])".encode())
_GAPS = b" \t\r\n\f._+>*|-"
_AS_DIGITS = str.maketrans({letter: str(int(letter, 36)) for letter in string.ascii_uppercase})
_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()


def _is_iban(candidate: Candidate) -> bool:
    written = candidate.text[candidate.start : candidate.start + 240]
    if b"\\" in written or b"%" in written or b"&" in written:
        written = _ESCAPES.sub(b" ", written)
    length, _ = _layout(written[:2].upper())
    iban = written.translate(None, _GAPS)[:length]
    return _is_valid(iban.decode("latin-1")) and not _is_chance(candidate, iban, written)


def _is_valid(iban: str) -> bool:
    """Without gaps, in any letter case."""
    if not iban.isascii() or (upper := iban.upper())[:2] not in _LAYOUTS:
        return False
    _, layout = _layout(upper[:2].encode())
    return bool(layout.fullmatch(upper.encode())) and int((upper[4:] + upper[:4]).translate(_AS_DIGITS)) % 97 == 1


@cache
def _layout(country: bytes) -> tuple[int, re.Pattern[bytes]]:
    kinds = "aann" + _LAYOUTS[country.decode()]
    return len(kinds), re.compile("".join(_KINDS[kind] for kind in kinds).encode())


def _is_chance(candidate: Candidate, iban: bytes, written: bytes) -> bool:
    """One string in 97 passes the checksum, and hashes, base64, prose and tables offer many."""
    before = candidate.before(32)
    word = before[len(before.rstrip(_ALPHANUMERIC)) :] + written[: len(written) - len(written.lstrip(_ALPHANUMERIC))]
    if len(word) >= _SHORTEST_HASH and _is_hash(word, iban[:2]):
        return True
    if len(word) >= len(iban) + 8 and _is_mixed_case(iban):
        return True
    return not written.startswith(iban) and _is_loose_words(candidate, iban, written)


def _is_hash(word: bytes, country: bytes) -> bool:
    letters = set(word) - set(b"0123456789")
    in_hex = letters <= set(b"abcdef") or letters <= set(b"ABCDEF")
    return in_hex and len(letters - set(country)) >= 2


def _is_mixed_case(word: bytes) -> bool:
    return word not in (word.upper(), word.lower())


def _is_loose_words(candidate: Candidate, iban: bytes, written: bytes) -> bool:
    """Words such as "at" and "size" open lists of numbers, and a UUID can look like groups."""
    if iban.isupper():
        return False
    if re.search(rb"[0-9a-f]{4}-[0-9a-f]{12}\b", written[:40]):
        return True
    if written[2:4].isdigit():
        return sum(map(iban.count, b"0123456789")) < 6
    in_fours = re.match(rb".. \d\d(?: \w{4}){2}", written)
    return not in_fours and b"iban" not in candidate.before(40).lower()


def _whole_iban(candidate: Candidate) -> Span:
    """The candidate is only its opening."""
    length, _ = _layout(candidate.value[:2].upper())
    characters = (each for each in _CHARACTER.finditer(candidate.text, candidate.start) if each[1])
    return candidate.start, next(islice(characters, length - 1, None)).end()


def _spoken_iban(candidate: Candidate) -> Span | None:
    return longest_reading(candidate, _is_valid, spare=len(candidate.value))


# With a pause inside its first four characters, or a comma after them. The country and the checksum need no cue.
_SPOKEN_OPENING = (
    rf"\b(?:[A-Z]{PAUSE}[A-Z](?:{PAUSE})?\d|[a-z] [a-z] \d|[A-Z]{{2}}(?:{PAUSE})?\d[ ,.-]+\d\b"
    r"|[A-Z]{2},? ?\d\d[,.] |[a-z]{2}\d\d, )"
)
_SPOKEN = rf"{_SPOKEN_OPENING}(?:(?:{PAUSE})?(?:[0-9A-Z]|[a-z]\b)){{11,31}}"

RULES = (
    Rule(Entity.IBAN, _OPENING, Pattern(_OPENING), _is_iban, cost=2, extent=_whole_iban),
    Rule(
        Entity.IBAN,
        rf"{_SPOKEN_OPENING}(?:[ ,.…-]*[0-9A-Z]){{4}}|\b[a-z] [a-z] \d \d ",
        Pattern(_SPOKEN),
        cost=8,
        kind=Kind.SHAPES,
        extent=_spoken_iban,
    ),
)
