"""`routedctl simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from decision.document import euros
from routed_extproc.cli.console import AsJson, PolicyPaths, counted, fail, print_json, printable
from routed_extproc.cli.resources import offline_router
from routed_extproc.offline.captures import read_captures
from routed_extproc.offline.inputs import DEFAULT_PATH, InputError
from routed_extproc.offline.simulation import Totals, rule_on

app = typer.Typer()


@app.command()
def simulate(
    policy: PolicyPaths,
    requests: Annotated[list[Path], typer.Option(help="A JSONL file, Envoy tap capture or folder. Repeatable.")],
    path: Annotated[str, typer.Option(help="The path of requests that name none.")] = DEFAULT_PATH,
    json_lines: Annotated[bool, typer.Option("--json-lines", help="Print each decision, or {error}.")] = False,
    as_json: AsJson = False,
) -> None:
    """Decide many requests; print totals by outcome, tier, class and reason."""
    totals = Totals()
    with offline_router(policy) as router:
        try:
            for captured in counted(read_captures(requests, path), "requests"):
                line: object
                try:
                    ruling = rule_on(router, captured)
                    totals.add(ruling)
                    line = ruling.decision
                except InputError as error:
                    totals.errors += 1
                    line = {"error": str(error)}
                    print(printable(str(error)), file=sys.stderr)
                if json_lines:
                    print(msgspec.json.encode(line).decode())
        except InputError as error:
            fail(str(error))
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
        "Tiers eliminated by": totals.eliminations,
    }
    for title, counts in sections.items():
        if counts:
            print(f"\n{title}")
        for name, count in counts.most_common():
            cost = f"  EUR {euros(totals.cost_by_tier[name]):.6f}" if counts is totals.tiers else ""
            print(f"  {name:<40}{count:>8}{cost}")
    print(f"\nestimated cost EUR {euros(totals.cost_by_tier.total()):.6f}, savings EUR {euros(totals.savings):.6f}")
