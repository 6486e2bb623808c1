"""`routedctl train router`."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from classifiers.interface import SetupError, needs_extra
from routed_extproc.cli import stores
from routed_extproc.cli.console import AsJson, Exit, Resources, counted, fail, failing_on, print_json, printable
from routed_extproc.cli.downloads import fetch
from routed_extproc.cli.resources import load_snapshot
from routed_extproc.offline.inputs import InputError
from routed_extproc.records.errors import RecordsError

if TYPE_CHECKING:
    from classifiers.learned.training.run import Result


_FLOORS_SHOWN = 7
_FILE = "From a labelled file"


class _Layout(StrEnum):
    FIRST = "1"
    SECOND = "2"


def router(
    resources: Resources,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model, its report and its plot.")],
    data: Annotated[Path | None, typer.Option(help="JSONL, in place of records.", rich_help_panel=_FILE)] = None,
    strong: Annotated[
        str, typer.Option(metavar="TIER", help="The tier of its `strong` field.", rich_help_panel=_FILE)
    ] = "strong",
    weak: Annotated[
        str, typer.Option(metavar="TIER", help="The tier of its `weak` field.", rich_help_panel=_FILE)
    ] = "weak",
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="URI", help="An ONNX sentence encoder's address.", show_default="MiniLM", rich_help_panel=_FILE
        ),
    ] = None,
    tokenizer: Annotated[
        str | None, typer.Option(metavar="URI", help="Its tokenizer's address.", rich_help_panel=_FILE)
    ] = None,
    state_dir: stores.StateDirPath = None,
    database_url: stores.DatabaseUrl = None,
    layout: Annotated[_Layout, typer.Option(help="The feature layout. 2 adds length and difficulty.")] = _Layout.SECOND,
    held_out: Annotated[
        float, typer.Option(min=0.05, max=0.9, metavar="SHARE", help="The share kept back for the report.")
    ] = 0.2,
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses what is held out.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Learn each tier's quality from records with feedback, or from a labelled file."""
    if (encoder or tokenizer) and not (encoder and tokenizer and data and layout is _Layout.SECOND):
        fail("--encoder and --tokenizer go together, and only with --data and layout 2", Exit.USAGE)
    if strong == weak:
        fail("--strong and --weak name the same tier", Exit.USAGE)
    snapshot = load_snapshot(resources)
    with failing_on(SetupError), needs_extra("training"):
        from classifiers.learned.encoder import MINILM, EncoderFiles
        from classifiers.learned.training.examples import TrainingError
        from classifiers.learned.training.run import train_and_save
        from routed_extproc.offline.lessons import from_file, from_records
    files = EncoderFiles(encoder, tokenizer) if encoder and tokenizer else MINILM if layout is _Layout.SECOND else None
    try:
        if data:
            lessons = from_file(data, snapshot, (strong, weak), files, fetch, counted)
        else:
            lessons = from_records(stores.state_dir(state_dir), stores.database_url(database_url), snapshot, counted)
        result = train_and_save(snapshot, lessons, f"routed-features/{layout}", held_out, seed, out)
    except (SetupError, InputError, RecordsError, TrainingError) as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}")
    if as_json:
        print_json(result)
    else:
        print(printable("\n".join(_described(result))))


def _described(result: "Result") -> Iterator[str]:
    report = result.report
    yield f"trained on {result.trained_on:,} examples; measured on {report.held_out:,} others"
    yield from (f"left out {count:,}: {cause}" for cause, count in result.skipped.items())
    yield f"\n{'':<16}{'Brier':>8}{'log loss':>10}{'calibration error':>19}"
    for name, errors in (("learned router", report.router), ("tier priors", report.priors)):
        yield f"{name:<16}{errors.brier:>8.3f}{errors.log_loss:>10.3f}{errors.calibration_error:>19.3f}"
    yield f"{report.confident:.0%} of the predictions clear minConfidence; the rest count as the prior"
    if report.router.brier >= report.priors.brier:
        yield "The router does not beat the tier priors. Gather more examples before you use it."
    if apgr := report.apgr:
        yield f"APGR {apgr.router:.3f} (longest first {apgr.longest_first:.3f}, random {apgr.random:.3f})"
    yield f"\nqualityFloor  EUR per 1,000  {'measured' if report.measured else 'predicted'} quality"
    last = len(report.curve) - 1
    for point in dict.fromkeys(report.curve[round(at * last / (_FLOORS_SHOWN - 1))] for at in range(_FLOORS_SHOWN)):
        yield f"{point.floor:>12.2f}{point.cost_eur:>15.4f}  {point.quality:.3f}"
    yield f"\nThe plot is {result.plot}."
    yield "Set learnedRouter.enabled in a RoutingPolicy, and add to the RouterProfile's spec:\n"
    calibration = ", ".join(f"{name}: {value:.4f}" for name, value in result.calibration.items())
    yield f"  learnedRouter:\n    uri: {result.uri}\n    calibration: {{{calibration}}}"
