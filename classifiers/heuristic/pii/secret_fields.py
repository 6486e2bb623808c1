"""Passwords and keys of no known format, told by the field, flag or header that they are given to."""

import re
from collections.abc import Callable

from classifiers.heuristic.base64_text import text_of
from classifiers.heuristic.pii.rule import Candidate, Extent, Rule
from classifiers.heuristic.pii.secret_literals import is_literal, value_at
from classifiers.heuristic.pii.secret_values import is_key, is_passphrase, is_password, is_stand_in
from classifiers.heuristic.pii.syntax import any_of
from classifiers.heuristic.scanner import Pattern, PatternMatch
from classifiers.spans import Span
from decision.vocabulary import Entity

# A value is judged by so much of it.
_JUDGED = 200

PASSWORD_WORD = (
    "pass(?:word|wd|phrase|wort)?|pwd|kennwort|mot[ _]de[ _]passe|contrase(?:ñ|n)a|wachtwoord|has(?:ł|l)o|senha|psk"
)
_NAME = any_of(PASSWORD_WORD, r"(?:\b|_)pw|secret|token|key|key_base|auth|credentials?")
_SUFFIX = r"(?:_?\d|[_-]?(?i:prod|production|live|staging|value|data))?"
# What a variable is for may also follow: `API_KEY_WEATHER`.
_PURPOSE = r"(?:_[A-Z\d]+)+"
_ANY_NAME = f"{_NAME}(?:{_SUFFIX}|{_PURPOSE})"
_Q = r"""\\*["'`]"""
# Where one field holds the name, and the next the value.
_VALUE_FIELD = rf"(?:Parameter)?(?i:value)(?:{_Q})?(?:: ?|\n)"
_SEPARATOR = "|".join(
    (
        r"(?:: ?(?:&'static )?[\w&]+\??| string|\[\w+\]) = ",  # with a type
        rf"(?:{_Q})? ?[:=] ?\(?\r?\n[ \t]*{_Q}",  # a formatter moves a long string to the next line
        rf"s(?:{_Q})? ?[:=] ?\[\s*{_Q}",  # the first of a list
        r" <- | +\| +",  # R, and a table's row
        rf"(?:{_Q})?(?:\[?\])?(?:\*\*)?[ \t]*(?::=|:-|=>|\?=|[:=])(?:\*\* )?[ \t]*",
        rf"(?:{_Q})?,?\s+(?:{_Q})?{_VALUE_FIELD}|{_Q},{_Q}{_VALUE_FIELD}|{_Q},?\s+(?i:value) ?= ?",
        r'(?:"| \w+="[^"\s]*")?>\s*(?:<(?:value|string)>|<!\[CDATA\[)?',
        r": [|>]-?\r?\n +",
    )
)
# The reader gives the members of a JSON object as a line with the name and a line with the value.
_ASSIGNMENT = rf"{_ANY_NAME}(?:{_SEPARATOR})|(?m:^)[\w.-]*{_ANY_NAME}\n"
_OPENING = rf"(?:[bru@]?{_Q})?"
# Without quotes, a bracket is most often a call or an index.
_VALUE = rf"""((?:[bru@]?{_Q})[^\s"'`][^\n"'`]{{5}}|[^\s"'`(\[}}]{{6}})"""
_QUOTE = re.compile(_OPENING.encode())

_FULL_NAME = re.compile(rb"(?i:(?:api|secret|access) )?[\w.-]{0,64}\Z")
_NAME_WORDS = re.compile(rb"[A-Z]?[a-z\x80-\xff]+|[A-Z]+(?![a-z])")
_PASSWORD_NAME = re.compile(rf"(?i)(?:{PASSWORD_WORD}|\bpw)$".encode())
# Before the name of a password, key or token, these say that it is something else.
_NO_PASSWORD = re.compile(
    rb"\b(?:by|com|sur|tres|over|under|(?:low|high|band|all|multi|one|two|first|second|render|must|may) ?)pass$"
    rb"|\b(?:hashed|hash|encrypted|forgot|reset|show|hide|has|is|use|no|ask|existing|label) "
)
# And these do after it.
_ABOUT_A_SECRET = re.compile(
    rb"_(?:ID|UUID|ARN|NAME|FILE|PATH|DIR|UR[IL]|HASH|SHA\d*|DIGEST|FINGERPRINT|PUB|PUBLIC|ADDRESS|VERSION|ALG[A-Z]*"
    rb"|CHARS|CHARSET|ALPHABET|REGEXP?|PATTERN|POLICY|FIELD|HEADER|PREFIX|ERROR|USER|USERNAME)S?(?![A-Z])"
)
_NO_KEY = re.compile(
    rb"\b(?:public|pub|publishable|existing) |(?:mon|hot)key$"
    rb"|\b(?:site|cache|idempotency|partition|sort|primary|foreign|row|object|gpg|host|websocket|project|storage"
    rb"|registry|reg|translation|routing|dedup|lock) key$"
    rb"|\b(?:page|next|continuation|cursor|sync|csrf|xsrf|verification|cancel|cancellation|resume|request|lock|change"
    rb"|action|pagination|idempotency|client) token$"
)
_MESSAGE_NAME = re.compile(rb"\b(?:invalid|wrong|weak|bad|error|err|msg|message|enter|confirm) ")
_KEY_NAME = re.compile(
    rb"(?:api|access|secret|private|master|encryption|signing|app|application|auth|licen[sc]e|subscription|service|role"
    rb"|admin|client|session|hmac|aes|jwt|account|shared|consumer|functions|webhook|deploy) ?key(?: base)?$"
    rb"|(?:secret|token|\bauth|credentials?)$"
)
_CHOSEN_KEY_NAME = re.compile(rb"(?:secret|(?:api|secret|master|encryption|signing) ?key|(?:auth|api|access) ?token)$")
_RESOURCE_NAME = re.compile(rb"[a-z\d]+(?:[-_./:][a-z\d]+)+|[A-Z\d]+(?:_[A-Z\d]+)+")

