"""Users' files of one JSON value a line."""

import json
from collections.abc import Iterator
from pathlib import Path


def json_lines(path: Path, fault: type[Exception]) -> Iterator[tuple[str, object]]:
    """Each value, with its file and line. Raises `fault`, with a message that says where and quotes no text."""
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield (where := f"{path}:{number}"), _parse(line, where, fault)
    except OSError as error:
        raise fault(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise fault(f"{path}: not UTF-8 text; save it as UTF-8, uncompressed") from None


def _parse(line: str, where: str, fault: type[Exception]) -> object:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise fault(f"{where}: not JSON ({error.msg}, column {error.colno}); write one object a line") from None
    except (RecursionError, ValueError):
        raise fault(f"{where}: nested too deeply, or holds too long a number") from None
