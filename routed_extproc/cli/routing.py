"""`routedctl routing`."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from routed_extproc.cli import listing
from routed_extproc.cli.client import DEFAULT_SERVER, ROUTING, Client, Server, Tenant, TokenFile
from routed_extproc.cli.console import AsJson, counted, fail, print_json, print_lines, table
from routed_extproc.web.views import RoutingStatus, snapshot_line

app = typer.Typer(name="routing", help="Show the tiers and policies in force, or follow a session.")


@app.command()
def show(
    tenant: Tenant = None, server: Server = DEFAULT_SERVER, token_file: TokenFile = None, as_json: AsJson = False
) -> None:
    """Show the snapshot in force, its tiers with their live state, its policies, and the latest decisions."""
    status = Client(server, token_file).get(ROUTING, RoutingStatus, {"tenant": tenant})
    if as_json:
        print_json(status)
        return
    print_lines(_snapshot(status))
    for section in (_tiers, _live, _policies, *[_budgets] * bool(status.budgets), _recent):
        print()
        print_lines(section(status))


@app.command()
def explain(
    session: Annotated[str, typer.Argument(help="As sent in X-Routed-Session.")],
    tenant: Tenant = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many of the newest to explain.")] = 50,
    server: Server = DEFAULT_SERVER,
    token_file: TokenFile = None,
    as_json: AsJson = False,
) -> None:
    """Walk through a session's decisions, oldest first."""
    client = Client(server, token_file)
    page = client.decisions({"sessionId": session, "tenant": tenant}, limit)
    if not page.decisions:
        fail(" ".join([f"session {session!r} not found.", *page.notes]))
    traces = [client.trace(each.id) for each in counted(reversed(page.decisions), "decisions")]
    if as_json:
        print_json({"sessionId": session, "decisions": traces, "next": page.next})
        return
    for number, trace in enumerate(traces):
        if number:
            print()
        print_lines(listing.trace_lines(trace))
    if page.next:
        print(f"These are the newest {limit}. Raise --limit for the earlier ones.", file=sys.stderr)


def _snapshot(status: RoutingStatus) -> Iterator[str]:
    since = f", in force since {listing.moment(status.installed_at)}" if status.installed_at else ""
    yield f"Snapshot {status.snapshot_hash}{since}" if status.snapshot_hash else "No snapshot is in force."
    if status.snapshot:
        yield snapshot_line(status.snapshot)
    if refused := status.last_reload_error:
        yield f"The reload at {listing.moment(refused.at)} was refused:"
        yield from (f"  {line}" for error in refused.errors for line in error.splitlines())
    yield from (f"A reload waits for {file}, which is open for writing." for file in status.waiting_for)
    for each in status.widenings:
        verdict = f"was not judged: {each.undecided}" if each.undecided else "let a class reach more:"
        yield f"The reload at {listing.moment(each.at)} {verdict}"
        yield from (f"  {gain}" for gain in each.gains)
    yield from (line for warning in status.warnings for line in warning.splitlines())


def _tiers(status: RoutingStatus) -> Iterator[str]:
    rows = (
        (
            *(each.name, each.gateway_model, each.provider, each.upstream_host),
            *(each.jurisdiction, each.operator_control, ",".join(each.allowed_data_classes)),
        )
        for each in status.tiers
    )
    return table(("TIER", "MODEL", "PROVIDER", "HOST", "JURISDICTION", "OPERATOR", "CLASSES"), rows)


def _live(status: RoutingStatus) -> Iterator[str]:
    if status.live is None:
        return iter(["Live state cannot be shown: the router cannot read its store."])
    rows = (
        (
            name,
            state.health + (f" (down for {state.down_for_tenants} of the tenants)" if state.down_for_tenants else ""),
            f"{state.in_flight}/{state.max_concurrent}" if state.max_concurrent else state.in_flight,
            f"{state.expected.latency_ms:.0f} ms",
            f"x{state.expected.cost_factor:.2f}",
            f"{state.expected.success:.3f}",
            f"{state.observations:.0f}",
        )
        for name, state in status.live.items()
    )
    return table(("TIER", "HEALTH", "IN-FLIGHT", "FIRST-BYTE", "COST", "SUCCESS", "OUTCOMES"), rows)


def _budgets(status: RoutingStatus) -> Iterator[str]:
    rows = (
        (
            *(each.tenant, each.agent, each.policy + " (observed)" * (not each.enforced)),
            *(f"{amount:.6f}" for amount in (each.spent_eur, each.reserved_eur, each.amount_eur)),
            listing.moment(each.resets_at),
        )
        for each in status.budgets or ()
    )
    return table(("TENANT", "AGENT", "POLICY", "SPENT-EUR", "RESERVED-EUR", "BUDGET-EUR", "RESETS"), rows)


def _policies(status: RoutingStatus) -> Iterator[str]:
    rows = (
        (
            each.key + "(observes)" * each.observes,
            each.priority,
            ",".join(each.model_aliases),
            each.fallback_tier,
            ",".join(each.candidates),
        )
        for each in status.policies
    )
    return table(("POLICY", "PRIORITY", "ALIASES", "FALLBACK", "CANDIDATES"), rows)


def _recent(status: RoutingStatus) -> Iterator[str]:
    if status.recent_decisions is None:
        yield "Recent decisions cannot be shown: the router cannot read its database."
    elif status.recent_decisions:
        yield from listing.decisions_table(status.recent_decisions)
    else:
        yield "No decisions yet."
