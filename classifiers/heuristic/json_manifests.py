"""The authors in package.json and its like, as a tool shows the file: perhaps cut, numbered or inside other text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from classifiers.heuristic.scanner import Pattern
from classifiers.lanes import pause
from classifiers.spans import Span

_ROLES = (b"author", b"authors", b"contributors", b"maintainers", b"_npmUser", b"bugs")
_OF_A_PERSON = (b"name", b"email", b"url", b"web", b"homepage", b"twitter", b"github", b"githubUsername", b"role")
# An object is a manifest if it has two of these keys. `version` counts only with a value such as 1.2.3.
_MARKS = (
    *(b"version", b"license", b"licenses", b"main", b"exports", b"bin", b"engines", b"scripts", b"repository"),
    *(b"dependencies", b"devDependencies", b"peerDependencies", b"require", b"autoload", b"dist"),
)
# With the marks, the keys that stand beside a manifest's people and hardly beside a review's author. Some are scripts.
_FURTHER_KEYS = (b"keywords", b"homepage", b"files", b"funding", b"directories", b"publishConfig", b"test", b"lint")
_ENOUGH_MARKS = 2
# Past these it is no manifest, and would only fill the memory.
_DEEPEST, _MOST_STRINGS = 64, 4096
_BESIDE = 200
# In place of a key whose value has been read.
_USED = b""
_VERSION = re.compile(rb"v?\d+\.\d+\.\d")
_TOKEN = re.compile(rb'"((?>[^"\\\n]|\\.){0,2000}+)"( *:)?|[\[\]{}]')
_ESCAPED_QUOTE = re.compile(rb'\\{1,7}"')


def _any(words: tuple[bytes, ...]) -> str:
    return f"(?:{b'|'.join(words).decode()})"


@dataclass(slots=True)
class _Open:
    """An object or a list that has begun."""

    # The key whose value comes next. A list has none.
    key: bytes | None = None
    marks: set[bytes] = field(default_factory=set)
    # Its strings that describe people if it is the value of a role, and those that are its own roles' values.
    people: list[Span] = field(default_factory=list)
    credits: list[Span] = field(default_factory=list)

    def add_key(self, key: bytes) -> None:
        self.key = key
        if key in _MARKS and key != b"version":
            self.marks.add(key)

    def add_string(self, string: bytes, span: Span) -> None:
        if self.key == b"version" and _VERSION.match(string):
            self.marks.add(b"version")
        elif self.key in _ROLES:
            self.credits.append(span)
        elif (self.key is None or self.key in _OF_A_PERSON) and len(self.people) < _MOST_STRINGS:
            self.people.append(span)
        self.key = self.key and _USED

    def add_nested(self, closed: "_Open") -> None:
        if self.key in _ROLES:
            self.credits += closed.people
        elif self.key is None and closed.key is not None:  # an object in a list
            self.people += closed.people[: max(0, _MOST_STRINGS - len(self.people))]
        self.key = self.key and _USED

    def proven(self) -> list[Span]:
        return self.credits if len(self.marks) >= _ENOUGH_MARKS else []


class JsonManifests:
    def __init__(self) -> None:
        self._role = Pattern(rf'"{_any(_ROLES)}" *:')
        self._escaped_role = Pattern(rf'\\"{_any(_ROLES)}\\+" *:')
        # The reader gives whole JSON that holds an escape as its keys and values, one on each line.
        person = rf"{_any(_OF_A_PERSON)}\n[^\n]*|[^\n]*[ @][^\n]*"
        people = rf"(?:\n(?:{person})|\nauthor$)+"
        self._flat_role = Pattern(rf"(?m)^(?:{_any(_ROLES)}{people}|author\n[^\n]*)")
        self._flat_mark = Pattern(rf"(?m)^(?:version\nv?\d+\.\d+\.\d|{_any(_MARKS[1:])}$)")
        key = _any((*_MARKS, *_FURTHER_KEYS))
        # A key with its value, a dependency's version, or a repository's address.
        self._flat_before = Pattern(rf"(?:\n{key}\n[^\n]*|\n[~^]?\d+\.\d+\.\d+|\.git)\n\z")
        self._flat_after = Pattern(rf"\A\n{key}\n")

    def credits_in(self, text: bytes) -> Iterator[Span]:
        if self._role.search(text):
            yield from _in_json(text)
        if self._escaped_role.search(text):
            yield from _in_json(_unescaped(text))
        yield from self._in_flat(text)

    def _in_flat(self, text: bytes) -> Iterator[Span]:
        """The nesting is lost, so a role counts only beside a manifest's keys, and once for each version."""
        if not (roles := [role for run in self._flat_runs(text) for role in run]):
            return
        marks = [text[start:end].partition(b"\n")[0] for start, end in self._flat_mark.spans(text)]
        if len(set(marks)) >= _ENOUGH_MARKS:
            left = dict.fromkeys(_ROLES, max(1, marks.count(b"version")))
            for start, end in roles:
                left[role := text[start:end].partition(b"\n")[0]] -= 1
                if left[role] >= 0:
                    yield start, end

    def _flat_runs(self, text: bytes) -> Iterator[list[Span]]:
        """Roles that follow each other, if a manifest's key stands before or after them."""
        runs: list[list[Span]] = []
        for start, end in self._flat_role.spans(text):
            if not (runs and runs[-1][-1][1] + 1 == start):
                runs.append([])
            runs[-1].append((start, end))
        for run in runs:
            start, end = run[0][0], run[-1][1]
            before, after = text[max(0, start - _BESIDE) : start], text[end : end + _BESIDE]
            if self._flat_before.search(before) or self._flat_after.search(after):
                yield run


def _unescaped(text: bytes) -> bytes:
    """JSON that was written into a string, with each offset kept."""

    def quote(found: re.Match[bytes]) -> bytes:
        pause()
        return b'"'.rjust(len(found[0]))

    return _ESCAPED_QUOTE.sub(quote, text).replace(b"\\n", b" \n")


def _in_json(text: bytes) -> Iterator[Span]:
    # The first stands for an object whose beginning was cut off.
    stack = [_Open()]
    # Where a string that holds JSON was unescaped, its opening quote would pair with the first key's.
    for token in _TOKEN.finditer(text.replace(b'"{"', b' {"').replace(b'"{ "', b' { "')):
        pause()
        if token[2]:
            stack[-1].add_key(token[1].rstrip())
        elif token[1] is not None:
            stack[-1].add_string(token[1], token.span(1))
        elif token[0] in b"[{":
            if len(stack) > _DEEPEST:
                return
            stack.append(_Open())
        else:
            closed = stack.pop()
            yield from closed.proven()
            stack = stack or [_Open()]
            stack[-1].add_nested(closed)
    for each in stack:
        yield from each.proven()
