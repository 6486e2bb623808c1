"""`routedctl explain`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from decision.findings import Findings
from routed_extproc.cli.console import AsJson, Exit, OptionalResources, fail, print_json, printable, warn
from routed_extproc.cli.resources import offline_router
from routed_extproc.ground.refusals import Refusal
from routed_extproc.offline import inputs
from routed_extproc.offline.trace import match_lines, trace
from routed_extproc.serving.pipeline import Given
from routed_extproc.serving.shown_matches import GAVE_UP

app = typer.Typer()


@app.command()
def explain(
    resources: OptionalResources = None,
    request: Annotated[Path | None, typer.Option(help="A file with the request's JSON body.")] = None,
    path: Annotated[str | None, typer.Option(help="The request's path.", show_default=inputs.DEFAULT_PATH)] = None,
    method: Annotated[str, typer.Option(help="The request's method.")] = "POST",
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", help="Such as 'Name: value'. Repeatable.")
    ] = None,
    findings: Annotated[Path | None, typer.Option(help="Findings as JSON, in place of the classifiers'.")] = None,
    facts: Annotated[Path | None, typer.Option(help='Live state as JSON: {"live": {...}}.')] = None,
    input_tokens: Annotated[int | None, typer.Option(min=0, max=2**31, help="In place of the estimate.")] = None,
    example: Annotated[Path | None, typer.Option("--dir", help="An example folder; other options override it.")] = None,
    show_matches: Annotated[bool, typer.Option("--show-matches", help="Also print what matched, and where.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the decision for one request, and why. Nothing is sent."""
    try:
        paths, incoming, given = inputs.read_example(example) if example else ([], None, Given())
        body = inputs.read_text(request).encode() if request else incoming.body if incoming else None
        if body is None or not (resources or paths):
            fail("give --resources and --request, or --dir", Exit.USAGE)
        headers = (incoming.headers if incoming else ()) + inputs.parse_headers(header or [])
        incoming = inputs.post(path or (incoming.path if incoming else inputs.DEFAULT_PATH), headers, body, method)
        given = Given(
            inputs.read_json(findings, Findings) if findings else given.findings,
            given.input_tokens if input_tokens is None else input_tokens,
            inputs.facts_from(inputs.read_json(facts, dict[str, object]), facts) if facts else given.facts,
        )
        with offline_router(resources or paths) as router:
            ruling = router.decide(incoming, given)
            matches = router.matches(incoming, ruling) if show_matches else []
    except inputs.InputError as error:
        fail(str(error))
    except Refusal as refusal:
        fail(f"refused with {refusal.problem.status} {refusal.problem.code}: {refusal.message}")
    # No error: the facts of an old record may name a tier that is gone.
    for sentence in inputs.unknown_tiers(ruling):
        warn(sentence)
    if matches is None:
        warn(GAVE_UP)
    if as_json:
        print_json(msgspec.to_builtins(ruling.decision) | {"matches": matches} if show_matches else ruling.decision)
        return
    print(*map(printable, trace(ruling)), sep="\n")
    if show_matches and matches is not None:
        print("", *map(printable, match_lines(matches)), sep="\n")
