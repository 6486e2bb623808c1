"""Telephone numbers: international forms, national ones in a telling layout, and any other beside a cue word."""

import re
from collections.abc import Iterable

import phonenumbers

from classifiers.heuristic.pii.context import continues_a_code, has_a_unit, is_an_amount, is_in_thousands, opens_a_code
from classifiers.heuristic.pii.cues import Cue, names_a_number
from classifiers.heuristic.pii.rule import Candidate, Check, Extent, Kind, Rule
from classifiers.heuristic.pii.spoken import DIGITS, spoken_rule
from classifiers.heuristic.pii.syntax import START_OR_WORD, WORD, any_of
from classifiers.heuristic.pii.tables import column_rule
from classifiers.heuristic.scanner import Pattern
from classifiers.spans import Span
from decision.vocabulary import Entity

# Loaded now, so that no request waits for each country's numbering plan to be imported.
phonenumbers.PhoneMetadata.load_all()

_GAP = r"(?:[ .]| ?[/-] ?)"
_DIGITS = r"\(?(?:\+ ?)?\(?\d(?:(?:[ .]| ?[/-] ?|[ .-]?\(|\)[ .-]?)?\d){6,17}"
_SEVEN_DIGITS = r"\d(?:[ ./()-]{0,3}\d){6}"

_INTERNATIONAL = r"(?:\+ ?|%2[bB]|00)[1-9]\d{0,2}"
# Not a signed or small decimal, and not a number padded with zeros.
_INTERNATIONAL_OPENING = (
    r"(?:(?:\+ ?|%2[bB])[1-9](?:\d{7}|\d{0,6}[ ()/-]{1,3}\d(?:[ ()./-]{0,3}\d){3}|\d{0,2}\.\d{1,4}\.\d)"
    r"|00[1-9]\d{0,2}[ (/-]{1,2}\d+[ )/-]{1,2}\d)"
)
_LAYOUTS = "|".join(
    (
        r"(?:(?:00)?1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}",  # North America
        r"0[1-9](?:(?: \d\d){4}|(?:\.\d\d){4}|(?:-\d\d){4})",  # France
        r"\(0[1-9]\d{0,3}\) ?\d{2,8}(?:[ -]\d{2,5}){0,3}",  # an area code in brackets
        r"0[1-9]\d{1,3}(?: ?[/-] ?| )(?:\d{6,8}|\d{3,4} \d{3,4}|\d{2,3}(?: \d\d){2,3})",  # a trunk prefix
        r"06[ -](?:\d{8}|\d{4} \d{4})",  # Dutch mobiles, and Rome
        r"[6-9]\d\d(?: \d\d){3}",  # Spain
        r"3[2-9]\d (?:\d{7}|\d{3} \d{4})",  # Italian mobiles
        r"[5-8]\d\d-\d{3}-\d{3}|\([1-9]\d\) \d{3}[ -]\d\d[ -]\d\d",  # Poland
    )
)
# Less telling, so these count only in a sentence.
_IN_A_SENTENCE = r"(?:[a-z][:,]? |[g-z][a-f]{0,4})"
_LOOSE_LAYOUTS = r"0[1-9](?:[ ./-]?\d){8,10}|[2-9]\d\d [2-9]\d\d \d{4}"
_MOBILE = re.compile(rb"0[67]\d{8}|07\d{9}|01[5-7]\d{8,9}")
_NORTH_AMERICAN = re.compile(rb"\d{3}(?:\) ?|[.-])\d{3}[ .-]\d{4}$")  # no other number is written so
_REGIONS = ("DE", "GB", "FR", "NL", "IT", "ES", "PL", "BE", "CH", "AT", "SE", "IE")

