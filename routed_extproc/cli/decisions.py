"""`routedctl decisions`."""

import sys
from typing import Annotated, Any

import typer

from routed_extproc.cli import listing
from routed_extproc.cli.client import DEFAULT_SERVER, Client, Server, TokenFile
from routed_extproc.cli.console import AsJson, print_json, print_lines, warn
from routed_extproc.ground.times import until_as_meant
from routed_extproc.records.delivery import Delivery

app = typer.Typer(name="decisions", help="List decisions, or show one.")

_WHO, _DECIDED, _WHERE, _WHEN = "Filter by caller", "Filter by decision", "Filter by destination", "Time and paging"
_BARRED = "A class went where the rules"


def _option(panel: str, text: str, word: str | None = None, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, metavar=word, rich_help_panel=panel, **settings)


@app.command("list")
def list_decisions(
    tenant: Annotated[str | None, _option(_WHO, "The caller's tenant.", None, "--tenant", "--org")] = None,
    session: Annotated[str | None, _option(_WHO, "As sent in X-Routed-Session.")] = None,
    instance: Annotated[str | None, _option(_WHO, "As sent in X-Routed-Instance.")] = None,
    step: Annotated[str | None, _option(_WHO, "As sent in X-Routed-Step.")] = None,
    outcome: Annotated[str | None, _option(_DECIDED, "ROUTE, PASS_THROUGH, BLOCK, selected or unsatisfiable.")] = None,
    policy: Annotated[str | None, _option(_DECIDED, "The policy, as name or namespace/name.", "NAME")] = None,
    would: Annotated[
        str | None, _option(_DECIDED, "What an observing policy would do: block, move, same or any.", "ACTION")
    ] = None,
    data_class: Annotated[str | None, _option(_DECIDED, "A data class, whether found or assumed.")] = None,
    assumed: Annotated[bool | None, _option(_DECIDED, "The class was assumed, or was not.")] = None,
    masked: Annotated[bool | None, _option(_DECIDED, "The class was masked, or was not.")] = None,
    kind: Annotated[str | None, _option(_DECIDED, "traffic, dryRun, decide or probe.")] = None,
    tier: Annotated[str | None, _option(_WHERE, "The selected tier.")] = None,
    jurisdiction: Annotated[
        str | None, _option(_WHERE, "The tier's at the time: EU, US, OTHER or unknown.", "PLACE")
    ] = None,
    operator: Annotated[str | None, _option(_WHERE, "The tier's operatorControl at the time, or unknown.")] = None,
    delivery: Annotated[str | None, _option(_WHERE, f"One of {', '.join(Delivery)}.")] = None,
    forbidden_then: Annotated[
        bool, _option(_WHERE, f"{_BARRED} of the time forbade.", None, "--forbidden-then")
    ] = False,
    forbidden_today: Annotated[bool, _option(_WHERE, f"{_BARRED} in force forbid.", None, "--forbidden-today")] = False,
    since: Annotated[
        str | None, _option(_WHEN, "An ISO 8601 time (UTC unless it says), or an age such as 90m, 24h or 7d.", "TIME")
    ] = None,
    until: Annotated[
        str | None, _option(_WHEN, "Like --since, but not included. The same date in both is that day.", "TIME")
    ] = None,
    before: Annotated[str | None, _option(_WHEN, "Where an earlier listing stopped.", "CURSOR")] = None,
    limit: Annotated[int, _option(_WHEN, "How many to show.", "N", min=1, max=100_000)] = 20,
    server: Server = DEFAULT_SERVER,
    token_file: TokenFile = None,
    as_json: AsJson = False,
) -> None:
    """List decisions, newest first."""
    filters = {
        "tenant": tenant,
        "sessionId": session,
        "instanceId": instance,
        "stepId": step,
        "outcome": outcome,
        "policy": policy,
        "tier": tier,
        "dataClass": data_class,
        "would": would,
        "assumed": None if assumed is None else str(assumed).lower(),
        "masked": None if masked is None else str(masked).lower(),
        "forbiddenThen": "true" if forbidden_then else None,
        "forbiddenToday": "true" if forbidden_today else None,
        "jurisdiction": jurisdiction,
        "operator": operator,
        "delivery": delivery,
        "kind": kind,
        "since": since,
        "until": until and until_as_meant(since or "", until),
    }
    client = Client(server, token_file)
    page = client.decisions(filters, limit, before)
    for note in page.notes:
        warn(note)
    if as_json:
        print_json(page)
        return
    print_lines(listing.decisions_table(page.decisions) if page.decisions else ["No decision matches."])
    if page.next:
        print(f"There are older ones: add --before {page.next}", file=sys.stderr)


@app.command()
def show(
    decision_id: Annotated[str, typer.Argument(metavar="ID", help="As in X-Routed-Decision-Id.")],
    children_after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Where an earlier list of children stopped.")
    ] = None,
    server: Server = DEFAULT_SERVER,
    token_file: TokenFile = None,
    as_json: AsJson = False,
) -> None:
    """Show one decision: its six stages, its parent and its descendants."""
    trace = Client(server, token_file).trace(decision_id, children_after)
    if as_json:
        print_json(trace)
    else:
        print_lines(listing.trace_lines(trace))
