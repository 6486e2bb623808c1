"""What the compiler has to say about the resources."""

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


class Missing(Diagnostic, frozen=True):
    """An error that adding another resource would mend."""


class Blank(Diagnostic, frozen=True):
    """The error for a field that has nothing after its colon."""
