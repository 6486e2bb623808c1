"""`routedctl train classifier`: a classifier from the user's own labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from routed_extproc.cli.console import AsJson, print_json
from routed_extproc.cli.models_build import OutFolder, building, print_profile

if TYPE_CHECKING:
    from classifiers.building.training import HeadReport


def classifier(
    file: Annotated[
        Path, typer.Argument(help="JSONL: `text`, and any of `label`, `complexity`, `sensitivity` and `injection`.")
    ],
    out: OutFolder = Path("model"),
    as_json: AsJson = False,
) -> None:
    """Train heads on your labelled prompts. Heads that the file has no labels for stay the built-in ones."""
    with building() as progress:
        from classifiers.building.bundle import prepare, write_bundle
        from classifiers.building.encoder import Encoder
        from classifiers.building.labelled import read_examples
        from classifiers.building.training import train

        examples = read_examples(file)
        prepare(out)
        encoder = Encoder.download(progress)
        heads, reports = train(encoder, examples, progress)
        profile = write_bundle(encoder, heads, out)
    built_in = sorted(heads.keys() - reports.keys())
    if as_json:
        print_json({"profile": str(profile), "heads": reports, "builtIn": built_in})
        return
    for name, report in reports.items():
        _print_report(name, report)
    if built_in:
        print(f"Built-in heads kept: {', '.join(built_in)}\n")
    print_profile(profile)


def _print_report(name: str, report: "HeadReport") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table("Label", *(Column(title, justify="right") for title in ("Rows", "Precision", "Recall", "F1")))
    for label, score in report.labels.items():
        shares = ("-" if share is None else f"{share:.3f}" for share in (score.precision, score.recall, score.f1))
        table.add_row(label, str(score.found + score.missed), *shares)
    print(f"{name}: trained on {report.trained_on} rows, tested on {report.held_out} others")
    Console(markup=False, highlight=False, emoji=False).print(table)
    before = "" if report.built_in_macro_f1 is None else f" (the built-in head: {report.built_in_macro_f1:.3f})"
    print(f"Held-out macro-F1: {report.macro_f1:.3f}{before}\n")
