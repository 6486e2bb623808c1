"""Payment card numbers. One number in ten passes Luhn, so the issuer's range, the length and the context decide."""

import re

from classifiers.heuristic.pii.context import continues_a_code, is_an_amount, is_in_a_uuid, opens_a_code
from classifiers.heuristic.pii.cues import Cue
from classifiers.heuristic.pii.rule import Candidate, Extent, Kind, Rule
from classifiers.heuristic.pii.spoken import DIGITS, MANY_DIGITS, longest_reading, spoken_rule
from classifiers.heuristic.pii.syntax import ESCAPED_SPACE, WORD, any_of
from classifiers.heuristic.pii.tables import LABEL_ENDS, LABEL_STARTS, column_rule
from classifiers.heuristic.scanner import Pattern
from classifiers.spans import Span
from decision.vocabulary import Entity

# Visa, Mastercard, Mir, Discover, UnionPay, JCB and American Express, at their usual lengths.
_COMMON = re.compile(
    rb"(?:4\d{3}|5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|220[0-4]|6011|64[4-9]\d|6[25]\d\d|35\d\d)\d{12}"
    rb"|3[47]\d{13}"
)
# Other lengths, and Diners Club, older JCB, Maestro, RuPay and Troy: together they cover too many other numbers.
_RARE = re.compile(
    rb"4\d{12}(?:\d{6})?|3(?:0[0-59]|[689]\d)\d{11}(?:\d\d)?|(?:2131|1800)\d{11}|(?:35|6[0245])\d{17}"
    rb"|(?:5018|5020|5038|5893|6304|6759|676[1-3])\d{8,15}|(?:50|5[6-8]|6\d|8[12])\d{14}|9792\d{12}"
)
_ANY_MAESTRO = re.compile(rb"(?:50|5[6-8]|6\d|06)\d{10,17}")

_CUE = Pattern(
    any_of(
        r"(?:^|[^s])card|\bcc|\bpan\b|visa|amex|american express"
        r"|maestro|diners|discover\b|jcb|unionpay|credit|debit|cvv|cvc",
        "karte|carte|tarjeta|carta|kaart|kart[ayąę]|cartão",
    )
)
# As whole words, for the forms that only a cue tells from other numbers.
_NAME = Cue(
    "(?:[a-z]Card|"
    + WORD
    + any_of(
        r"(?:credit|debit|master|bank)?card|cc[ _-]?(?:n|num)|pan|visa|amex|american express|maestro",
        r"(?:kredit|bank|debit|ec-)?karten?|carte(?: (?:bancaire|bleue|de crédit))?|tarjeta(?: de (?:crédito|débito))?",
        r"carta(?: di (?:credito|debito))?|(?:krediet|bank|betaal)?kaart|kart[ayąę](?: (?:kredytow|płatnicz)(?:a|ej))?",
    )
    + r")(?i:number|nummer|num|no|nr)?(?:[^A-Za-z]|$)",
    has_checksum=True,
)
_LABEL = Pattern(_NAME.source)
_HEADER_WORDS = any_of("card|cc|pan|kart[aey]|carte|tarjeta|carta|kaart")
_HEADER = rf"{LABEL_STARTS}{_HEADER_WORDS}{LABEL_ENDS}|" + any_of(
    "(?:card|cc|karten|kaart)[ _-]?(?:num|no|nr|#)",
    "(?:credit|debit|payment|kredit|bank|betaal)[ _-]?(?:card|karte|kaart)",
    "(?:num[eé]ro?|número|nr|n°)[ _](?:d[ei][ _])?(?:carte|tarjeta|carta|karty)",
    "(?:carte|tarjeta|carta|karta)[ _][bcdk]",
)
_OTHER_LABEL = Pattern(
    any_of(
        r"(?:trace|span|request|session|job|run|task|thread|message|event|block|build|transaction|user|object)[ _-]?id",
        "order|invoice|tracking|serial|timestamp|seed|rng|nonce|hash"
        "|checksum|offset|inode|bytes|size|imei|ean|gtin|isbn|sku",
    )
    + r"(?i:[ _-]?(?:number|no|id))?\W{0,6}$"
)
# These yield to a cue: "card id".
_VAGUE_LABEL = re.compile(
    rb"(?:(?i:(?:\b|_)(?:[ug]?u?id|trace|span|ts|time|seq|lease|count|blk))|[a-z]I[dD])[\W_]{1,6}\Z"
)
# The start of a hash or a key, whatever the words around it.
_GOES_ON = re.compile(rb"-(?=\d{0,3}[a-f])[0-9a-f]{4}")
_MORE_OF_THE_CARD = re.compile(rb"(?i)exp|cv[vc]|visa|amex|master")
_CUE_JUST_BEFORE = Pattern(rf"{_CUE.source}(?i:number|nummer|no|nr)?$")
_IN_A_NUMBER = re.compile(rb"(?:\b\d{1,4}|[\s=(\[-])\.$|\b[0-9a-fA-F]{4,8}-$")
_IN_A_WORD = re.compile(rb"\.\d+(?![\d/])|-[0-9a-f]{4}")
_IN_PROSE = re.compile(rb"(?:^|[A-Za-z\x80-\xff][:,.?]? |\n)\Z")
_IN_OTHER_GROUPS = re.compile(rb"\b[A-Z]{2}\d\d(?: \w{4})* \Z|\b[0-9a-fA-F]{8}-\Z")  # an IBAN, or a cut UUID
_A_DATE = re.compile(rb"\s20\d\d-[01]\d-[0-3]\d")
_GROUPS = re.compile(rb"\d+")
_GROUPINGS = {(4, 6, 4), (4, 6, 5), (4, 4, 4), (4, 4, 5), (4, 4, 4, 4, 3), *((4, 4, 4, last) for last in range(1, 5))}

