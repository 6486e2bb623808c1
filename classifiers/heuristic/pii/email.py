"""E-mail addresses of people: not remotes, logins in URLs, package versions, file names or no-reply mailboxes."""

import re

import phonenumbers

from classifiers.heuristic.pii.rule import Candidate, Kind, Rule, value_around
from classifiers.heuristic.scanner import Pattern
from decision.vocabulary import Entity

_AT = r"(?:@|%40|&#64;|\\u0040| ?[\[(](?i:at)[\])] ?)"
_DOT = r"(?:\.| ?[\[(](?i:dot)[\])] ?)"
_LETTER = r"a-zA-Z\x{c0}-\x{24f}\x{370}-\x{52f}"
_ADDRESS = rf"[\w{_LETTER}+\"-](?:\*\*)?{_AT}(?:[0-9{_LETTER}-]+{_DOT})+[{_LETTER}]{{2,}}"

_PARTS = re.compile(rb"@|%40|&#64;|\\u0040| ?[\[(]at[\])] ?")
_MAILBOX = re.compile(rb"[\w.+\x80-\xff-]*")
_MACHINE = re.compile(rb"no[-_.]?reply|do[-_.]?not[-_.]?reply|mailer-daemon|^(?:git|hg|svn|root|this)$")
# Endings of files, systemd units and local hosts. None is a top-level domain.
_NOT_A_DOMAIN = re.compile(
    rb"\.(?:png|jpe?g|gif|svg|webp|avif|ico|pdf|css|[cm]?js|jsx|tsx?|json|ya?ml|toml|txt|html?|xml|tgz|gz|log|conf|lock"
    rb"|apk|jar|[ov]?dex|oat|patch|service|socket|target|timer|slice|scope|mount|device"
    rb"|localdomain|localhost|iam\.gserviceaccount\.com)$"
)
_VERSION_OR_MATRIX = re.compile(rb"v?\d+\.(?:\d+|x)\b|(?:self|np|torch)\.\w{4}")
_NO_MAILBOX_FOLLOWS = re.compile(
    rb"(?:message-id|msgid|in-reply-to)[:=] ?<$|://[^\s/@\"',;?&"
    rb"|]*$|\b(?:ssh|scp|sftp|rsync)(?: -\w+(?: [\w./~-]+)?)* $"
    rb"|linux version \S+ \($"
)
_SSH_ALGORITHM = (b"openssh.com", b"libssh.org")
_KERBEROS = re.compile(rb"(?i)principal|keytab|kerberos|krb|\bugi\b|\(auth:")
_REST_OF_NAME = re.compile(rb"[\w.@-]*")
_FLATTENED_PATH = re.compile(rb"@.+@.+\.(?:art|[ov]?dex|oat|apk|jar|prof)$")
_FORM_HINT = re.compile(rb"placeholder=\W{1,2}(?:you|your[\w.]*|name|e?mail|user|example)$")

