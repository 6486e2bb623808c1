"""What the compiler has to say about the resources."""

import difflib
from collections.abc import Iterable
from typing import Literal

import msgspec

Level = Literal["error", "warning"]


class Diagnostic(msgspec.Struct, frozen=True, omit_defaults=True):
    level: Level
    message: str
    hint: str = ""
    resource: str = ""  # `Kind namespace/name`
    field: str = ""
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        headline = ": ".join(part for part in (place, self.level, self.resource, self.field, self.message) if part)
        return f"{headline}\n  hint: {self.hint}" if self.hint else headline


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.casefold(): choice for choice in sorted(choices)}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[close[0]] if close else None


def suggestion(word: str, choices: Iterable[str], otherwise: str = "define it, or remove this reference") -> str:
    known = sorted(choices)
    if close := nearest(word, known):
        return f"did you mean {close!r}?"
    return f"use one of: {', '.join(known)}" if known else otherwise