_FIELD = Pattern(rf"({_NAME}){_SUFFIX}(?:{_SEPARATOR}|\n){_OPENING}\z")
_FIELD_WITH_PURPOSE = Pattern(rf"(?s:.*)({_NAME}){_PURPOSE}(?:{_SEPARATOR}|\n){_OPENING}\z")
_VERDICT = re.compile(rb"(?:--- PASS: |(?m:^)PASS: |\b(?i:pass) +\| +)\Z")
_ROW = re.compile(rb"(?m)^\|[^|\n]*\| +\Z")
_TAG = re.compile(rb"[^=]>\s*\Z")
# As in an env file, a flag, a query or a connection string. A keyword argument follows a bracket or a comma.
_SETTING = re.compile(rb"(?:\A|\n|[;?&\"']|export |--|-[De] ?|(?:=[^\s,]+|ENV|[sS][eE][tT]) )[\w.-]+=[\"']?\Z")
# A variable of the environment in a Compose file, a diff or a numbered listing.
_VARIABLE = re.compile(rb"(?m)^(?>[ \t\d+>-]|\xe2\x86\x92)*+[A-Z][A-Z\d_]*(?:=[\"']?|: )\Z")
_LINE_END = re.compile(rb"[\"']?(?:[\r\n]| +#|\Z)")

_TOLD = re.compile(rb"(?=.*\d)(?!\d+[a-z]+$)[\w!#$%&*+?@^~.\x80-\xff-]+")
_SAID = "is|was|ist|lautet|est|es|è|to|brzmi"
_OF_WHAT = "for|of|to|für|vom|des|du|de|pour|del|para|per|della|van|voor|do|dla"
_SPOKEN = any_of("password|passphrase|passwort|kennwort|mot de passe|contraseña|wachtwoord|hasło")
_API_KEY = any_of("api[ -](?:key|schlüssel|sleutel)|(?:clé|clave|chiave|klucz) (?:d'|de )?api")
_CLIENT = r"(?:mysql(?:dump|admin)?|mariadb|sshpass|docker login|mongosh|sqlcmd|redis-cli)\b"


def _judged_by(judge: Callable[[Candidate], bool]) -> Extent:
    """The patterns match only how a value begins."""

    def extent(found: Candidate) -> Span | None:
        start = quote.end() if (quote := _QUOTE.match(found.text, found.start)) else found.start
        is_secret = judge(Candidate(found.text, *value_at(found.text, start, _JUDGED)))
        return value_at(found.text, start) if is_secret else None

    return extent


def _is_assigned(found: Candidate) -> bool:
    value, before = found.value, found.before(_JUDGED)
    if len(value) < 6 or not (field := _FIELD.search(before) or _field_with_purpose(before, value)):
        return False
    first, last = field.span(1)
    written = whole[0] + before[first:last] if (whole := _FULL_NAME.search(before, max(0, first - 64), first)) else b""
    name = b" ".join(_NAME_WORDS.findall(written)).lower()
    is_setting = bool(_SETTING.search(before[-80:]) or (_LINE_END.match(found.after(8)) and _VARIABLE.search(before)))
    if not is_literal(found, is_setting=is_setting):
        return False
    if _TAG.search(before) and not found.after(40).lstrip().startswith((b"</", b"]]")):
        return False  # a placeholder, and no element
    if before.rstrip(b" ").endswith(b"|") and not (_ROW.search(before) and found.after(40).lstrip().startswith(b"|")):
        return False  # a pipe, and no row of two cells
    if _VERDICT.search(before) or before.endswith(b":secret:"):
        return False  # a test's result, and an ARN
    if _PASSWORD_NAME.search(name):
        if _NO_PASSWORD.search(name) or (name == b"pass" and len(value) < 8):
            return False
        is_certain = is_setting and not written.islower()
        is_no_label = value.isdigit() or (b"-" in value and b" " not in value)
        is_no_message = is_certain and not _MESSAGE_NAME.search(name)
        if is_no_message and is_password(value.replace(b" ", b"-").replace(b"@", b"!")):
            return True  # elsewhere it could be a sentence or an address
        return is_password(value) or ((is_certain or is_no_label) and is_passphrase(value))
    if _NO_KEY.search(name) or not (_KEY_NAME.search(name) or (written.isupper() and b"_KEY" in written)):
        return False
    if name.endswith(b"auth") and _is_login(found):
        return True
    return _is_key_of_any_make(value) if _CHOSEN_KEY_NAME.search(name) else is_key(value)