# Words for the thing itself, after which even a bare run of digits is a telephone number.
_NOUNS = any_of(
    r"(?:tele|cell|smart|home|work)?phones?|tel|tlf|mob(?:ile)?|cell|fax"
    r"|landline|whats ?app|sms|msisdn|hotline|phone(?:number|no)",
    r"(?:contact|callback|my|your|his|her) (?:new )?(?:number|no)|contact_?(?:number|no)",
    "(?:mobil|privat)telefon",
    "tele?fon(?:nummer|nr|u|em|o|icznie|isch)?|(?:handy|mobil|mobilfunk|ruf|festnetz|fax)(?:nummer|nr)?|durchwahl",
    "meine nummer|t[ée]l[ée]phone|tél|portable|mon numéro|tel[ée]fono|m[óo]vil|celular|mi número|telefone|telemóvel",
    "cellulare|mio numero|recapito|telefoon(?:nummer)?|mobiel(?:e nummer)?|gsm|mijn nummer|kom[óo]rk[aię]|mój numer",
)
# Words for using it, after which the digits must also look the part.
_VERBS = any_of(
    "call(?:ed|ing)?|ring|dial|text(?:ed)?|reach(?:ed|able)?|contact(?:ed)?|messages?|answer(?:ing|s)|voicemail",
    "office|desk|home|anruf(?:en)?|ruf(?:en|e|t)?|erreich(?:bar|en|st)|s?kontakt(?:ieren|u|uj|ować)?",
    "r?appele[rz]|appelle|joindre|joignable|contacte[rz]|(?:ll[áa]m|cont[áa]ct)(?:a|e|o|ar)(?:me|nos|l[aeo])?",
    "(?:chiam|contatt)(?:a|ar|are|ate|o)(?:mi|ci|l[ao])?|bel|bellen|bereik(?:baar|en)|(?:za)?dzwo(?:ń|nić)",
)
_NAME = rf"(?:{WORD}{_NOUNS}|[a-z\d](?:Phone|Mobile|Fax|Telefon)(?:Number)?|\dTel)"
_NOUN = rf"{_NAME}(?:[^a-zA-Z]|$)"
_VERB = rf"\b{_VERBS}"
# The verbs are everyday words, so this trigger waits for the digits. Among the words, that would double the states.
_VERB_AND_DIGITS = rf"{_VERB}(?:[ :,-][^\d\n]*)?\d(?:[ ,./()-]{{0,3}}\d){{6}}"
_LABEL_AFTER = r"[ (-]{1,3}(?i:mobile|cell|fax|office|home|work|phone|tel)\b"

