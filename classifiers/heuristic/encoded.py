"""The text behind quoted-printable, a mail header's encoded words, and base64.

Nothing tells `id=41...` from an escape, or a key from encoded text. So decoding replaces nothing: it gives passages
that are read after the text as it was written.
"""

import binascii
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from classifiers.heuristic import base64_text
from classifiers.heuristic.scanner import SEPARATOR, Pattern, PatternSet
from classifiers.lanes import pause
from classifiers.spans import Change, Span, traced

_WINDOW = 8192
_OVERLAP = 64
# How much of a line is decoded on either side of an escape. Mail has shorter lines.
_CONTEXT = 256
_LONGEST_CUE = 80

_CHARSET = r"(?i:iso-8859-(?:1[0135]|[1-9])|windows-125[0-8])"
# Stricter than what is decoded around it, because source code is full of `=20` and of lines that end in `=`.
_QUOTED_SIGN = "|".join(
    (
        r"[^\s=]=\r?\n[^\r\n]| =\r?\n\S",
        r"=(?:3[A-F]|2[B-F]|0[AD]|5F|[24]0[A-Za-z]|20\d+=20|09[A-Za-z])",
        r"=[A-F][0-9A-F](?:=[89A-F]|[a-z])|[a-z]=[B-F][0-9A-F][\s,.]",
        r"=\?[\w-]+\?[BbQq]\?",
    )
)
_SIGNS = PatternSet((_QUOTED_SIGN, base64_text.SIGN))
_QUOTED = Pattern(_QUOTED_SIGN)
_DECLARED = Pattern(rf"""(?i:charset)=(?:3D)?["']?({_CHARSET})\b""")
_WORD = rf"=\?(?:({_CHARSET})|[\w-]{{1,20}})\?([BbQq])\?([!->@-~]{{1,512}})\?=(?:\s{{1,16}}(?==\?))?"
_SOFT_BREAK = r"=\r?\n"
# No encoder escapes letters and digits. The bytes of one character may stand on two lines.
_ESCAPE = re.compile(
    rf"{_WORD}|{_SOFT_BREAK}|=(?:0[9AD]|2[0-9A-F]|3[A-F]|[46]0|[57][B-E]|5F)"
    rf"|=[C-F][0-9A-F](?:(?:{_SOFT_BREAK})?=[89AB][0-9A-F]){{1,3}}|=[89A-F][0-9A-F]".encode()
)
# Read backwards: base64 with its padding, in which the lines of lock files and manifests end.
_PADDED = re.compile(
    rb"=(?=[^-:\sA-Z]*+[A-Z][^-:\s=a-z]*+[a-z])"
    rb"(?:[0-9A-Za-z+/]{3}|=[0-9A-Za-z+/]{2})(?>[0-9A-Za-z+/]{4})++(?:[-:\s=]|\Z)"
)
_MAIL_WIDTHS = range(72, 77)
# Read backwards: whole words and the signs of a field, but nothing that could be a number or an address.
_CUE = re.compile(rb"""[A-Za-z\x80-\xff\s_:=>"'*?.,-]*(?<![\x80-\xbf])(?![\w\x80-\xff])""")
_BLANK = re.compile(rb"[\s,;]")


class DecodedPassage(NamedTuple):
    """A stretch of decoded text."""

    # Where it begins in the text that it was decoded from.
    start: int
    text: bytes
    # Counted from `start`.
    changes: Sequence[Change]


def passages_in(text: bytes) -> list[DecodedPassage]:
    if len(text) <= _WINDOW and not _SIGNS.matching(text):
        return []  # most texts
    quoted, in_base64 = _windows_with_signs(text)
    if not (quoted or in_base64):
        return []
    charset = _declared_charset(text)
    passages = [_unquoted(text, *lines, charset) for lines in _quoted_lines(text, quoted)]
    reached = 0
    for (start, end), plain in base64_text.runs_of_text(text, in_base64, charset):
        cue = _cue_before(text, start, reached)
        quote = text[end : end + 1] if text.startswith((b'"', b"'"), end) else b""
        change = (len(cue), len(cue) + end - start, len(plain))
        passages.append(DecodedPassage(start - len(cue), cue + plain + quote, [change]))
        reached = end
    # The text's last words stay last, because they may be the cue for the next message.
    if passages and (cue := _cue_before(text, len(text), reached)).strip():
        passages.append(DecodedPassage(len(text) - len(cue), cue, ()))
    return passages


def joined(passages: Sequence[DecodedPassage]) -> bytes:
    return SEPARATOR + SEPARATOR.join([each.text for each in passages])