_GAP = r"(?:[ \t\r\n]{1,3}| ?- ?|[._+]|%20|&nbsp;)"
# Not the digits after a decimal point.
_START = rf"(?:^|[^0-9A-Za-z.]|\D\.|{ESCAPED_SPACE}|[G-Zg-z][A-Fa-f]{{0,4}})"
_FIRST_GROUP = r"(?:[2-689]\d{3}|1800|06\d\d)"
_BARE = rf"{_FIRST_GROUP}\d{{9,12}}"
_GROUPED = rf"{_FIRST_GROUP}(?:{_GAP}\d{{4,6}}){{2}}"
# Twelve bare digits are more often the end of a UUID, and seventeen or more a 64-bit id.
_ANY_LENGTH = rf"{_FIRST_GROUP}\d{{8,15}}"

_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_ROW = re.compile(rb"(?<![\w.])\d{1,6}(?:[ \t]+\d{1,6}\b){3,}")
_SPACED_ROW = re.compile(rb"(?<![\w.])\d{1,6}(?: +\d{1,6}\b){3,}")
_COLUMN = re.compile(rb"(?<![\w.])\d{1,6}(?:\s+\d{1,6}\b){3,}")
_DIGITS_AND_ALL_BEFORE = re.compile(rb"(?s)^.*\d")
_A_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")
_NEIGHBOURHOOD = 240
_SHORT_LIST = 6
_TABLE = re.compile(rb"(?s)(?>.{0,48}?\d{4}(?>\s++\d{4})++)++")
_NO_TABLE = Pattern(
    rf"{_CUE.source}|\d{{12}}|\b3\d{{3}}\s+\d{{6}}\s|\d{{4}}(?:(?: ?- ?|[._+]|%20|&nbsp;)\d{{4,6}}){{2}}"
)
_FOUR = re.compile(rb"\b\d{4}(\s++)\d{4}\1\d{4}\1\d{4}\b")
_LONGEST_SKIP = 8192
# An expiry date and a security code.
_MOST_DIGITS_AFTER = 8