def _field_with_purpose(before: bytes, value: bytes) -> PatternMatch | None:
    """Most such variables are settings, as `PASSWORD_RESET_DAYS` is, so the value must speak for itself."""
    is_made_up = is_key(value) or (is_password(value) and value not in (value.lower(), value.upper()))
    field = _FIELD_WITH_PURPOSE.search(before) if is_made_up else None
    return field if field and not _ABOUT_A_SECRET.search(before, field.span(1)[1]) else None


def _is_key_of_any_make(value: bytes) -> bool:
    return is_key(value) or (len(value) >= 10 and not _RESOURCE_NAME.fullmatch(value) and is_password(value))


def _is_login(found: Candidate) -> bool:
    """`user:password` in base64."""
    user, colon, password = (text_of(found.value) or b"").strip().partition(b":")
    return bool(colon) and ((len(password) >= 4 and not is_stand_in(password)) or is_key(user))


def _is_argument(found: Candidate) -> bool:
    return is_password(found.value) and is_literal(found)


def _is_told(found: Candidate) -> bool:
    """In prose, anything may follow the word."""
    return (
        _is_argument(found) and not _RESOURCE_NAME.fullmatch(found.value) and _TOLD.fullmatch(found.value) is not None
    )


def _rule(cue: str, judge: Callable[[Candidate], bool], trigger: str = "") -> Rule:
    source = f"(?:{cue}){_VALUE}"
    return Rule(Entity.SECRET, trigger or source, Pattern(source), group=1, cost=6, extent=_judged_by(judge))


RULES = (
    _rule(_ASSIGNMENT, _is_assigned, trigger=rf"{_ANY_NAME}(?:{_SEPARATOR}|\n){_VALUE}"),
    _rule(
        rf"""(?i:bearer) +|(?i:authorization)(?:{_Q})?\]?(?:(?:[:,]| ?=>?) *|\n){_OPENING}(?:[A-Za-z-]+ )?""",
        lambda found: _is_key_of_any_make(found.value) and is_literal(found),
    ),
    _rule(
        rf"(?:--[a-z-]*(?:token|secret|api-?key|access-key|secret-key)|{_API_KEY} ?:|secret_access_key) |[?&]sig="
        rf"|(?:{_API_KEY}|(?i:secret key|access token|my token)) (?:{_SAID}):? "
        rf"|(?:_KEY|_TOKEN|SECRET)(?:{_Q}, ?| )|(?:ApiKey|Token|Secret)\(|-(?i:key|token){_Q}, ?",
        lambda found: is_key(found.value) and is_literal(found),
    ),
    _rule("(?:Basic|basic|BASIC) ", _is_login),
    _rule(
        rf"-(?:password|pass|passwd|storepass) +|requirepass |(?i:identified (?:with \w+ )?by|password) ['\"]"
        rf"|_PASS(?:WORD)?{_Q}, ?|(?:ENV|define) \w*PASS(?:WORD)? +|set[A-Za-z]*Password\("
        rf"|(?: -u ?|--user[ =])(?:{_Q})?[\w.@-]+:"
        rf"|(?:auth ?= ?|BasicAuth|login|Credentials?|getConnection)\((?:[^\s,()]+, ?){{1,2}}{_Q}"
        rf"|(?:put|[sS]et[A-Za-z]*)\({_Q}[\w.-]*[pP]assword{_Q}, ?|(?:bind|root)pw +|SecureString (?:-String )?{_Q}",
        _is_argument,
    ),
    _rule(rf"{_CLIENT}[^\n|;&]{{0,100}}? -(?:[pa] ?|P )", _is_told, trigger=_CLIENT),
    _rule(rf"{_SPOKEN} (?:(?:(?i:{_OF_WHAT})(?: \S+){{1,3}} )?(?:{_SAID}):? )?", _is_told, trigger=f"{_SPOKEN} "),
)
