"""`routedctl crd`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from routed_extproc.cli.console import fail, printable, write_file

app = typer.Typer()


class Format(StrEnum):
    CRD = "crd"
    JSON_SCHEMA = "json-schema"
    MARKDOWN = "markdown"


@app.command()
def crd(
    form: Annotated[
        Format, typer.Option("--format", help="For Kubernetes, for editors, or the field reference.")
    ] = Format.CRD,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write files into this folder, in place of printing.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The CRDs as a JSON list, in place of YAML.")] = False,
) -> None:
    """Print the CustomResourceDefinitions, JSON Schemas for editors, or the field reference."""
    files = _files(form, as_json)
    if out is None:
        print([*files.values()][-1], end="")
        return
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        fail(f"{out}: {error.strerror}; --out takes a folder")
    for name, text in files.items():
        write_file(out / name, text.encode())
        print(printable(str(out / name)))


def _files(form: Format, as_json: bool) -> dict[str, str]:
    """By name. The last one covers every kind."""
    from routed_extproc.kubernetes import crds, reference, schemas

    if form is Format.MARKDOWN:
        return {"fields.md": reference.markdown()}
    if form is Format.JSON_SCHEMA:
        return {name: _json(schema) for name, schema in schemas.editor_schemas().items()}
    if as_json:
        return {"crds.json": _json({"apiVersion": "v1", "kind": "List", "items": crds.definitions()})}
    return {"crds.yaml": crds.as_yaml()}


def _json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
