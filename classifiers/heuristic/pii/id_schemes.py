"""The personal numbers of the EU's members, the UK, the US, Norway and Switzerland: names, forms and checksums."""

from collections.abc import Callable
from importlib import import_module

import msgspec


class Scheme(msgspec.Struct, frozen=True):
    # What people call it, as RE2 in any letter case.
    names: str
    # Its form in upper case and without separators.
    form: str
    is_valid: Callable[[str], bool]
    # A way of writing it that is telling enough without its name.
    layout: str | None = None
    # So many other numbers fit it that only its own name counts as a cue, not "identity card".
    loose: bool = False


def _stdnum(name: str) -> Callable[[str], bool]:
    module = import_module(f"stdnum.{name}")
    return lambda number: bool(module.is_valid(number))


_ITIN = _stdnum("us.itin")
_LUHN = _stdnum("luhn")
_VERHOEFF = _stdnum("verhoeff")
_CPR = _stdnum("dk.cpr")
_HETU = _stdnum("fi.hetu")


def _no_checksum(_: str) -> bool:
    return True


def _weighted(digits: str, weights: tuple[int, ...]) -> int:
    return sum(int(digit, 36) * weight for digit, weight in zip(digits, weights, strict=False))


def _us_ssn(number: str) -> bool:
    # Not python-stdnum's check, which passes over the few numbers that were once printed in advertisements.
    issued = number[:3] not in ("000", "666") and number[0] != "9" and number[3:5] != "00" and number[5:] != "0000"
    return issued or _ITIN(number)


def _uk_nino(number: str) -> bool:
    return number[:2] not in ("BG", "GB", "KN", "NK", "NT", "TN", "ZZ")


def _german_pension(number: str) -> bool:
    digits = f"{number[:8]}{ord(number[8]) - 64:02}{number[9:11]}"
    products = (int(digit) * weight for digit, weight in zip(digits, (2, 1, 2, 5, 7, 1, 2, 1, 2, 1, 2, 1), strict=True))
    return sum(sum(divmod(product, 10)) for product in products) % 10 == int(number[11])


def _german_health(number: str) -> bool:
    return _LUHN(f"{ord(number[0]) - 64:02}{number[1:]}")


def _german_card(number: str) -> bool:
    return len(number) == 9 or _weighted(number[:9], (7, 3, 1) * 3) % 10 == int(number[9])


def _spanish_social_security(number: str) -> bool:
    province, serial = int(number[:2]), int(number[2:10])
    return (province * 10 ** (7 if serial < 10**7 else 8) + serial) % 97 == int(number[10:])


def _hungarian(number: str) -> bool:
    if len(number) == 9:  # social insurance
        return _weighted(number[:8], (3, 7) * 4) % 10 == int(number[8])
    rising = tuple(range(1, len(number)))  # the tax number, and personal numbers until 1996
    return int(number[-1]) in (_weighted(number, rising) % 11, _weighted(number, rising[::-1]) % 11)


def _luxembourg(number: str) -> bool:
    return _LUHN(number[:12]) and _VERHOEFF(number[:11] + number[12])


def _latvian(number: str) -> bool:
    return (1101 - _weighted(number, (1, 6, 3, 7, 9, 10, 5, 8, 4, 2))) % 11 % 10 == int(number[10])


def _older_danish(number: str) -> bool:
    return _CPR(number) and _weighted(number, (4, 3, 2, 7, 6, 5, 4, 3, 2, 1)) % 11 == 0


def _finnish(number: str) -> bool:
    return _HETU(number if len(number) == 11 else f"{number[:6]}-{number[6:]}")


_DAY_FIRST = r"[0-3]\d[01]\d{3}"
_NINO = "[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z]"
_FISCAL_CODE = r"[A-Z]{3} ?[A-Z]{3} ?[\dL-V]{2}[A-EHLMPRST][\dL-V]{2} ?[A-Z][\dL-V]{3} ?[A-Z]"

