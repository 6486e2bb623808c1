"""Fetches a model file, showing progress on a terminal."""

from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from classifiers import artifacts
from routed_extproc.cli.console import printable


def fetch(uri: str) -> Path:
    """Raises `SetupError`."""
    console, name = Console(stderr=True), uri.partition("@sha256:")[0].partition("?")[0].rpartition("/")[2]
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(printable(name), total=None)
        return artifacts.fetch(uri, lambda received, total: progress.update(task, completed=received, total=total))