# Endings that are far more often a domain's than an attribute's. A country's is one unless it is called: `x@w.to(gpu)`.
_USUAL_ENDING = re.compile(
    rb"(?:com|org|net|edu|gov|mil|int|info|biz|dev|app|xyz|online|email|mail|example|test|local"
    rb"|academy|agency|blog|cloud|club|company|consulting|design|digital|health|law|live|ltd|media|pro|shop|site|solutions"
    rb"|store|studio|tech|travel|amsterdam|bayern|berlin|bzh|cat|eus|gmbh|hamburg|koeln|london|paris|swiss|wien)"
)
_COUNTRIES = frozenset(code.lower().encode() for code in (*phonenumbers.SUPPORTED_REGIONS, "UK", "EU", "SU"))
# A sign or a bracket alone is no expression: "Jane Doe / jane@acme.studio".
_EXPRESSION_BEFORE = re.compile(
    rb"(?:[\w\])] [-+*/@]?= |[\w\])][-+*/@]=|(?:^|:)\s*(?:return|yield|assert) |lambda[\w ,]*: |\bprint\()"
    rb"(?:.*(?:[-+*/@(\[]|[(\[][\w., ]+,) ?)?\Z"
)
_EXPRESSION_AFTER = re.compile(
    rb"\(\)|\((?:-?\d|\w+[=,.])|\[[\d:.-]| ?(?:[*/]|\*\*) ?[1-9]\d?\b(?![ -]\d)| \+ \w+\)?(?:\n|\Z)|@"
)
# Oracle names a table in another database so.
_A_TABLE_FOLLOWS = re.compile(
    rb"(?:\bSELECT\b[^;'\"]*\s(?:FROM|JOIN)"
    rb"|(?i:\bselect (?:\*|count\(\S+|[\w.]+(?:, ?[\w.]+)+)\s+from|\binsert into))\s+\Z"
)
_ATTRIBUTE = re.compile(rb"data|shape|real|imag|weights?|values|grad|matrix|transpose|array|tensor|mt|inv")
_ABOUT_MAIL = re.compile(
    rb"mail|contact|kontakt|author|maintainer|owner|sender|recipient|user|login|account|admin|courriel|correo"
    rb"|\b(?:to|from|cc|bcc|reply)\b|_(?:to|from)\b|addr"
)


def _is_address(candidate: Candidate) -> bool:
    last, domain = _PARTS.split(candidate.value.lower(), maxsplit=1)
    last, in_bold = last.rstrip(b"*"), last.endswith(b"*")
    if _NOT_A_DOMAIN.search(domain) or _VERSION_OR_MATRIX.match(domain) or domain in _SSH_ALGORITHM:
        return False
    if b"noreply." in domain:
        return False
    before = candidate.before(128).lower() + last
    if last == b'"':  # a quoted mailbox, unless the quote opens a string such as "@pytest.fixture"
        return before[-2:-1].isalnum()
    backwards = _MAILBOX.match(before[::-1])
    mailbox = backwards[0][::-1] if backwards else b""
    before = before.removesuffix(mailbox)
    if before.endswith(b"\\"):  # the `n` of a written-out line break
        mailbox = mailbox[1:]
    if not mailbox.strip(b"+-") or _MACHINE.search(mailbox) or _NO_MAILBOX_FOLLOWS.search(before):
        return False
    if (in_bold and not before.endswith(b"**")) or _FORM_HINT.search(before[-16:] + mailbox):
        return False  # masked, as in j**@example.com, or a hint in an empty form
    if _A_TABLE_FOLLOWS.search(candidate.before(128)[: len(before)]):
        return False
    if _is_a_principal(candidate, before, mailbox) or _is_a_flattened_path(candidate):
        return False
    if b"@" in candidate.value and _is_a_product(candidate, before, domain):
        return False
    after = candidate.after(2)
    is_call = after[:1] in (b"(", b"_") and (after == b"()" or len(domain.rpartition(b".")[2]) > 4)
    return not is_call and after not in (b":/", b":~")  # a remote path, or a shell's prompt


def _is_a_product(candidate: Candidate, before: bytes, domain: bytes) -> bool:
    """`@` multiplies matrices, and `inputs.data` reads like a domain. `before` ends where the left side begins."""
    line, after = before.rpartition(b"\n")[2], candidate.after(12)
    ending, is_called = domain.rpartition(b".")[2], after.startswith((b"(", b"["))
    if _ABOUT_MAIL.search(line[-32:]):
        return False
    in_code = _EXPRESSION_BEFORE.search(line) is not None
    if _USUAL_ENDING.fullmatch(ending) or (ending in _COUNTRIES and not candidate.value.endswith(b".mT")):
        return (in_code and (is_called or domain.startswith(b"self."))) or after.startswith(b"()")
    return (
        in_code or domain.startswith(b"self.") or bool(_EXPRESSION_AFTER.match(after) or _ATTRIBUTE.fullmatch(ending))
    )


