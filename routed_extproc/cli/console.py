"""What every command shares: exit codes, common options and printing."""

import re
import sys
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

import msgspec
import typer

T = TypeVar("T")

# Controls and marks of direction that JSON lets stand, and that a terminal may obey.
_STEERING = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Exit(IntEnum):
    FAILED = 1  # the input or the run
    USAGE = 2
    ANSWER_IS_NO = 3


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def resources_option(text: str = "A resource file or folder.", **settings: Any) -> Any:
    """`--policy` is routeD's name for it."""
    return typer.Option("--resources", "--policy", help=f"{text} Repeatable.", **settings)


Resources = Annotated[list[Path], resources_option()]
OptionalResources = Annotated[list[Path] | None, resources_option()]
ResourceArguments = Annotated[list[Path] | None, typer.Argument(metavar="PATH", help="The same as --resources PATH.")]


def resource_paths(options: list[Path] | None, arguments: list[Path] | None) -> list[Path]:
    return [*(options or ()), *(arguments or ())] or fail("name the resources with --resources PATH", Exit.USAGE)


def fail(message: str, code: Exit = Exit.FAILED) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise typer.Exit(code)


def print_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    print(_STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def write_file(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        fail(f"{path}: {error.strerror}")


def printable(text: str) -> str:
    """Spells out control characters, so that a name that a caller chose cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def counted(items: Iterable[T], noun: str, every: int = 500) -> Iterator[T]:
    """Shows a running count on a terminal, for work whose length is not known."""
    if not sys.stderr.isatty():
        yield from items
        return
    for count, item in enumerate(items, 1):
        if count % every == 0:
            print(f"{count:,} {noun}", end="\r", file=sys.stderr)
        yield item
    print("\x1b[K", end="", file=sys.stderr)
