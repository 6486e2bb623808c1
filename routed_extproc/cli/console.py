"""What every command shares: exit codes, common options and printing."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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


@contextmanager
def failing_on(*errors: type[Exception], code: Exit = Exit.FAILED) -> Iterator[None]:
    """For errors whose text is written for the user."""
    try:
        yield
    except errors as error:
        fail(str(error), code)


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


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


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(_one_line(line))


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Never wraps or cuts, so that an id can be copied and a row found with grep."""
    from rich.cells import cell_len  # late, since most commands print no table

    cells = [list(heads), *([_one_line("-" if cell in (None, "") else str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()


def _one_line(text: str) -> str:
    """A line break in a name must not pass for a line of ours."""
    return printable(text).replace("\n", "\\n")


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