_OTHER_LABEL = Pattern(
    any_of(
        r"(?:\b|_)(?:id|[pug]id|ref|reference|isbn|issn|doi|ean|sku|imei|version|build|port|size|code|zip|ssn|nhs|nip)",
        r"\b(?:order|invoice|account|ticket|case|claim|policy|serial|tracking|transaction|part|model|licen[cs]e|card)",
        r"konto|(?:bestell|kunden?|rechnungs|konto|auftrags|artikel|serien?|teile|sendungs|vertrags|material|produ[ck]t"
        r"|klant|factuur|order)-?(?:nummer|nr)|\bart\.-?nr|\b(?:article|art[ií]culo|articolo|artykułu)"
        r"|commande|facture|pedido|factura|ordine|zamówieni[ae]",
    )
    + r"(?i: number| no| nr)?(?i: is)?[\s\"'.:=#]{0,5}$|[$€£] ?$"
)
_NOT_A_PHONE = re.compile(
    rb"(?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d(?!\d)|[0-3]?\d([./-])[0-3]?\d\2(?:(?:19|20)\d\d\b|\d\d(?: |$))"  # dates
    rb"|[12]\d{3} ?[/-] ?[12]\d{3}$|(?:(?:19|20)\d\d\W*)+$|\+?\d+\.\d+$"  # years, decimals
    rb"|(?!0\d)\d{1,3}(?:\.\d{1,3}){3}(?![\d.])|\d{3}-\d\d-\d{4}$|\d{5}-\d{4}$"  # IP address, SSN, ZIP+4
    rb"|[1-9]\d{0,2}(?:[ .]\d{3})*[ .]000$"  # round amounts
)
# These are a number only when a cue presents them. Otherwise they are a list or a version.
_SINGLE_DIGITS = re.compile(rb"\+?(?:\d\W+){4}|\d+\.\d\.")
_GOES_ON = re.compile(
    rb"[0-9_%]|[.,:/-]\d(?!\d{6})|-[a-f]+\d|-[a-f]{2}\b|-[0-9a-f]{4}-[0-9a-f]{4}"
    rb"| ?(?:\xe2\x82\xac|(?:EUR|USD|PLN|[kKMG]i?B|ms|km|bytes)\b)"
)
_WENT_BEFORE = re.compile(rb"(?:\d[.:/-]|[A-Z0-9]-|\b[0-9a-f]{2}-|\d[a-f]{1,2}-)\Z")
_EXTENDED = re.compile(rb"x\d|(?i:ext)")
_NUMBER_BEFORE = re.compile(rb"(?i)(?:^|\s)(?:[a-f]*\d[0-9a-f]*|[0-9a-f]{7,8}:|[0-9a-f]{2,4} [a-f]{2,4}) {1,2}\Z")
_NUMBER_AFTER = re.compile(rb"(?i) +(?:\d+|[0-9a-f]{2} [0-9a-f]{2}|[0-9a-f]{4} [0-9a-f]{4})(?:\s|$)")
_LEADS_TO_IT = re.compile(
    rb"(?i)\b(?:at|on|to|me|us|call|dial|contact|number|unter|au|al|allo|op|naar"
    rb"|pod|na|el|numer|numerem|numero|nummer|n\xc3\xbamero):? ?$"
    rb"|(?:dzwo\S{2,4}|\bmnie|\bbel(?:len)?|anrufen|\bmich(?: an)?|appele[rz]|-moi|mame|chiama(?:mi|re)|kontakt):? ?$"
)
# A field of its own, as in `mobile rx=2760796081`, unless its name could be that of a number.
_FIELD = re.compile(rb"([A-Za-z_]+)(?:=|\": ?)\"?\Z")
_NUMBER_FIELD = re.compile(
    rb"(?i)phon|fon|tel|mob|m.vil|cell|fax|handy|gsm|sms|whats|msisdn|line|portable|recapito|durchwahl|num|contact"
    rb"|value|home|work|office|primary|main|address|call|dest|text|content|^(?:n[or]|to|from|new|old|default)$"
)
# What a signed number is said to be.
_A_CHANGE = Pattern(
    any_of(
        r"amount|balance|\bchange|delta|differen|\bgain|growth|increase|(?:^|\s)net\b|offset|profit|revenue|total|variance|score",
        "betrag|saldo|änderung|gewinn|umsatz|zuwachs|summe|montant|solde|variation|hausse|écart|bénéfice|résultat",
        "importe|variación|aumento|beneficio|importo|variazione|utile|bedrag|verschil|winst|omzet|kwota|zmiana|zysk|wzrost",
    )
    + r"\pL{0,3}(?: (?:of|by|is|was|um|di))?[ \t:=|*\"(]*$"
)
_MAY_BE_MEANT = Pattern(rf"(?:{_NOUN}|{_VERB}\b|(?i:num(?:ber|mer|[eé]ro?)))[^\d\n]*$")
_REMOVED_LINE = re.compile(rb"(?m)^-\d+\r?\n\Z")
_IN_PROSE = re.compile(rb"[A-Za-z][A-Za-z:,] \Z")
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))


def _digits(value: bytes) -> bytes:
    return value.translate(None, _NOT_DIGITS)


def _as_dialled(value: bytes) -> bytes:
    return value.replace(b"(0)", b" ").upper().replace(b"%2B", b"+")


def _stands_alone(candidate: Candidate) -> bool:
    before = candidate.before(32)
    return not (
        _is_another_number(candidate.value)
        or _GOES_ON.match(candidate.after(10))
        or (opens_a_code(candidate) and not _EXTENDED.match(candidate.after(3)))
        or _WENT_BEFORE.search(before[-4:])
        or _is_part_of_a_code(candidate)
        or _OTHER_LABEL.search(before)
        or is_an_amount(candidate)
    )


def _is_another_number(value: bytes) -> bool:
    return bool(_NOT_A_PHONE.match(value) or _SINGLE_DIGITS.match(value))


def _is_part_of_a_code(candidate: Candidate) -> bool:
    """A few bare digits are, even after a word: `cell1234567`. A bracket never is."""
    value, before = candidate.value, candidate.before(24)
    if not before[-1:].isalpha() or value.startswith(b"("):
        return False
    return (value.isdigit() and len(value) < 9) or (continues_a_code(candidate) and not _NAME_BEFORE.search(before))


