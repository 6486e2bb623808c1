"""`routedctl train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from classifiers.interface import SetupError, needs_extra
from routed_extproc.cli import stores, train_classifier
from routed_extproc.cli.console import AsJson, Exit, PolicyPaths, fail, print_json, printable
from routed_extproc.cli.resources import load_snapshot

app = typer.Typer()
train = typer.Typer(no_args_is_help=True, help="Train a classifier or the learned router.")
train.add_typer(train_classifier.app)
app.add_typer(train, name="train")

_FILE = "From a labelled file"


class _Layout(StrEnum):
    FIRST = "1"
    SECOND = "2"


@train.command()
def router(
    policy: PolicyPaths,
    out: Annotated[Path, typer.Option(help="The folder for the model, its report and its plot.")],
    data: Annotated[Path | None, typer.Option(help="JSONL, in place of records.", rich_help_panel=_FILE)] = None,
    strong: Annotated[str, typer.Option(help="The tier of its `strong` field.", rich_help_panel=_FILE)] = "strong",
    weak: Annotated[str, typer.Option(help="The tier of its `weak` field.", rich_help_panel=_FILE)] = "weak",
    encoder: Annotated[
        str | None,
        typer.Option(help="An ONNX sentence encoder's address.", show_default="MiniLM", rich_help_panel=_FILE),
    ] = None,
    tokenizer: Annotated[str | None, typer.Option(help="Its tokenizer's address.", rich_help_panel=_FILE)] = None,
    state_dir: stores.StateDirPath = None,
    database_url: stores.DatabaseUrl = None,
    layout: Annotated[_Layout, typer.Option(help="The feature layout. 2 adds length and difficulty.")] = _Layout.SECOND,
    held_out: Annotated[float, typer.Option(min=0.05, max=0.9, help="The share kept back for the report.")] = 0.2,
    seed: Annotated[int, typer.Option(help="Chooses what is held out.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Learn each tier's quality from records with feedback, or from a labelled file."""
    if (encoder or tokenizer) and not (encoder and tokenizer and data and layout is _Layout.SECOND):
        fail("--encoder and --tokenizer go together, and only with --data and layout 2", Exit.USAGE)
    if strong == weak:
        fail("--strong and --weak name the same tier", Exit.USAGE)
    snapshot, layout_name = load_snapshot(policy), f"routed-features/{layout}"
    try:
        with needs_extra("training"):
            from routed_extproc.cli import train_router as steps
    except SetupError as error:
        fail(str(error))
    with steps.explained():
        if data:
            files = steps.encoder_files(encoder, tokenizer) if layout is _Layout.SECOND else None
            lessons = steps.from_file(data, snapshot, (strong, weak), files)
        else:
            lessons = steps.from_records(stores.state_dir(state_dir), stores.database_url(database_url), snapshot)
        result = steps.train_and_save(snapshot, lessons, layout_name, held_out, seed, out)
    if as_json:
        print_json(result)
    else:
        print(printable("\n".join(steps.described(result))))