def _is_a_spaced_address(candidate: Candidate) -> bool:
    before = candidate.before(64).lower().rstrip(b"abcdefghijklmnopqrstuvwxyz0123456789_.")
    left, _, domain = candidate.value.lower().partition(b" @ ")
    in_code = _EXPRESSION_BEFORE.search(before) or left.startswith(b"self.") or domain.startswith(b"self.")
    return not in_code or _ABOUT_MAIL.search(before[-32:] + left) is not None


def _is_a_principal(candidate: Candidate, before: bytes, mailbox: bytes) -> bool:
    """Kerberos writes `service/host@REALM`, with the realm alone in capitals."""
    if not candidate.value.partition(b"@")[2].isupper() or candidate.before(len(mailbox)).strip().isupper():
        return False
    return before.endswith(b"/") or _KERBEROS.search(before + candidate.after(40)) is not None


def _is_a_flattened_path(candidate: Candidate) -> bool:
    """Android names cached files by their path, with `@` for each slash."""
    earlier, later = _REST_OF_NAME.match(candidate.before(80)[::-1]), _REST_OF_NAME.match(candidate.after(80))
    return bool(earlier and later and _FLATTENED_PATH.search(earlier[0][::-1] + candidate.value + later[0]))


# Any mailbox but `git`, which fills build logs.
_TRIGGER = rf"(?:[^\st]|[^i]t|[^g]it|[\w.+-]git|^i?t){_AT}[^\s.@]+(?:\.\d[^\s.@]*)*{_DOT}[^\s\d]"

# With spaces it is as often a product of matrices or a job title, so both sides must look the part.
_SPACED_DOMAIN = r" @ (?:[a-z0-9-]+\.)+(?:com|org|net|edu|eu|uk|de|fr|es|it|nl|pl|be|ch|at|se)\b"
_SPACED = rf"(?:(?i:mail|courriel|correo)[^\n@]{{1,30}}\w|[a-z]{{2}}\.[a-z]{{2,}}\d*){_SPACED_DOMAIN}"

# The rules match only the last character of the mailbox. This is all of it, perhaps with escapes from a URL or JSON.
_HEX = "[0-9A-Fa-f]"
_CHARACTER = rf"(?:[\w{_LETTER}]|%[89A-Fa-f]{_HEX}|\\u0(?:0[C-Fc-f]|[1-5]{_HEX}){_HEX}|\\x[C-Fc-f]{_HEX})"
# An apostrophe belongs to O'Neil and Ma'ayan, but not to b'jane@example.com'.
_IN_MAILBOX = rf"(?:{_CHARACTER}|[+-]|%2[BbEe]|{_DOT}{_CHARACTER}|[AaEeIiOoDd]'|\.[OoDd]')"
# Other signs most often stand before an address, as in `user=`. They are its own in a tag after `+`, and where a
# mailing list or a forwarder has written another address into the mailbox.
_TAG = rf"(?:\+|%2[Bb])(?:{_IN_MAILBOX}|[=#~!$]|%3[Dd])*|=(?:[\w-]+\.)+(?:com|org|net)"
_WHOLE_MAILBOX = rf"(?:SRS[01]=[\w+/=.-]*=)?(?:[OoDd]'|{_CHARACTER}){_IN_MAILBOX}*(?:{_TAG})?"
_OTHER_ESCAPE = rf"\\[nrt]|\\u{_HEX}{{4}}|(?:%|\\x){_HEX}{{2}}"
_REST = rf"(?:\*\*)?(?:{_AT}| @ )(?:[0-9{_LETTER}-]+{_DOT})+(?:xn--\w+|[{_LETTER}]{{2,}})"
_WHOLE = value_around(rf"""(?:{_OTHER_ESCAPE})??((?:{_WHOLE_MAILBOX}|"[^"\n]{{1,64}}"){_REST})""", before=128)

RULES = (
    Rule(Entity.EMAIL, _TRIGGER, Pattern(_ADDRESS), _is_address, cost=3, kind=Kind.SHAPES, extent=_WHOLE),
    Rule(Entity.EMAIL, _SPACED_DOMAIN, Pattern(_SPACED), _is_a_spaced_address, kind=Kind.SHAPES, extent=_WHOLE),
)