def _is_signed(candidate: Candidate) -> bool:
    """Whether the plus is the sign of an amount, or marks a line of a diff that has lost its header."""
    value, before = candidate.value, candidate.before(48)
    in_thousands, digits = is_in_thousands(value), _digits(value)
    if is_an_amount(candidate) or (has_a_unit(candidate) and not _is_dialable(digits, in_service=True)):
        return True
    if not (in_thousands or value[1:].isdigit()) or _MAY_BE_MEANT.search(before):
        return False
    if _A_CHANGE.search(before) or _REMOVED_LINE.search(before):
        return True
    # Spain, Poland and others write their numbers in threes too.
    return in_thousands and (
        len(digits) < 11 or value.endswith(b"000 000") or not _is_dialable(digits, in_service=True)
    )


def _is_international(candidate: Candidate) -> bool:
    value = _as_dialled(candidate.value)
    groups = re.findall(rb"\d+", value)
    if len(_digits(value)) < 8 or _NOT_A_PHONE.match(value):
        return False
    plus = value.startswith(b"+")
    if any(len(group) == 1 for group in groups[2:4]):  # read out digit by digit, or a sum
        return plus and len(groups) > 8 and value[1:2] != b" " and _is_dialable(_digits(value), in_service=True)
    if plus and (_is_signed(candidate) or _is_part_of_a_code(candidate)):
        return False
    if candidate.before(1).isalpha() and len(groups) == 1 and len(groups[0]) < 11:  # a sum in code
        return False
    if not plus and (len(groups) < 3 or len(groups[0]) > 5 or _in_a_row(candidate)):
        return False
    if value.startswith(b"+ ") and _NUMBER_BEFORE.search(candidate.before(12)):  # a sum
        return False
    if plus and value[1:2] != b" " and 10 <= len(_digits(value)) <= 15 and _IN_PROSE.search(candidate.before(3)):
        return True
    # Another number may follow after a space, so shorter readings count too, if they are in service.
    readings = [b"".join(groups[:count]).lstrip(b"0") for count in range(len(groups), 0, -1)]
    if plus and len(groups) > 1 and _is_dialable(readings[0], in_service=False):
        return True
    return any(_is_dialable(digits, in_service=True) for digits in readings if 8 <= len(digits) <= 15)


def _is_dialable(digits: bytes, *, in_service: bool, region: str | None = None) -> bool:
    try:
        number = phonenumbers.parse(("" if region else "+") + digits.decode(), region)
    except phonenumbers.NumberParseException:
        return False
    if in_service:
        return phonenumbers.is_valid_number(number)
    return phonenumbers.is_possible_number(number)


def _in_a_row(candidate: Candidate) -> bool:
    """Part of a longer run of spaced numbers: a table, a hex dump, an account number."""
    return bool(_NUMBER_BEFORE.search(candidate.before(16)) or _NUMBER_AFTER.match(candidate.after(12)))


def _may_be_national(candidate: Candidate) -> bool:
    if not _stands_alone(candidate):
        return False
    return bool(_NORTH_AMERICAN.search(candidate.value)) or (
        len(_digits(candidate.value)) >= 9 and not _in_a_row(candidate)
    )


def _is_national(candidate: Candidate) -> bool:
    if _NORTH_AMERICAN.search(candidate.value):
        return True
    return _is_in_service(_digits(candidate.value), _REGIONS)


def _is_in_service(digits: bytes, regions: Iterable[str | None]) -> bool:
    return any(_is_dialable(digits, in_service=True, region=region) for region in regions)


def _is_loosely_national(candidate: Candidate) -> bool:
    value = candidate.value
    if _in_a_row(candidate):
        return False
    if value.isdigit():
        return _MOBILE.fullmatch(value) is not None
    if not value.startswith(b"0"):
        before = candidate.before(12)
        led_to = before.endswith((b" is ", b": ")) or _LEADS_TO_IT.search(before) is not None
        return led_to and _is_dialable(_digits(value), in_service=True, region="US")
    # Pairs alone are a date and a time, and six digits first are a date.
    return re.match(rb"\d{2,5}\D.*\d{3}", value) is not None and _is_national(candidate)


