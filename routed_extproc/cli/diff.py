"""`routedctl diff`."""

from pathlib import Path
from typing import Annotated

import typer

from decision.proofs.changes import Change
from decision.proofs.scopes import UndecidableError
from routed_extproc.cli.console import AsJson, Exit, fail, print_json, printable, resources_option
from routed_extproc.cli.resources import load_snapshot
from routed_extproc.offline.assurance.comparison import compare, sentence

app = typer.Typer()
_HEADINGS = {
    "observed": "No longer enforced",
    "maskable": "Now maskable",
    "reachable": "Now possible",
    "unreachable": "No longer possible",
    "blocked": "Now blocked everywhere",
}


@app.command()
def diff(
    old: Annotated[Path | None, typer.Argument(help="The resources before the edit: a file or folder.")] = None,
    new: Annotated[Path | None, typer.Argument(help="The resources after the edit.")] = None,
    old_resources: Annotated[list[Path] | None, typer.Option("--old", help="In place of OLD. Repeatable.")] = None,
    resources: Annotated[list[Path] | None, resources_option("In place of NEW.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what an edit makes reachable, unreachable or blocked. Exits 3 when data loses protection."""
    # In a mix of the two forms the sides are easily swapped, and a loss of protection would read as a gain.
    if old and new and not (old_resources or resources):
        before, after = load_snapshot([old]), load_snapshot([new])
    elif old_resources and resources and not old:
        before, after = load_snapshot(old_resources), load_snapshot(resources)
    else:
        fail("give either OLD NEW, or --old OLD --resources NEW", Exit.USAGE)
    try:
        found = compare(before, after)
    except UndecidableError as error:
        fail(f"undecided: {error}")
    widened = any(change.widens for change in found)
    if as_json:
        listed = {kind: [_as_json(change) for change in found if change.kind == kind] for kind in _HEADINGS}
        print_json({"oldHash": before.hash, "newHash": after.hash, "widened": widened, **listed})
    elif not found:
        print("the resources are the same" if before.hash == after.hash else "no data gains or loses a destination")
    else:
        for kind, heading in _HEADINGS.items():
            if lines := [f"  {printable(sentence(change))}" for change in found if change.kind == kind]:
                print(heading, *lines, sep="\n")
    if widened:
        raise typer.Exit(Exit.ANSWER_IS_NO)


def _as_json(change: Change) -> dict[str, object]:
    return {
        "dataClass": change.data_class,
        "tier": change.destination,
        "masked": change.masked,
        "detail": sentence(change),
    }
