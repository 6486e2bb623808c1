"""Where a text only says who wrote some software: git's headers and trailers, manifests, and copyright lines.

Each form needs its surroundings, since a mail has a `From:` too, and a review has an `author`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from classifiers.heuristic.json_manifests import JsonManifests
from classifiers.heuristic.scanner import Pattern
from classifiers.lanes import INLINE_BYTES, aside, pause
from classifiers.spans import Span

# What a viewer, grep, a diff or git's graph puts before a line.
_MARGIN = r"(?:[\w./-]+:\d+:|[ ]*\d+(?: ?\t|→|:| ?\|))?"
_LEAD = rf"{_MARGIN}[ \t|*/\\+>-]*"
_IN_COMMENT = rf"""{_MARGIN}(?:[ \t|*/\\+>#;%!<"'`.-]|dnl )*"""
_LINE = rf"[^\n]*\n{_LEAD}"
_ANY_LINES = r"(?:[^\n]*\n)*?"
_WORD = r"[^\s<>:;]+"
_NAME = rf"{_WORD}(?: {_WORD}){{0,5}}"
_MAILBOX = r"<[^<>\n]*>"
_SIGNATURE = rf"(?:{_NAME} +)?{_MAILBOX}"
_HASH = "[0-9a-f]{7}[0-9a-f]*"
_TRAILER = r"(?i:(?:signed-off|co-authored|co-developed|reviewed|acked|tested|reported|suggested|helped|approved)-by):"
_ROLE = r"(?:author|maintainer)"
_QUOTED = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_QUOTED_LIST = rf"(?:{_QUOTED}|[\[(](?:{_QUOTED}|[^\[\]()\"'])*[\])])"

# A holder is capitalised words, so that the sentence after a notice is no part of it.
_HOLDER_WORD = (
    r"(?:(?:\p{Lu}\.)+|(?:Inc|Ltd|Co|Corp|Jr|Sr|Dr|al)\.|[\p{Lu}\p{Lo}][\pL\pN'-]*|<[^<>\s]*>|\([^()\s]*\)|\"\pL+\""
    r"|[\w.+-]+@[\w.-]*\w|https?://\S*\w/?|[\d-]+|&|-|and|by|et|the|other|others|contributors|authors"
    r"|van|von|de[nrl]?|d[aiu]|dos|l[ae]|te[nr])"
)
_HOLDERS = rf"(?:{_HOLDER_WORD}|[\pL\pN_-]+)(?:,? +{_HOLDER_WORD})*"
_YEARS = r"(?:19|20)\d\d(?:[ ,-]+(?:\d+|(?i:present|now)))*"
_SIGN = r"(?:\([cC]\)|©|&copy;)"
_NOTICE = (
    r"(?:(?:(?:Portions|Parts|(?:Original|Modified) (?:code|work)) )?"
    rf"(?i:copyright)(?::? *{_SIGN}(?: *{_YEARS})?|:? +{_YEARS}|:)"
    rf"|{_SIGN} *(?:Copyright +)?{_YEARS}|SPDX-FileCopyrightText:)[,:]? *"
)
_CLAUSE_END = r"(?:[.,;]|[ \t]*(?:$|\r|[|*\"'(<]|-->|All [rR]ights))"


class _Form(NamedTuple):
    # Its groups hold the credits.
    pattern: str
    # If given, the pattern counts only within a match of this one.
    within: str | None = None


_GIT = (
    # log and show
    _Form(
        rf"^{_LEAD}(?:commit {_HASH}|tag \S){_LINE}(?:(?:Merge:|gpg:|Good |Reflog){_LINE})*"
        rf"(?:Author|Tagger): +({_NAME}(?: +{_MAILBOX})?)(?:[ \r]*\n{_LEAD}Commit: +({_SIGNATURE}))?"
    ),
    _Form(
        rf"^{_LEAD}(?:Author|Commit): +({_SIGNATURE}){_LINE}(?:Author|Commit)?Date: +[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} \d"
    ),
    _Form(rf"^{_LEAD}Commit: +({_SIGNATURE}){_LINE}CommitDate:"),
    _Form(rf"^{_LEAD}(?:author|committer|tagger) ({_SIGNATURE}) \d+ [+-]\d{{4}}"),
    # The two one-line formats that most people use.
    _Form(rf"^{_LEAD}{_HASH} (?:- ({_NAME}), \d+ \w+(?:, \d+ \w+)? ago|[^\n]* ago\) <({_NAME})>)"),
    # blame
    _Form(rf"^{_LEAD}\^?{_HASH}(?: +[^\s(]+)*\s\( *({_NAME}|{_MAILBOX})[ \t]+\d{{4}}-\d\d-\d\d[^\n)]*\d\)"),
    _Form(rf"^{_LEAD}(?:author|committer) ({_NAME})[ \r]*\n{_LEAD}(?:author|committer)-mail ({_MAILBOX})"),
    # shortlog
    _Form(rf"^({_NAME}(?: {_MAILBOX})?) \(\d+\):[ \r]*\n {{6}}\S"),
    # A patch's sender, whose name may be encoded over two lines.
    _Form(rf"^{_LEAD}From {_HASH} Mon Sep 17 00:00:00 2001\s*\n{_LEAD}From: ([^\n<>]*(?:\n [^\n<>]*)?{_MAILBOX})"),
    _Form(rf"^{_LEAD}From: ({_SIGNATURE}){_LINE}(?:Date: {_LINE})?Subject: \[(?:RFC )?PATCH\b"),
    _Form(rf"""(?:^{_LEAD}|(?:-m|--trailer) +["']){_TRAILER} *({_SIGNATURE})"""),
    _Form(rf"^{_LEAD}(?i:signed-off-by|co-authored-by): *({_NAME})[ \r]*$"),
    _Form(rf"^{_LEAD}Cc: ({_SIGNATURE})", within=rf"(?:^{_LEAD}Cc: [^\n]*\n)+{_LEAD}{_TRAILER}"),
)
_MANIFESTS = (
    # pyproject.toml, Cargo.toml and setup.cfg, up to the next table
    _Form(
        rf"^{_LEAD}{_ROLE}s?(?:[_-]email)? *= *(\[(?:{_QUOTED}|[^\[\]\"'])*\]|[^\n]*)",
        within=rf"^{_LEAD}\[(?:project|(?:workspace\.)?package|tool\.poetry|(?:tool\.flit\.)?metadata)\]"
        rf"{_ANY_LINES}(?:{_LEAD}\[[\w\[]|[^\n]*\z)",
    ),
    _Form(rf"^{_LEAD}\[\[project\.{_ROLE}s\]\]((?:\s*\n{_LEAD}(?:name|email) *= *{_QUOTED})+)"),
    # setup.py and gemspecs, up to the end of the call
    _Form(
        rf"\b(?:{_ROLE}s?(?:_email)?|\w+\.email) *= *u?({_QUOTED_LIST})",
        within=rf"(?:\bsetup\(|Gem::Specification\.new){_ANY_LINES}(?:{_MARGIN}[+-]?(?:\)|end\b)|[^\n]*\z)",
    ),
    _Form(rf"^{_LEAD}__(?:{_ROLE}s?|(?:{_ROLE}_)?email|credits|copyright)__ *= *u?({_QUOTED_LIST})"),
    # pom.xml, .nuspec, .csproj and package.xml
    _Form(
        r"(?s)<(?:developer|contributor)>(.*?)</(?:developer|contributor)>"
        rf"|<(?i:{_ROLE}s?|owners)(?: email=({_QUOTED}))?>([^<]*)</",
        within=r"(?s)<(?:project[ >].*?<(?:modelVersion|artifactId)>|package (?:xmlns|format)=|Project Sdk=)"
        r".*?(?:</(?i:project|package)>|\z)",
    ),
    # METADATA, `pip show`, Debian's control files and R's DESCRIPTION, up to the end of the fields
    _Form(
        rf"^{_LEAD}(?:(?:Original-)?Maintainer|Author|Uploaders)(?i:-email)?: ([^\n]*)",
        within=rf"^{_LEAD}(?:Metadata-Version: \d|(?:Package|Source): [a-z0-9][\w.+-]*[ \r]*$"
        rf"|Name: \S+[ \r]*\n{_LEAD}Version: \d){_ANY_LINES}(?:{_MARGIN}[ \r]*\n|[^\n]*\z)",
    ),
    # Helm's Chart.yaml
    _Form(
        rf"^{_MARGIN}[+-]?maintainers:((?:\s*\n{_LEAD}(?:name|email|url): [^\n]*)+)",
        within=rf"^{_MARGIN}[+-]?apiVersion: v[12][ \r]*${_ANY_LINES}(?:---|```|[^\n]*\z)",
    ),
    _Form(rf"^{_LEAD}(?:MAINTAINER +({_SIGNATURE})|LABEL +(?:maintainer|[\w.]+\.image\.authors)= ?({_QUOTED}))"),
    # Debian's changelog
    _Form(rf"^{_MARGIN}[+-]? -- ({_SIGNATURE})  \w{{3}}, "),
)
_LICENCES = (
    _Form(
        rf"(?:^{_IN_COMMENT}(?:@|License: )?|\| ){_NOTICE}({_HOLDERS}(?:,?[ \r]*\n{_LEAD}{_YEARS},? {_HOLDERS})*)"
        + _CLAUSE_END
    ),
    # Without a year or a sign, only the address shows that it is a notice.
    _Form(rf"^{_IN_COMMENT}(?:Original (?:code|work) )?Copyright ((?:{_HOLDER_WORD} )+{_MAILBOX})"),
    _Form(rf"^{_IN_COMMENT}(?:@author:?|(?:module|section)author::) +({_HOLDERS}){_CLAUSE_END}"),
    _Form(rf"^{_MARGIN}[ \t+-]*(?:#|//|;+| \*) *(?:Authors?:|Maintainer:|Written by) +({_SIGNATURE})"),
    _Form(rf"\b(?:MIT|ISC|BSD|Apache)[^\s©]* © \[?({_HOLDERS})"),
    # The address in the notice of the GNU licences.
    _Form(r"(?s)((?:51\W+Franklin\W+(?:St|Street)|59\W+Temple\W+Place|675\W+Mass\W+Ave)\b[^\n]*)", within=(
        r"Free[\W\d]+Software[\W\d]+Foundation,(?:[\W\d]+Inc\.)?[\W\d]+[A-Z]\w+\W+(?:St|Street|Place|Ave)\b"
        r"(?:\W+(?:Fifth|Floor|Suite|Boston|Cambridge|MA|USA|\d+))*"
    )),
)  # fmt: skip
# `git shortlog -s` counts commits the way that `cat -n` counts lines.
_COUNTED_LINES = r"(?:^(?: {5}\d| {4}\d\d| {3}\d{3}| {2}\d{4}| \d{5}) ?\t[^\n]*\n?)+"
_COUNTED_NAME = re.compile(rf" *(\d+) ?\t{_NAME}(?: {_MAILBOX})?[ \r]*".encode())
# JSON amid other text is scanned as it is written, too. A string in it begins a line. Each offset is kept.
_IN_A_STRING = {b'": "': b"\n", b'":"': b"\n", b"\\r\\n": b"\n", b"\\n": b"\n", b"\\t": b"\t", b'\\"': b'"'}


class Authorship:
    """Finds the credits in a text. It is slow to compile, so it is made only for resources that ask for it."""

    def __init__(self) -> None:
        self._forms = [
            (Pattern(f"(?m){pattern}"), Pattern(f"(?m){within}") if within else None)
            for pattern, within in (*_GIT, *_MANIFESTS, *_LICENCES)
        ]
        self._counted_lines = Pattern(f"(?m){_COUNTED_LINES}")
        self._decoded_sender = Pattern(rf"(?m)\x00\n+(?:{_LEAD}From: )?({_SIGNATURE})")
        self._json = JsonManifests()

    def credits_in(self, text: bytes) -> list[Span]:
        """In order, and none overlaps another."""
        lines = text
        for written, meant in _IN_A_STRING.items():
            pause()
            lines = lines.replace(written, meant.rjust(len(written)))
        # These patterns have no greatest length, so they cannot be run on windows.
        found = aside(lambda: list(self._in_lines(lines))) if len(text) > INLINE_BYTES else self._in_lines(lines)
        joined: list[Span] = []
        for start, end in sorted([*found, *self._json.credits_in(text)]):
            if joined and start < joined[-1][1]:
                joined[-1] = joined[-1][0], max(end, joined[-1][1])
            else:
                joined.append((start, end))
        return joined

    def _in_lines(self, text: bytes) -> Iterator[Span]:
        encoded = set()
        for pattern, within in self._forms:
            for stretch in within.spans(text) if within else [(0, len(text))]:
                for start, end in _groups(pattern, text, *stretch):
                    yield start, end
                    if text.startswith(b"=?", start):
                        encoded.add(text[start:end].rpartition(b"<")[2])
        # A header with encoded words is read again, decoded, after the text and apart from its patch.
        for start, end in _groups(self._decoded_sender, text, 0, len(text)) if encoded else ():
            if text[start:end].rpartition(b"<")[2] in encoded:
                yield start, end
        blocks = list(self._counted_lines.spans(text))
        if all(_is_a_shortlog(text[start:end].splitlines()) for start, end in blocks):
            yield from blocks


def _groups(pattern: Pattern, text: bytes, at: int, end: int) -> Iterator[Span]:
    while match := pattern.search(text, at, end):
        spans = [span for group in range(1, (match.lastindex or 0) + 1) if (span := match.span(group))[0] >= 0]
        yield from spans
        # What follows the last group may begin the next match.
        at = spans[-1][1]


def _is_a_shortlog(counted: list[bytes]) -> bool:
    lines = [_COUNTED_NAME.fullmatch(line) for line in counted]
    counts = [int(line[1]) for line in lines if line]
    steps = [later - earlier for earlier, later in pairwise(counts)]
    # Also those of one line that grep picked, and of several files in a row.
    are_line_numbers = all(step > 0 for step in steps) or 2 * steps.count(1) > len(steps)
    return len(counts) == len(lines) and not are_line_numbers


class Credits:
    """The credits in the texts of one request, worked out once a match needs them."""

    def __init__(self, authorship: Authorship | None) -> None:
        self._authorship = authorship
        self._known: dict[bytes, list[Span]] = {}

    def hold(self, text: bytes, span: Span) -> bool:
        if (known := self._known.get(text)) is None:
            known = self._known[text] = self._authorship.credits_in(text) if self._authorship else []
        at = bisect_right(known, span[0], key=lambda each: each[0])
        return at > 0 and span[1] <= known[at - 1][1]