def before_decoding(passages: Sequence[DecodedPassage], spans: Sequence[Span]) -> list[Span]:
    """Where spans of the joined passages are in the text. Each is cut to the passage in which it ends."""
    starts = list(accumulate((len(each.text) + len(SEPARATOR) for each in passages), initial=len(SEPARATOR)))
    owners = [max(0, bisect_right(starts, end - 1, hi=len(passages)) - 1) for _, end in spans]
    inside: dict[int, list[Span]] = {}
    for at, (start, end) in zip(owners, spans, strict=True):
        first, last = (min(max(0, offset - starts[at]), len(passages[at].text)) for offset in (start, end))
        inside.setdefault(at, []).append((first, last))
    found = {at: iter(traced(own, passages[at].changes)) for at, own in inside.items()}
    sources = ((passages[at].start, *next(found[at])) for at in owners)
    return [(offset + min(start, end), offset + end) for offset, start, end in sources]


def _windows_with_signs(text: bytes) -> tuple[list[Span], list[Span]]:
    windows: tuple[list[Span], list[Span]] = ([], [])
    for start in range(0, len(text), _WINDOW):
        for sign in _SIGNS.matching(text[start : start + _WINDOW + _OVERLAP]):
            windows[sign].append((start, min(len(text), start + _WINDOW + _OVERLAP)))
    return windows


def _declared_charset(text: bytes) -> str:
    """For bytes that are not UTF-8."""
    found = _DECLARED.search(text, 0, 8 * _WINDOW)
    return text[slice(*found.span(1))].decode().lower() if found else "cp1252"


def _cue_before(text: bytes, end: int, earliest: int) -> bytes:
    start = max(earliest, end - _LONGEST_CUE)
    found = _CUE.match(text[start:end][::-1] + (b"0" if start > earliest else b""))
    return found[0][::-1] if found else b""


def _quoted_lines(text: bytes, windows: Sequence[Span]) -> Iterator[Span]:
    """The lines that have a sign of quoted-printable. Those that are close are joined, with what lies between."""
    first = last = at = 0
    for window, edge in windows:
        at = max(at, window)
        while at < edge and (sign := _QUOTED.search(text, at, edge)):
            start, at = sign.span()
            if _is_padding(text, start + 1):
                continue
            if not last or start - last > _CONTEXT:
                if last:
                    yield first, last
                first = _line_start(text, start)
                first -= len(_cue_before(text, first, min(first, last)))
            last = _line_end(text, at)
            at = max(at, last - 4)  # the line may end in a soft break
    if last:
        yield first, last


def _is_padding(text: bytes, at: int) -> bool:
    """Whether the `=` there only looks like a soft line break."""
    if not text.startswith((b"=\n", b"=\r\n"), at):
        return False
    line = text[max(0, at - _CONTEXT) : at + 1].rpartition(b"\n")[2]
    return len(line) not in _MAIL_WIDTHS and _PADDED.match(line[::-1]) is not None


def _line_start(text: bytes, at: int) -> int:
    earliest = max(0, at - _CONTEXT)
    if (start := text.rfind(b"\n", earliest, at) + 1) or not earliest:
        return start
    blank = _BLANK.search(text, earliest, at)
    return blank.end() if blank else _character_start(text, earliest)


def _line_end(text: bytes, at: int) -> int:
    latest = at + _CONTEXT
    if (end := text.find(b"\n", at, latest)) >= 0:
        return end
    blank = _BLANK.search(text, latest, latest + _CONTEXT)
    return blank.start() if blank else _character_start(text, min(len(text), latest + _CONTEXT))


def _character_start(text: bytes, at: int) -> int:
    while 0 < at < len(text) and text[at] & 0xC0 == 0x80:
        at -= 1
    return at


def _unquoted(text: bytes, start: int, end: int, charset: str) -> DecodedPassage:
    changes: list[Change] = []

    def decoded(escape: re.Match[bytes]) -> bytes:
        pause()
        if _is_padding(text, start + escape.start()):
            return escape[0]
        plain = _encoded_word(escape, charset) if escape[2] else _in_utf8(binascii.a2b_qp(escape[0]), charset)
        changes.append((*escape.span(), len(plain)))
        return plain

    return DecodedPassage(start, _ESCAPE.sub(decoded, text[start:end]), changes)


def _encoded_word(word: re.Match[bytes], charset: str) -> bytes:
    try:
        data = binascii.a2b_qp(word[3], header=True) if word[2] in b"Qq" else binascii.a2b_base64(word[3] + b"==")
    except binascii.Error:
        return word[0]
    return _in_utf8(data, word[1].decode().lower() if word[1] else charset)


def _in_utf8(data: bytes, charset: str) -> bytes:
    try:
        data.decode()
    except UnicodeDecodeError:
        return data.decode(charset, "replace").encode()
    return data
