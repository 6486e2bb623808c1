"""E-mail addresses of people: not remotes, logins in URLs, package versions, file names or no-reply mailboxes."""

from classifiers.heuristic.lazy import lazy_re
from classifiers.heuristic.pii.rule import Candidate, Kind, Rule
from classifiers.heuristic.scanner import Pattern
from decision.vocabulary import Entity

_AT = r"(?:@|%40|&#64;|\\u0040| ?[\[(](?i:at)[\])] ?)"
_DOT = r"(?:\.| ?[\[(](?i:dot)[\])] ?)"
_LETTER = r"a-zA-Z\x{c0}-\x{24f}\x{370}-\x{52f}"
_ADDRESS = rf"[\w{_LETTER}+\"-]{_AT}(?:[0-9{_LETTER}-]+{_DOT})+[{_LETTER}]{{2,}}"

_PARTS = lazy_re(rb"@|%40|&#64;|\\u0040| ?[\[(]at[\])] ?")
_MAILBOX = lazy_re(rb"[\w.+\x80-\xff-]*")
_MACHINE = lazy_re(rb"no[-_.]?reply|do[-_.]?not[-_.]?reply|mailer-daemon|^(?:git|hg|svn|root|this)$")
# Endings of files, systemd units and local hosts. None is a top-level domain.
_NOT_A_DOMAIN = lazy_re(
    rb"\.(?:png|jpe?g|gif|svg|webp|avif|ico|pdf|css|[cm]?js|jsx|tsx?|json|ya?ml|toml|txt|html?|xml|tgz|gz|log|conf|lock"
    rb"|patch|service|socket|target|timer|slice|scope|mount|device|localdomain|localhost|iam\.gserviceaccount\.com)$"
)
_VERSION_OR_MATRIX = lazy_re(rb"v?\d+\.(?:\d+|x)\b|(?:self|np|torch)\.\w{4}")
_NO_MAILBOX_FOLLOWS = lazy_re(
    rb"(?:message-id|msgid|in-reply-to)[:=] ?<$|://[^\s/@\"',;?&"
    rb"|]*$|\b(?:ssh|scp|sftp|rsync)(?: -\w+(?: [\w./~-]+)?)* $"
)
_SSH_ALGORITHM = (b"openssh.com", b"libssh.org")


def _is_address(candidate: Candidate) -> bool:
    last, domain = _PARTS.split(candidate.value.lower(), maxsplit=1)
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
    after = candidate.after(2)
    is_call = after[:1] in (b"(", b"_") and (after == b"()" or len(domain.rpartition(b".")[2]) > 4)
    return not is_call and after not in (b":/", b":~")  # a remote path, or a shell's prompt


# Any mailbox but `git`, which fills build logs.
_TRIGGER = rf"(?:[^\st]|[^i]t|[^g]it|[\w.+-]git|^i?t){_AT}[^\s.@]+(?:\.\d[^\s.@]*)*{_DOT}[^\s\d]"

RULES = (Rule(Entity.EMAIL, (_TRIGGER,), Pattern(_ADDRESS), _is_address, cost=3, kind=Kind.SHAPES),)
