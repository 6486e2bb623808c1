"""Resources in, a snapshot and every diagnostic out."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from decision.compiler.catalogue import collect
from decision.compiler.diagnostics import Diagnostic
from decision.compiler.documents import Document, parse
from decision.compiler.errors import errors
from decision.compiler.lowering import lower
from decision.compiler.warnings import warnings
from decision.snapshot import Snapshot
from decision.vocabulary import Entity

__all__ = ["Compiled", "Diagnostic", "Document", "compile_documents", "parse"]


class Compiled(Struct, frozen=True):
    snapshot: Snapshot | None  # None when any diagnostic is an error
    diagnostics: tuple[Diagnostic, ...]


def compile_documents(
    documents: Iterable[Document], detectable: Mapping[Entity, float], unreadable: Iterable[Diagnostic] = ()
) -> Compiled:
    """`detectable` is the highest confidence that the detectors report; `unreadable`, errors from reading files."""
    catalogue, problems = collect(documents)
    # If a file is unreadable, skip the reference checks: they would report all its resources as missing.
    problems += list(unreadable) or errors(catalogue)
    snapshot = None if problems else Snapshot(lower(catalogue))
    if snapshot:
        problems += warnings(catalogue, snapshot, detectable)
    return Compiled(snapshot, tuple(sorted(problems, key=lambda each: (each.file, each.line, str(each)))))