def _follows_a_noun(candidate: Candidate) -> bool:
    if not 7 <= len(_digits(candidate.value)) <= 15:
        return False
    if (field := _FIELD.search(candidate.before(32))) and not _NUMBER_FIELD.search(field[1]):
        return False
    # Further from its cue, a bare number is as likely a count or a time.
    return not candidate.value.isdigit() or _NOUN_JUST_BEFORE.search(candidate.before(60)) is not None


def _follows_a_verb(candidate: Candidate) -> bool:
    value, before = candidate.value, candidate.before(12)
    if not 7 <= len(_digits(value)) <= 15:
        return False
    if _LEADS_TO_IT.search(before):
        is_a_time = len(value) in (10, 13) and value.startswith(b"1")
        return not value.isdigit() or (len(value) >= 9 and not is_a_time and not before.endswith(b" to "))
    return value[:1] in b"+0(" and len(_digits(value)) >= 9 and value[1:2] != b"0"


def _precedes_a_label(candidate: Candidate) -> bool:
    return 7 <= len(_digits(candidate.value)) <= 15 and not (
        _is_another_number(candidate.value)
        or _WENT_BEFORE.search(candidate.before(2))
        or (candidate.value.isdigit() and candidate.after(2) != b" (" and candidate.after(1) != b"-")
        or _OTHER_LABEL.search(candidate.before(32))
    )


def _spoken_number(candidate: Candidate, lead: str) -> Span | None:
    value, digits = candidate.value, _digits(candidate.value)
    if not (7 <= len(digits) <= 15 and _AS_SPOKEN.search(value)) or _NOT_A_PHONE.match(value):
        return None
    if _GOES_ON.match(candidate.after(10)) or opens_a_code(candidate):
        return None
    if _HEADS_A_SERIES.match(lead) and not digits.startswith(b"0"):
        return None
    has_a_plus = lead.rstrip().endswith(("+", "plus"))
    if not names_a_number(lead):
        regions = (None,) if has_a_plus else (*_REGIONS, "US")
        if len(digits) < 9 or _A_SERIES.fullmatch(value) or not _is_in_service(digits, regions):
            return None
    plus = re.search(rb"\+ ?\Z", candidate.before(2))
    return candidate.start - (len(plus[0]) if plus else 0), candidate.end


def _column(label: str) -> Extent | None:
    if not _LABEL.search(label.encode()) or _OF_SOMETHING_ELSE.search(label):
        return None
    # "Mobile" and "cell" also head counts.
    least = 9 if _ALSO_A_THING.search(label) and not names_a_number(label) else 7

    def read(cell: Candidate) -> Span | None:
        if not (match := _IN_A_CELL.match(cell.value)) or _NOT_A_PHONE.match(match[1]):
            return None
        number = Candidate(cell.text, cell.start + match.start(1), cell.start + match.end(1))
        return _whole_number(number) if least <= len(_digits(match[1])) <= 15 else None

    return read


# What the other rules leave: commas, dots with spaces, and single digits.
_AS_SPOKEN = re.compile(rb",|\. |\xe2|[a-z]|\b\d\W+\d\b")
_A_SERIES = re.compile(rb"[1-9]\d{0,2}(?:,\d{3})+|(?:[1-9]\d*, )+\d+(?<!\d{4})(?<! \d)(?<=0)|1\W+2\W+3\W+4\W.*")
_HEADS_A_SERIES = re.compile(r"\W*(?:\w*phones|cell|mobile?|portable|sms|text|messages?|home|office|desk)\W*\Z")
_ALSO_A_THING = re.compile(r"\b(?:mob|mobile|cell|portable|sms)\b")
_OF_SOMETHING_ELSE = re.compile(r"\b(?:id|code|version|phones|rx|tx)\b")
_IN_A_CELL = re.compile(
    rf"(?:[A-Za-z]{{1,8}}[.:] ?)?({_DIGITS})(?:\Z|[,;]| ?[/(]| ?(?i:x|ext)| [A-Za-z]{{4}})".encode()
)
_LABEL = Pattern(_NOUN)
_NAME_BEFORE = Pattern(rf"(?:{_NAME}|{_VERB})(?i:no|nr)?$")
_NOUN_JUST_BEFORE = Pattern(rf"{_NAME}(?:[\W_]+[\pL]+){{0,4}}[\W_]*$")
_EXTENSION = Pattern(r",? ?(?:x|(?i:ext)\.? ?)\d{1,6}\b")


