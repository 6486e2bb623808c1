"""`routedctl validate`."""

import typer

from routed_extproc.cli.console import (
    AsJson,
    Exit,
    OptionalResources,
    ResourceArguments,
    print_json,
    printable,
    resource_paths,
)
from routed_extproc.snapshots.files import load

app = typer.Typer()


@app.command()
def validate(
    resources: OptionalResources = None,
    arguments: ResourceArguments = None,
    as_json: AsJson = False,
) -> None:
    """Check resources for mistakes, and print their hash."""
    compiled = load(resource_paths(resources, arguments))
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
