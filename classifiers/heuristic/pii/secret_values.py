"""Tells a password or a key from what code and manuals write in its place."""

import re

from classifiers.heuristic.base64_text import text_of

_WORDS = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_REFERENCE = re.compile(
    rb"^[$%@&*!]\(|^[$%@&*:][A-Za-z_]+[%@]?$|^%\w+%$|^\$(?:[A-Z_][A-Z\d_]*|[a-z_][a-z\d_]*)(?:$|[^\w!#])|^\$\w+(?:->|[$.:\[(])"
    rb"|[$#%]\{|\$\([A-Za-z]|\{\{|\{[\w.:!\[\]]*\}|<[\w .:/|-]+>|^[<{\[(](?:.*[>}\])]$|[\w%=. -]*$|\x22)"
    rb"|^@?[A-Za-z.]{6,}\(.*\)$|^[\^~v]?\d+\.\d+\.\d|^pk_(?:live|test)_|^/(?:Users|home|[a-z]{3,})/[\w./-]*$"
    rb"|^![A-Za-z]+$|%\(\w+\)|%[sdvq](?![A-Za-z\d])"
    rb"|^(?:[.~]{0,2}/[\w.-]+/|[A-Za-z]:\\)[a-z\d_./\\-]*$|://|^(?:arn|urn|vault|env|file|ssm|secret|sha\d+):|^ENC[\[(]"
    rb"|^projects/|^os\.environ|^(?:required|nullable|string)\||\.(?:txt|json|ya?ml|pem|key|crt|env|conf|html?|php|py|js|p12|jks)$|\\[dwsS][*+{]|\[\^|\.[*+]\??[)$]"
)
_STAND_IN = re.compile(
    rb"(?i)your|example|change.?(?:me|this|it|in)|replace|placeholder|dummy|real.password|sample|redacted|insert"
    rb"|(?-i:MASKED_[A-Z_]{4,11}_[b-z]{12})"  # ours
    rb"|goes.?here|[_-]here\b|(?<![a-z])(?:fake|mock|todo|invalid|not.?(?:a.?)?(?:real|secret|set|used|needed))"
    rb"|xxxx|\*\*\*|\.\.\.|\xe2\x80[\xa6\xa2]"
    rb"|abcdefgh|12345678|0000000000|(?<![a-z])(?:votre|dein|ihr|tu|jouw|twoje)[_-]"
)
_NAMES = b"password passwd passphrase pass pwd pw secret secrets token key apikey credential credentials auth hash"
_NAME_WORDS = frozenset(_NAMES.split())
# A value made of these alone was not chosen to keep anyone out.
_EMPTY_WORDS = _NAME_WORDS | frozenset(
    b"a an the my some new old other another wrong bad valid test testing demo dev local default user username admin"
    b" root db database api access client app foo bar baz abc def xyz xxx word value string strong secure very long"
    b" random bearer refresh session proxy none null true false open sesame anonymous guest"
    b" postgres mysql redis sk".split()
)
_EMPTY_WORD = b"|".join(sorted(_EMPTY_WORDS, key=lambda word: (-len(word), word)))
_COUNTING = rb"^3D|123(?:4(?:5(?:67?)?)?)?|456|789|\d(?!\d)"
_SAYS_NOTHING = re.compile(rb"(?i)(?>%b|%b|[\W_])*+" % (_EMPTY_WORD, _COUNTING))
# Easy to guess, but people do use these.
_WEAK = re.compile(rb"(?i)(?:admin|root|guest|postgres|mysql|redis)\W?\d+\W?")
_TECHNICAL = re.compile(
    rb"(?i)(?<![a-z])(?:sha|md|aes|rsa|utf|base|u?int|bytes?|float|pbkdf|argon|pkcs|[hre]s|x|ed|oauth|ipv|rfc|iso)"
    rb"[-_]?(?:[258]|1[26]|32|64|128|256|384|512|509|25519|\d{4}(?<=[^2]\d{3}))(?!\d)|^v?\d+(?:[.:/-]\d+)+|^0x|^n?(?:var)?char\d|^\d+-\w+$"
    rb"|(?-i:(?:^|\.)[vV]\d(?:alpha|beta|_|[A-Z][a-z]{3}))"
)
# Latin, Greek or Cyrillic. Scripts without spaces would make a password of each message with a number.
_TWO_LETTERS = re.compile(rb"(?:[A-Za-z]|[\xc3-\xd3][\x80-\xbf]){2}")
_SIGNS = re.compile(rb"[!#$%&*+?@^~]")
_HEX = re.compile(rb"(?i)[0-9a-f-]{24,}")
_KEY = re.compile(rb"[\w+/=.~:|%-]+")
_UNBROKEN = re.compile(rb"[0-9A-Za-z]{16,}")
_DIGITS = re.compile(rb"\d+")
_IDENTIFIER = re.compile(rb"[&*!@$]{0,2}[A-Za-z_]\w*(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*)*[!?]?")
_PHRASE = re.compile(rb"[A-Za-z]{12,}|[A-Za-z]{3,}(?:[ -]\w+){3,}|(?!123|(\d)\1\1)\d{6,}")
_SHORTEST_PASSWORD = 6
_SHORTEST_KEY = 16
_LONGEST_PLACEHOLDER = 64


