"""Compiles resource files for a command, or prints their errors and exits."""

import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from classifiers.interface import SetupError
from decision.compiler import Diagnostic, Document
from decision.snapshot import Snapshot
from routed_extproc.cli.console import Exit, failing_on, printable
from routed_extproc.offline.router import OfflineRouter
from routed_extproc.snapshots.files import compile_resources, read_documents


def stop_on_errors(diagnostics: Sequence[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        print(printable(str(diagnostic)), file=sys.stderr)
    if any(diagnostic.level == "error" for diagnostic in diagnostics):
        raise typer.Exit(Exit.FAILED)


def load_documents(paths: list[Path]) -> tuple[Snapshot, list[Document]]:
    documents, unreadable = read_documents(paths)
    compiled = compile_resources(documents, unreadable)
    stop_on_errors(compiled.diagnostics)
    assert compiled.snapshot is not None
    return compiled.snapshot, documents


def load_snapshot(paths: list[Path]) -> Snapshot:
    return load_documents(paths)[0]


def router_for(snapshot: Snapshot, upstream: bool = False) -> OfflineRouter:
    with failing_on(SetupError):
        return OfflineRouter(snapshot, upstream)


def offline_router(paths: list[Path], upstream: bool = False) -> OfflineRouter:
    return router_for(load_snapshot(paths), upstream)