def _may_be_a_card(candidate: Candidate) -> bool:
    """Bare digits must be the whole word, and of an issuer's range."""
    value, after = candidate.value, candidate.after(6)
    if value.isdigit() and (not _is_issued(value) or _GOES_ON.match(after)):
        return False
    if value.isdigit() and opens_a_code(candidate) and not _MORE_OF_THE_CARD.match(after):
        return False
    return not continues_a_code(candidate) or _CUE_JUST_BEFORE.search(candidate.before(24)) is not None


def _card_in(candidate: Candidate) -> Span | None:
    """An expiry date, a security code or the next card may follow as more groups, so shorter readings count too."""
    date = _A_DATE.search(candidate.text, candidate.start, candidate.end + 6)  # as opens the next line of a log
    value = candidate.text[candidate.start : date.start()] if date else candidate.value
    groups = list(_GROUPS.finditer(value.replace(b"%20", b"   ")))
    for count in range(len(groups), 0, -1):
        digits = [group[0] for group in groups[:count]]
        if len(groups) == 1 or tuple(map(len, digits)) in _GROUPINGS:
            number = b"".join(digits)
            if _is_a_card(number) and _fits(candidate, number):
                return candidate.start, candidate.start + groups[count - 1].end()
    return None


def _is_issued(number: bytes) -> bool:
    return bool(_COMMON.fullmatch(number) or _RARE.fullmatch(number) or _ANY_MAESTRO.fullmatch(number))


def _is_a_card(number: bytes) -> bool:
    return _is_issued(number) and _luhn(number)


def _luhn(number: bytes) -> bool:
    """python-stdnum's takes ten times as long, and a table of numbers asks at each cell."""
    return (sum(number[::-2]) + sum(number[-2::-2].translate(_DOUBLED)) - len(number) * ord("0")) % 10 == 0


def _fits(candidate: Candidate, number: bytes) -> bool:
    before, after = candidate.before(80), candidate.after(40)
    bare = candidate.value.isdigit()
    if bare and (_IN_A_NUMBER.search(before[-10:]) or _OTHER_LABEL.search(before)):
        return False
    if is_in_a_uuid(candidate) or (not bare and _IN_OTHER_GROUPS.search(before[-32:])):
        return False
    if _is_chance(candidate):
        return False
    if _CUE.search(before) or _CUE.search(after):
        return True
    if (_IN_A_WORD.match(after) or _VAGUE_LABEL.search(before[-16:])) if bare else _in_a_longer_row(candidate):
        return False
    if b"." in candidate.value[:19] and len(candidate.value[:19].split()) > 1:  # two decimals
        return False
    if _COMMON.fullmatch(number):
        return True
    return bool(
        _RARE.fullmatch(number)
        and not is_an_amount(candidate)
        and _IN_PROSE.search(before[-4:])
        and (13 <= len(number) <= 16 or (not bare and len(number) == 19))
    )


def _is_chance(candidate: Candidate) -> bool:
    """In a table of numbers, some fours pass by chance. In a list of cards, most do."""
    written = candidate.value[:19]
    if not written[4:5].isspace() or written[5:11].isdigit():  # dashes, or the 4-6-5 of American Express
        return False
    # Long rows need a wider view.
    reach = _NEIGHBOURHOOD * (1 if candidate.before(_NEIGHBOURHOOD).count(b"\n") > _SHORT_LIST else 3)
    before, after = candidate.before(reach), candidate.after(reach)
    around, start = before + candidate.value + after, len(before)
    # Tabs between the columns leave the spaces to the card.
    runs = _COLUMN if b"\n" in written else _ROW if b"\t" in written else _SPACED_ROW
    found = list(runs.finditer(around))
    own = next((run for run in found if run.start() <= start < run.end()), None)
    place, has_label = len(around[own.start() : start].split()) % 4 if own else 0, _has_label(around, start)
    fours = cards = 0
    for run in found:
        is_alike = run is own or _has_label(around, run.start()) == has_label
        if not is_alike or _IN_OTHER_GROUPS.search(around, max(0, run.start() - 5), run.start()):
            continue
        numbers = run[0].split()
        # A row may begin with its own number.
        first = place if len(numbers) % 4 else 0
        others = [numbers[at : at + 4] for at in range(first, len(numbers) - 3, 4)]
        others = [four for four in others if min(map(len, four)) > 2]  # not a phone number or an expiry date
        fours, cards = fours + len(others), cards + sum(_is_a_card(b"".join(four)) for four in others)
    if 3 * cards >= 2 * (fours - 1):
        return False
    # A cue speaks for a short list, but in a table only for the number that follows it.
    return not _CUE.search(
        before[-_NEIGHBOURHOOD:] if fours <= _SHORT_LIST else _DIGITS_AND_ALL_BEFORE.sub(b"", before[-80:])
    )


