"""Personal numbers that states issue: by checksum, and either in a telling layout or near a word for them."""

import re

from classifiers.heuristic.pii.id_schemes import SCHEMES, Scheme
from classifiers.heuristic.pii.rule import Candidate, Kind, Rule
from classifiers.heuristic.pii.syntax import START, WORD_END, any_of
from classifiers.heuristic.scanner import Pattern, PatternSet
from classifiers.spans import Span
from decision.vocabulary import Entity

# Words that fit any country's number.
_GENERAL_NAMES = "|".join(
    (
        r"(?:national|personal|citizen|government|tax(?:payer)?).?(?:id|identi(?:ty|fier|fication)|number|code)",
        "identity.(?:number|card|code)|id.card|social.?(?:security|insurance)|fiscal.code",
        "personenkennz(?:ahl|iffer)|numéro.(?:national|d'identi(?:té|fication))"
        "|(?:número|documento).de.identi(?:dad|ficación)",
        "documento.nacional|tessera.sanitaria|persoonsnummer|numer.identyfikacyjny",
    )
)
_WITH_LAYOUT = [scheme for scheme in SCHEMES if scheme.layout]
_LAYOUT = "|".join(f"(?:{scheme.layout})" for scheme in _WITH_LAYOUT)
_WHICH_LAYOUT = PatternSet(f"^(?:{scheme.layout})$" for scheme in _WITH_LAYOUT)


def _name(*names: str) -> str:
    # Not `\b` alone: RE2's knows only ASCII, and some of the names are Greek or Cyrillic.
    return rf"(?:^|[^0-9a-zA-Z+]|\\[nrt]){any_of(*names)}(?i:number|nummer|no|nr)?{WORD_END}"


_ANY_NAME = _name(*(scheme.names for scheme in SCHEMES), _GENERAL_NAMES)
_CAMEL_CASE_NAME = "[a-z](?:Ssn|SSN|Bsn|BSN|Pesel|PESEL|Nino|NationalId|TaxId|SocialSecurity)"
_HUMPS = re.compile(rb"(?<=[a-z])(?=[A-Z])")
_WHICH_NAME = PatternSet(_name(scheme.names) for scheme in SCHEMES)
_GENERAL_NAME_BEFORE = Pattern(rf"{_name(_GENERAL_NAMES)}[^\d=]{{0,40}}$")

_VALUE = (
    r"(?:[A-Za-z]{1,6}[ -]?|[A-Z]{3} [A-Z]{3} |[A-Z]{7,9})?"
    r"\d(?:(?:[ .+]| ?[/-] ?)[0-9A-Z]|[0-9A-Za-z]){5,24}(?: [a-z]\b)?"
)
_GROUPS = re.compile(r"[0-9A-Z]+")
_WORDS = re.compile(r"\S*[0-9A-Z]")
_GOES_ON = re.compile(rb"[0-9A-Za-z_]|[-.]\d|-[0-9a-fA-F]{4}|\.[a-z]{2}")
_WENT_BEFORE = re.compile(rb"\d[-./]\Z")
_IN_A_NAME = re.compile(rb"[0-9a-z][-_]\Z")
_ONE_LETTER_LAST = re.compile(rb"\d+[A-Z]")
_SIZES_OR_HEX = re.compile(rb"\d{3}(?:[BKL]\b|[A-F][0-9A-F])|0x|\b(?i:bytes|heap|mem|size)")
# A US company's number, or a date.
_SOMETHING_ELSE = re.compile(rb"(?:\d\d-\d{7}|(?:19|20)\d\d-\d\d-\d\d|\d\d[./]\d\d[./](?:19|20)\d\d)(?![\d/-])")
_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SPACED_BEFORE = re.compile(rb"\d \Z")
_OTHER_LABEL = Pattern(
    r"(?i)\b(?:order|invoice|part|serial|tracking|ticket|sku|isbn|build|version|model|case|bug|job|batch|backup"
    r"|nip|vat|ein|phone|tel)"
    r"(?: number| no| id)?\W{0,4}$"
)


def _passes(scheme: Scheme, compact: str) -> bool:
    return re.fullmatch(scheme.form, compact) is not None and scheme.is_valid(compact)


def _has_telling_layout(candidate: Candidate) -> bool:
    value, before = candidate.value, candidate.before(24)
    if _GOES_ON.match(candidate.after(5)) or _WENT_BEFORE.search(before[-2:]) or _OTHER_LABEL.search(before):
        return False
    if _IN_A_NAME.search(before[-2:]) or _is_a_quantity(candidate):
        return False
    if b" " in value and (_SPACED_BEFORE.search(before[-2:]) or re.match(rb" \d|,\d", candidate.after(2))):
        return False
    compact = "".join(_GROUPS.findall(value.decode()))
    return any(_passes(_WITH_LAYOUT[index], compact) for index in _WHICH_LAYOUT.matching(value))


def _is_a_quantity(candidate: Candidate) -> bool:
    """`49709456B` may be bytes, a long integer or hex, when it stands among others like it."""
    return bool(
        _ONE_LETTER_LAST.fullmatch(candidate.value)
        and candidate.value[-1] in b"ABCDEFGKLM"
        and _SIZES_OR_HEX.search(candidate.before(30) + b" " + candidate.after(30))
    )


def _stands_alone(candidate: Candidate) -> bool:
    return not (
        len(candidate.value) - len(candidate.value.translate(None, b"0123456789")) < 3
        or _WENT_BEFORE.search(candidate.before(2))
        or _SOMETHING_ELSE.match(candidate.value)
        or _UUID.search(candidate.text, max(0, candidate.start - 35), candidate.start + 36)  # too short for another
    )


def _named_number(candidate: Candidate) -> Span | None:
    """A number that passes the check of a scheme whose name stands near it."""
    value, as_written = candidate.value, candidate.before(100)
    before = _HUMPS.sub(b" ", as_written)
    around = b"\n\n".join((as_written, before, candidate.after(32)))
    schemes = [SCHEMES[index] for index in _WHICH_NAME.matching(around)]
    if _GENERAL_NAME_BEFORE.search(before) and not _OTHER_LABEL.search(before):
        schemes += _BY_GENERAL_NAME
    # Another number may follow after a space, so each word may be the last.
    compact, span = "", None
    for word in _WORDS.finditer(value.decode().upper()):
        compact += "".join(_GROUPS.findall(word[0]))
        if any(_passes(scheme, compact) for scheme in schemes):
            span = candidate.start, candidate.start + word.end()
    return span


# Forms that hardly any number fails need their own name.
_BY_GENERAL_NAME = [scheme for scheme in SCHEMES if not scheme.loose]

RULES = (
    Rule(
        Entity.NATIONAL_ID,
        rf"{START}(?:{_LAYOUT})\b",
        Pattern(rf"{START}({_LAYOUT})\b"),
        _has_telling_layout,
        group=1,
        cost=6,
        kind=Kind.SHAPES,
    ),
    Rule(
        Entity.NATIONAL_ID,
        f"{_ANY_NAME}|{_CAMEL_CASE_NAME}",
        Pattern(rf"(?:(?i:pesel|ssn|bsn|dni|nie|nif|cnp|oib|nr|no)|{START})({_VALUE})"),
        group=1,
        cost=10,
        sieve=_stands_alone,
        extent=_named_number,
        needs=Pattern(r"\d\d[ .-]?\d\d|\d\d[A-Za-z]\d\d"),
    ),
)