SCHEMES = (
    Scheme("ssn|ss#|itin|social.?security|my social is", r"\d{9}", _us_ssn, r"\d{3}-\d\d-\d{4}"),
    Scheme(
        "nino|ni (?:number|no)|national.?insurance", r"[A-Z]{2}\d{6}[A-D]", _uk_nino, rf"{_NINO}(?: ?\d\d){{3}} ?[A-D]"
    ),
    Scheme("nhs", r"\d{10}", _stdnum("gb.nhs")),
    Scheme(
        r"steuer.?id\w*|steuernummer|id.?nr|identifikationsnummer",
        r"\d{11}",
        _stdnum("de.idnr"),
        r"[1-9]\d \d{3} \d{3} \d{3}",
    ),
    Scheme(
        "(?:sozial|renten)?versicherungsnummer|[sr]v.?(?:nummer|nr)",
        r"\d{8}[A-Z]\d{3}",
        _german_pension,
        rf"\d\d ?{_DAY_FIRST} ?[A-Z] ?\d\d ?\d",
    ),
    Scheme("(?:kranken)?versicherten.?(?:nummer|nr)|kvnr", r"[A-Z]\d{9}", _german_health),
    Scheme("(?:personal)?ausweis(?:nummer|nr)?", r"[CFGHJ-NPRTV-Z][\dCFGHJ-NPRTV-Z]{8}\d?", _german_card, loose=True),
    Scheme("(?:sozial)?versicherungsnummer|sv.?(?:nummer|nr)|vsnr", r"\d{10}", _stdnum("at.vnr")),
    Scheme(
        "nir|insee|s[ée]curit[ée].sociale|s[ée]cu|carte.vitale",
        r"\d{6}[\dAB]\d{8}",
        _stdnum("fr.nir"),
        r"[12] \d\d \d\d \d[\dAB] ?\d{3} ?\d{3} ?\d\d",
    ),
    Scheme("num[ée]ro.fiscal", r"[0-3]\d{12}", _stdnum("fr.nif")),
    Scheme(r"dni|d\.n\.i|nif", r"\d{8}[A-Z]", _stdnum("es.dni"), r"\d\d\.?\d{3}\.?\d{3}-?[A-Z]"),
    Scheme(r"nie|n\.i\.e|nif", r"[XYZ]\d{7}[A-Z]", _stdnum("es.nie"), r"[XYZ]-?\d{7}-?[A-Z]"),
    Scheme("seguridad.social|nuss|naf", r"\d{12}", _spanish_social_security),
    Scheme(r"codice.?fiscale|c\.f", r"[A-Z]{6}\w{9}[A-Z]", _stdnum("it.codicefiscale"), _FISCAL_CODE),
    Scheme("bsn|burgerservice.?nummer|sofi.?nummer|citizen.service", r"\d{8,9}", _stdnum("nl.bsn")),
    Scheme(
        r"rijksregister\w*|registre.national|national.regist\w+|insz|niss",
        r"\d{11}",
        _stdnum("be.ssn"),
        r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
    ),
    Scheme("pesel(?:u|em)?", r"\d{11}", _stdnum("pl.pesel")),
    Scheme("dow[óo]d(?:u|em)?", r"[A-Z]{3}\d{6}", lambda n: _weighted(n, (7, 3, 1, 9, 7, 3, 1, 7, 3)) % 10 == 0),
    Scheme("nif|contribuinte", r"[123]\d{8}", _stdnum("pt.nif")),
    Scheme("cidad[ãa]o", r"\d{9}[A-Z]{2}\d", _stdnum("pt.cc"), r"\d{8} \d [A-Z]{2}\d"),
    Scheme(r"pps|ppsn|personal.public.service", r"\d{7}[A-W][ABHWTX]?", _stdnum("ie.pps"), r"\d{7}[AC-FH-JN-W][ABHW]?"),
    Scheme(
        "person.?(?:nummer|nr)", r"\d{10}|\d{12}", _stdnum("se.personnummer"), r"(?:19|20)?\d\d[01]\d[0-3]\d[+-]\d{4}"
    ),
    Scheme("cpr|personnummer", r"\d{10}", _CPR),
    # Newer ones have no checksum, and without their name they look like a date and a time.
    Scheme("cpr", r"\d{10}", _older_danish, rf"{_DAY_FIRST}-\d{{4}}"),
    Scheme(r"hetu|henkilötunnu\w+", r"\d{6}[A-FU-Y]?\d{3}\w", _finnish, rf"{_DAY_FIRST}[-+A-FU-Y]\d{{3}}[\dA-Y]"),
    Scheme("f[øo]dselsnummer|personnummer", r"\d{11}", _stdnum("no.fodselsnummer")),
    Scheme("isikukood|asmens.kodas", r"\d{11}", _stdnum("ee.ik")),
    Scheme("personas.kods", r"\d{11}", _latvian, rf"(?:{_DAY_FIRST}|32\d{{4}})-\d{{5}}"),
    Scheme("rodn[ée].[čc][íi]slo|r\\.č|birth.number", r"\d{9,10}", _stdnum("cz.rc"), r"\d\d[0-8]\d[0-3]\d/\d{4}"),
    Scheme("taj|személyi|adóazonosító", r"\d{9,11}", _hungarian),
    Scheme("cnp|cod.numeric.personal", r"\d{13}", _stdnum("ro.cnp")),
    Scheme("egn|егн", r"\d{10}", _stdnum("bg.egn")),
    Scheme("oib", r"\d{11}", _stdnum("hr.oib")),
    Scheme("em[šs]o|jmbg", r"\d{13}", _stdnum("si.emso")),
    Scheme("amka|αμκα", r"\d{11}", _stdnum("gr.amka")),
    Scheme("afm|αφμ", r"\d{9}", _stdnum("gr.vat")),
    Scheme("matricule", r"(?:19|20)\d{11}", _luxembourg),
    Scheme("identità|maltese.id", r"\d{7}[ABGHLMPZ]", _no_checksum),
    Scheme("ταυτότητας|cypriot.id", r"\d{6,10}", _no_checksum, loose=True),
    Scheme("ahv|avs", r"756\d{10}", _stdnum("ch.ssn"), r"756\.\d{4}\.\d{4}\.\d\d"),
)
