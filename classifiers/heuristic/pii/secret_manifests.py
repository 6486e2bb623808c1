"""The values of a Kubernetes Secret, whatever their keys are called."""

import re

from classifiers.heuristic.base64_text import text_of
from classifiers.heuristic.pii.rule import Candidate, Rule
from classifiers.heuristic.pii.secret_literals import value_at
from classifiers.heuristic.pii.secret_values import is_stand_in
from classifiers.heuristic.scanner import Pattern
from classifiers.spans import Span
from decision.vocabulary import Entity

# How far from an entry its block may begin, and the manifest's kind may stand.
_REACH = 4096
# YAML, JSON, and JSON as the reader gives it: each key and value on a line.
_BLOCKS = tuple(
    re.compile(source)
    for source in (
        rb"(?P<indent> *)(?P<field>data|stringData): *\r?\n"
        rb"(?>(?P=indent) +(?:\S[^\n]*)?\n|\r?\n)*+(?:(?P=indent) [^\n]*)?",
        rb"""["']?(?P<field>data|stringData)["']?: ?\{(?>[^{}"]|"(?>[^"\\]|\\.)*+"?)*+\}?""",
        rb"(?P<field>data)\n(?>[\w.-]+\n(?>[0-9A-Za-z+/]{4})*+(?:[0-9A-Za-z+/]{2,3}==?)?(?:\n|\Z))++",
    )
)
_FIELD = re.compile(rb"""(?<![\w.-]) *["']?(?:data|stringData)\b""")
_KIND = re.compile(rb"""[\s,]*["']?kind["']?(?:: ?|\n)["']?(\w+)""")
_KINDS = re.compile(rb"""(?m)\bkind["']?(?:: ?|\n)["']?(\w+)|^---|\b(?:secretRef|volumes|sources)\b""")
_OWNERS = re.compile(rb"(?s)ownerReferences.*?\buid\b")
_NO_SECRET = re.compile(
    rb"""(?i)(?:user(?:_?name)?|host(?:name)?|port|name(?:space)?|database|db|region|type|ur[il]|endpoint|[-_]id|\.crt"""
    rb"""|\.pub|email|bucket|env|level)["']?(?:: *|\n)["']?\Z"""
)
_PASSWORD = re.compile(rb"""(?i)pass(?:word)?["']?(?:: *|\n)["']?\Z""")
_SETTING = re.compile(rb"[\d.]{1,5}|[a-z]{1,7}|[|>].*|-----BEGIN (?:CERTIFICATE|PUBLIC).*", re.S)


def _value_of_a_secret(found: Candidate) -> Span | None:
    start = max(0, found.start - _REACH)
    text, at = found.text[start : found.start + _REACH], found.start - start
    if _NO_SECRET.search(text, max(0, at - 24), at) or not (block := _block_around(text, at)):
        return None
    if _kind_of(text, block) != b"Secret":
        return None
    value = text[slice(*value_at(text, at, 256))]
    plain = ((text_of(value) if block["field"] == b"data" else None) or value).strip()
    is_setting = _SETTING.fullmatch(plain) and not (plain.isalnum() and _PASSWORD.search(text, max(0, at - 24), at))
    return None if is_setting or is_stand_in(plain) else value_at(found.text, found.start)


def _block_around(text: bytes, at: int) -> re.Match[bytes] | None:
    """An entry may itself have `data` in its key, so the last few are tried."""
    end = at
    for _ in range(4):
        if (end := text.rfind(b"ata", 0, end)) < 0:
            break
        line = max(text.rfind(b"\n", 0, end) + 1, end - 40)
        for field in _FIELD.finditer(text, line, end + 3):
            for start in (field.start(), field.start() + len(field[0]) - len(field[0].lstrip())):
                for form in _BLOCKS:
                    if (block := form.match(text, start)) and block.end() > at:
                        return block
    return None


def _kind_of(text: bytes, block: re.Match[bytes]) -> bytes | None:
    """kubectl sorts the fields, so that the kind follows the data. People write it first."""
    if following := _KIND.match(text, block.end()):
        return following[1]
    kinds = _KINDS.findall(_OWNERS.sub(b"", text[: block.start()]))
    return kinds[-1] if kinds else None


RULES = (
    Rule(
        Entity.SECRET,
        r"""kind["']?(?:: ?|\n)["']?Secret\b""",
        Pattern(r"""\w["']?(?:: *["']?|\n)([^\s"']{4}[^\s"':]*)(?:[^:]|\z)"""),
        group=1,
        cost=10,
        needs=Pattern(r"""\b(?:data|stringData)["']?[:\n]"""),
        extent=_value_of_a_secret,
    ),
)
