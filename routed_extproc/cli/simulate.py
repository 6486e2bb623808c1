"""`routedctl simulate`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from decision.document import euros
from routed_extproc.cli.console import AsJson, Resources, counted, fail, failing_on, print_json, printable, warn
from routed_extproc.cli.resources import offline_router
from routed_extproc.offline.captures import read_captures, read_in_order
from routed_extproc.offline.inputs import DEFAULT_PATH, InputError
from routed_extproc.offline.simulation import Totals, rule_on
from routed_extproc.offline.taps import REWRITTEN

app = typer.Typer()
_UNTRACED = (
    "an id such as previous_response_id counts as of unknown origin unless an earlier answer issued it. "
    "Capture conversations from their start, with their answers."
)


@app.command()
def simulate(
    resources: Resources,
    requests: Annotated[list[Path], typer.Option(help="A JSONL file, Envoy tap capture or folder. Repeatable.")],
    path: Annotated[str, typer.Option(help="The path of requests that name none.")] = DEFAULT_PATH,
    independent: Annotated[
        bool, typer.Option("--independent", help="Decide each request as if none had come before it.")
    ] = False,
    identity: Annotated[
        Literal["header"] | None,
        typer.Option(help="As in `routed serve`: what a provider holds is kept apart by tenant."),
    ] = None,
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="As in `routed serve`: undeclared models have somewhere to go. It is not called."
        ),
    ] = None,
    json_lines: Annotated[
        bool, typer.Option("--json-lines", help="Print each decision, or its error, as a line of JSON.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Decide many saved requests, and print totals. Conversations are followed, and nothing is sent."""
    totals, rewritten = Totals(), 0
    read = read_captures if independent else read_in_order
    with (
        offline_router(resources, bool(upstream)) as alone,
        nullcontext(alone) if independent else alone.follower(identity is not None) as router,
        failing_on(InputError),
    ):
        for captured in counted(read(requests, path), "requests"):
            rewritten += bool(captured.tap and captured.tap.rewritten)
            try:
                ruling = rule_on(router, captured)
                totals.add(ruling)
                line = msgspec.to_builtins(ruling.decision)
            except InputError as error:
                totals.errors += 1
                line = {"error": str(error)}
                print(printable(str(error)), file=sys.stderr)
            if json_lines:
                # Nothing else would tell which trace a line is about.
                print(msgspec.json.encode(line | {"source": captured.source} if captured.tap else line).decode())
    if rewritten:
        warn(f"{REWRITTEN} Requests affected: {rewritten}.")
    if totals.untraced and not independent:
        warn(f"{_UNTRACED} Requests affected: {totals.untraced}.")
    if not totals.outcomes:
        fail("no request could be decided")
    if as_json and not json_lines:
        print_json(totals.summary())
    elif not json_lines:
        _print_totals(totals)


def _print_totals(totals: Totals) -> None:
    print(f"{totals.outcomes.total()} decided, {totals.errors} refused or unreadable")
    sections = {
        "Outcome": totals.outcomes,
        "Tier": totals.tiers,
        "Data class": totals.data_classes,
        "Blocked by": totals.blocks,
        "Only observed, so not protected": totals.observed,
        "Tiers eliminated by": totals.eliminations,
    }
    for title, counts in sections.items():
        if counts:
            print(f"\n{title}")
        for name, count in counts.most_common():
            cost = f"  EUR {euros(totals.cost_by_tier[name]):.6f}" if counts is totals.tiers else ""
            print(f"  {name:<40}{count:>8}{cost}")
    print(f"\nestimated cost EUR {euros(totals.cost_by_tier.total()):.6f}, savings EUR {euros(totals.savings):.6f}")