def _has_label(text: bytes, at: int) -> bool:
    return _A_LETTER.search(text, text.rfind(b"\n", 0, at) + 1, at) is not None


def _past_the_table(candidate: Candidate) -> int:
    """Near a table's end, or near a cue, a card in another form or three cards in a row, the checks decide again."""
    text, start = candidate.text, candidate.start
    table = _TABLE.match(text, start, start + _LONGEST_SKIP)
    if not table or (end := table.end()) - start <= _NEIGHBOURHOOD:
        return start
    if other := _NO_TABLE.search(text, start, end):
        end = other.span()[0]
    in_a_row = 0
    for four in _FOUR.finditer(text, start, end):
        in_a_row = in_a_row + 1 if _is_a_card(b"".join(four[0].split())) else 0
        if in_a_row == 3:
            end = four.start()
            break
    return end - _NEIGHBOURHOOD


def _in_a_longer_row(candidate: Candidate) -> bool:
    """Groups of four go on before or after it, as in a list of years or a hex dump, and are not another card."""
    gap = candidate.value[4:5]
    around = candidate.before(20) + candidate.value + candidate.after(20)
    row = max(re.findall(rb"\b[0-9A-Fa-f]{4}(?:%b[0-9A-Fa-f]{4}\b)*" % re.escape(gap), around), key=len, default=b"")
    columns = row.split(gap)
    if not b"".join(columns).isdigit():
        return True
    return len(columns) > 5 and not (_luhn(b"".join(columns[:4])) and _luhn(b"".join(columns[-4:])))


def _spoken_card(candidate: Candidate, _lead: str) -> Span | None:
    digits = b"".join(_GROUPS.findall(candidate.value))

    def is_a_card(compact: str) -> bool:
        number = compact.encode()
        return _is_a_card(number) and bool(_COMMON.fullmatch(number) or (number == digits and _RARE.fullmatch(number)))

    return longest_reading(candidate, is_a_card, _MOST_DIGITS_AFTER)


def _column(label: str) -> Extent | None:
    def read(cell: Candidate) -> Span | None:
        number = cell.value.translate(None, b" .,-")
        return (cell.start, cell.end) if _is_a_card(number) else None

    return read if _LABEL.search(label.encode()) else None


def _rule(trigger: str, number: str, needs: Pattern | None = None) -> Rule:
    pattern = Pattern(rf"{_START}({number})(?:\D|$)")
    return Rule(
        Entity.CREDIT_CARD,
        trigger,
        pattern,
        group=1,
        cost=6,
        kind=Kind.SHAPES,
        sieve=_may_be_a_card,
        needs=needs,
        extent=_card_in,
        skip=_past_the_table,
    )


RULES = (
    _rule(rf"{_START}(?:{_BARE}(?:[^0-9a-f]|$)|{_GROUPED})", rf"{_BARE}|{_GROUPED}(?:{_GAP}\d+){{0,2}}"),
    _rule(_START + _ANY_LENGTH, _ANY_LENGTH, needs=_CUE),
    spoken_rule(Entity.CREDIT_CARD, _NAME, DIGITS, _spoken_card, MANY_DIGITS),
    column_rule(Entity.CREDIT_CARD, _HEADER, _HEADER_WORDS, _column),
)
