"""`routedctl validate`."""

import typer

from routed_extproc.cli.console import AsJson, Exit, ResourcePaths, print_json, printable
from routed_extproc.snapshots.files import load

app = typer.Typer()


@app.command()
def validate(
    paths: ResourcePaths,
    as_json: AsJson = False,
) -> None:
    """Compile resources; print every diagnostic and the snapshot hash."""
    compiled = load(paths)
    snapshot = compiled.snapshot
    if as_json:
        print_json({"diagnostics": compiled.diagnostics, "snapshotHash": snapshot.hash if snapshot else None})
    else:
        for diagnostic in compiled.diagnostics:
            print(printable(str(diagnostic)))
        if snapshot:
            counts = (len(snapshot.tiers), len(snapshot.data_classes), len(snapshot.policies))
            print("valid (tiers: {}, data classes: {}, policies: {})".format(*counts), snapshot.hash, sep="\n")
    if snapshot is None:
        raise typer.Exit(Exit.FAILED)
