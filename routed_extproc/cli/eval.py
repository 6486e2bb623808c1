"""`routedctl eval`: scores the classifiers on labelled JSONL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

from classifiers.evaluation import Classify, EvaluationError, Report, Row, Score, evaluate, read_rows
from classifiers.heuristic import Heuristics
from classifiers.heuristic.scanner import ScanError
from classifiers.texts import Source
from routed_extproc.cli.console import AsJson, fail, failing_on, print_json, printable, resources_option

app = typer.Typer()


@app.command("eval")
def score(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="JSONL: `text`, and any of `types`, `label` and `injection`.")
    ],
    resources: Annotated[
        list[Path] | None, resources_option("Score the classifiers of these resources, not the built-in rules.")
    ] = None,
    source: Annotated[Source, typer.Option(help="Whose message each text is sent as.")] = Source.USER,
    as_json: AsJson = False,
) -> None:
    """Score the classifiers on labelled texts. Rows without labels give alarm rates."""
    # A bad line should stop the run before the slow part starts.
    sets = {str(file): _read(file) for file in files}
    with _classifier(resources) as classify:
        reports = {name: _evaluate(name, classify, rows, source) for name, rows in sets.items()}
    if as_json:
        print_json(reports)
    else:
        for name, report in reports.items():
            _print_report(name, report)


def _read(file: Path) -> list[Row]:
    with failing_on(EvaluationError):
        return list(read_rows(file)) or fail(f"{file}: holds no rows")


@contextmanager
def _classifier(resources: list[Path] | None) -> Iterator[Classify]:
    if resources:
        from routed_extproc.cli.resources import offline_router

        with offline_router(resources) as router:
            yield router.classify
    else:
        yield Heuristics().scan


def _evaluate(name: str, classify: Classify, rows: list[Row], source: Source) -> Report:
    console = Console(stderr=True)
    progress = track(rows, "Classifying", console=console, transient=True, disable=not console.is_terminal)
    try:
        return evaluate(classify, progress, source)
    except (EvaluationError, ScanError) as error:
        fail(f"{name}: {error}")


def _print_report(name: str, report: Report) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"{printable(name)}: {report.rows} rows", style="bold", soft_wrap=True)
    injection = {"injection": report.injection} if report.injection else {}
    for heading, scores in (("Entity", report.entities), ("Task", report.tasks), ("Risk", injection)):
        if scores:
            console.print(_scores(heading, scores))
    if report.task_macro_f1 is not None:
        console.print(f"Task macro-F1: {report.task_macro_f1:.3f}\n")
    if report.alarms:
        table = _table("Without a label", "Alarms", "Rows", "Rate")
        for kind, rate in report.alarms.items():
            table.add_row(kind, str(rate.alarms), str(rate.rows), f"{rate.rate:.2%}")
        console.print(table)


def _scores(heading: str, scores: dict[str, Score]) -> Table:
    table = _table(heading, "Found", "Missed", "False", "Precision", "Recall", "F1")
    for name, row in scores.items():
        shares = ("-" if share is None else f"{share:.3f}" for share in (row.precision, row.recall, row.f1))
        table.add_row(printable(name), str(row.found), str(row.missed), str(row.false_alarms), *shares)
    return table


def _table(heading: str, *columns: str) -> Table:
    return Table(heading, *(Column(column, justify="right") for column in columns))
