"""What every command shares: exit codes, common options and printing."""

import sys
from enum import IntEnum
from pathlib import Path
from typing import Annotated, NoReturn

import msgspec
import typer


class Exit(IntEnum):
    FAILED = 1  # the input or the run
    USAGE = 2
    ANSWER_IS_NO = 3


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PolicyPaths = Annotated[list[Path], typer.Option("--policy", help="A resource file or folder. Repeatable.")]


def fail(message: str, code: Exit = Exit.FAILED) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise typer.Exit(code)


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value), indent=2).decode())


def printable(text: str) -> str:
    """Spells out control characters, so that a name that a caller chose cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