def is_stand_in(value: bytes) -> bool:
    """A placeholder, or a reference to where the value is kept. Manifests write those in base64 too."""
    if _REFERENCE.search(value) or _is_placeholder(value):
        return True
    plain = text_of(value) if len(value) <= _LONGEST_PLACEHOLDER else None
    return bool(plain and _WORDS.search(plain) and _is_placeholder(plain))


def _is_placeholder(value: bytes) -> bool:
    return bool(_STAND_IN.search(value) or (_SAYS_NOTHING.fullmatch(value) and not _WEAK.fullmatch(value)))


def is_key(value: bytes) -> bool:
    """Drawn by a machine."""
    return len(value) >= _SHORTEST_KEY and bool(_KEY.fullmatch(value)) and is_random(value) and not is_stand_in(value)


def is_password(value: bytes) -> bool:
    """Made up by someone. Plain words are labels and settings far more often."""
    if len(value) < _SHORTEST_PASSWORD or b" " in value:
        return False
    if is_random(value):
        return not is_stand_in(value)
    words = _WORDS.findall(value)
    has_letters = len(words) > 3 or _TWO_LETTERS.search(value)
    # A sign between small letters is a selector or an address.
    has_sign = _SIGNS.search(value.rstrip(b"?*").translate(None, b"#@") if value.islower() else value.rstrip(b"?*"))
    is_mixed = has_letters and (_DIGITS.search(value) or has_sign)
    return bool(is_mixed) and not _TECHNICAL.search(value) and not is_stand_in(value)


def is_passphrase(value: bytes) -> bool:
    """Words that do not speak of a password, or a PIN. For where nothing but a password can stand."""
    return bool(_PHRASE.fullmatch(value)) and not _names_a_secret(value) and not is_stand_in(value)


def is_code(value: bytes) -> bool:
    """Without quotes, this is a variable, a constant or a type."""
    if not _IDENTIFIER.fullmatch(value) or is_random(value):
        return False
    if any(sign in value for sign in (b".", b"->", b"::")) or not _DIGITS.search(value):
        return True
    return (b"_" in value or _names_a_secret(value)) and not has_long_number(value)


def has_long_number(value: bytes) -> bool:
    """A year, say. Variables have small ones."""
    return any(len(number) > 2 for number in _DIGITS.findall(value))


def _names_a_secret(value: bytes) -> bool:
    return not _NAME_WORDS.isdisjoint(map(bytes.lower, _WORDS.findall(value)))


def is_random(value: bytes) -> bool:
    """Names are made of words. In a random string, capitals, small letters and digits take turns every two or so."""
    if len(set(value)) < 8 or value.isdigit() or value.startswith(b"0x"):
        return False
    if _HEX.fullmatch(value) or any(len(_DIGITS.findall(run)) > 2 for run in _UNBROKEN.findall(value)):
        return True
    words = _WORDS.findall(value)
    length = sum(map(len, words))
    # Separators make short words too, but they are not what takes turns.
    turns = len(words) - sum(map(value.count, b"_.-/:"))
    return turns >= 5 and length < 3 * turns
