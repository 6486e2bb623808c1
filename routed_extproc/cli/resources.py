"""Resource files for commands: compiled, or else explained on the way out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from classifiers.interface import SetupError
from decision.snapshot import Snapshot
from routed_extproc.cli.console import Exit, fail, printable
from routed_extproc.offline.evaluator import OfflineRouter
from routed_extproc.snapshots.files import load


def load_snapshot(paths: list[Path]) -> Snapshot:
    compiled = load(paths)
    for diagnostic in compiled.diagnostics:
        print(printable(str(diagnostic)), file=sys.stderr)
    if compiled.snapshot is None:
        raise typer.Exit(Exit.FAILED)
    return compiled.snapshot


@contextmanager
def offline_router(paths: list[Path]) -> Iterator[OfflineRouter]:
    try:
        router = OfflineRouter(load_snapshot(paths))
    except SetupError as error:
        fail(str(error))
    with router:
        yield router