def _whole_number(candidate: Candidate) -> Span:
    """Without a number that follows after a space, but with an extension, and with brackets only in pairs."""
    value, start = candidate.value, candidate.start
    ends = [each.end() for each in re.finditer(rb"\d(?= |$)", value)]
    end = start + next((at for at in reversed(ends) if _is_complete(value[:at])), len(value))
    if value.startswith(b"(") and value.count(b"(") > value.count(b")"):
        start += 1
    elif value.count(b"(") < value.count(b")") and candidate.before(1) == b"(":
        start -= 1
    return start, _EXTENSION.reach(candidate.text, end)


def _is_complete(value: bytes) -> bool:
    """Whether it is known that no digit is missing. A national number could be of any country, so few are."""
    dialled = _as_dialled(value).lstrip(b"(")
    if dialled.startswith((b"+", b"00")):
        return _is_dialable(_digits(dialled).lstrip(b"0"), in_service=True)
    return _NORTH_AMERICAN.search(value) is not None


def _rule(
    trigger: str,
    pattern: str,
    check: Check,
    cost: int = 4,
    kind: Kind = Kind.WORDS,
    sieve: Check | None = _stands_alone,
    needs: Pattern | None = None,
) -> Rule:
    return Rule(
        Entity.PHONE,
        trigger,
        Pattern(pattern),
        check,
        group=1,
        cost=cost,
        kind=kind,
        sieve=sieve,
        needs=needs,
        extent=_whole_number,
    )


def _has_a_plus_or_stands_alone(candidate: Candidate) -> bool:
    return not candidate.value.startswith(b"0") or _stands_alone(candidate)


RULES = (
    _rule(
        START_OR_WORD + _INTERNATIONAL_OPENING,
        rf"{START_OR_WORD}({_INTERNATIONAL}\)?(?:[ .-]?\(\d{{1,4}}\))?(?:{_GAP}?\d){{6,16}})",
        _is_international,
        cost=15,
        kind=Kind.SHAPES,
        sieve=_has_a_plus_or_stands_alone,
    ),
    _rule(
        rf"{START_OR_WORD}(?:{_LAYOUTS})",
        rf"{START_OR_WORD}({_LAYOUTS})",
        _is_national,
        cost=60,
        kind=Kind.SHAPES,
        sieve=_may_be_national,
    ),
    _rule(
        rf"{_IN_A_SENTENCE}(?:{_LOOSE_LAYOUTS})",
        rf"{_IN_A_SENTENCE}({_LOOSE_LAYOUTS})",
        _is_loosely_national,
        cost=15,
        kind=Kind.SHAPES,
    ),
    _rule(
        _NOUN,
        rf"{_NAME}(?:[^a-zA-Z0-9](?:[^\d]|\d?\d:\d\d){{0,64}}?)??({_DIGITS})",
        _follows_a_noun,
        needs=Pattern(_SEVEN_DIGITS),
    ),
    _rule(
        _VERB_AND_DIGITS,
        rf"{_VERB}(?:[ :,-][^\d\n]{{0,40}}?)??({_DIGITS})",
        _follows_a_verb,
        kind=Kind.SHAPES,
    ),
    _rule(
        rf"\d\d{_LABEL_AFTER}",
        rf"(?:^|[^\w.+-])({_DIGITS}){_LABEL_AFTER}",
        _precedes_a_label,
        kind=Kind.SHAPES,
        sieve=None,
    ),
    spoken_rule(Entity.PHONE, Cue(_NOUN), DIGITS, _spoken_number),
    spoken_rule(Entity.PHONE, Cue(rf"{_VERB}[ :,-]"), DIGITS, _spoken_number, _VERB_AND_DIGITS),
    column_rule(Entity.PHONE, _NOUN, _NAME, _column),
)
