"""Finds resource files and compiles them."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from classifiers.confidence import HIGHEST_CONFIDENCE
from decision.compiler import Compiled, Diagnostic, Document, compile_documents, parse

SUFFIXES = (".yaml", ".yml", ".json")
MAX_FILE_BYTES = 8 * 2**20

_log = logging.getLogger(__name__)


def load(paths: Iterable[Path]) -> Compiled:
    return compile_resources(*read_documents(paths))


def compile_resources(documents: Iterable[Document], unreadable: Iterable[Diagnostic] = ()) -> Compiled:
    return compile_documents(documents, HIGHEST_CONFIDENCE, unreadable)


def surviving_faults(compile_them: Callable[[], Compiled]) -> Compiled:
    """For servers. No edit may take one down, even an edit that finds a fault in the compiler."""
    try:
        return compile_them()
    except Exception as error:
        _log.exception("the compiler failed")
        return Compiled(None, (Diagnostic("error", f"the resources could not be compiled: {type(error).__name__}"),))


def read_documents(paths: Iterable[Path]) -> tuple[list[Document], list[Diagnostic]]:
    documents: list[Document] = []
    problems: list[Diagnostic] = []
    seen: set[Path] = set()
    for path in paths:
        try:
            for file in files_under(path, seen):
                parsed, faults = _read(file)
                documents += parsed
                problems += faults
        except OSError as error:
            file_name = str(error.filename or path)
            problems.append(Diagnostic("error", f"cannot be read: {error.strerror}", "check the path", file=file_name))
    return documents, problems


def files_under(path: Path, seen: set[Path]) -> Iterator[Path]:
    """Each file once, however many paths and links lead to it. Hidden entries, such as `..data`, are skipped."""
    if (real := Path(os.path.realpath(path))) in seen:
        return
    seen.add(real)
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith(".") and (child.is_dir() or child.suffix.lower() in SUFFIXES):
            yield from files_under(child, seen)


def _read(file: Path) -> tuple[list[Document], list[Diagnostic]]:
    with file.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        return [], [Diagnostic("error", "is larger than 8 MiB", "split it", file=str(file))]
    return parse(str(file), content)
