"""`routedctl init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from routed_extproc.cli.console import AsJson, failing_on, print_json
from routed_extproc.offline.inputs import InputError
from routed_extproc.offline.scaffold import write_starter

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them.")] = Path("resources"),
    as_json: AsJson = False,
) -> None:
    """Write commented starter resources."""
    with failing_on(InputError):
        files = [str(file) for file in write_starter(folder)]
    if as_json:
        print_json({"files": files})
        return
    print(*(f"wrote {file}" for file in files), sep="\n")
    print("\nPut your own models in tiers.yaml. If you rename one, do so in policy.yaml and tests/cases.yaml too.")
    print(f"Then run: routedctl validate {shlex.quote(str(folder))}")
