"""`routedctl replay`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from routed_extproc.cli import stores
from routed_extproc.cli.console import (
    AsJson,
    Exit,
    counted,
    fail,
    failing_on,
    print_json,
    print_lines,
    printable,
    resources_option,
    table,
)
from routed_extproc.cli.resources import load_snapshot
from routed_extproc.ground.refusals import Refusal
from routed_extproc.ground.times import read_range, until_as_meant
from routed_extproc.records.errors import RecordsError
from routed_extproc.records.replay import Replay
from routed_extproc.records.replay import replay as replay_records
from routed_extproc.records.what_if import WhatIf, what_if

app = typer.Typer()

_Resources = Annotated[list[Path] | None, resources_option("Decide by these resources, not by those of the time.")]
_Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="From this date or time, such as 2026-03-01. UTC unless it says.")
]
_Until = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Up to, and not including, this date or time. The same date in both is that day."
    ),
]


@app.command()
def replay(
    resources: _Resources = None,
    since: _Since = None,
    until: _Until = None,
    state_dir: stores.StateDirPath = None,
    database_url: stores.DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Decide every record again. Exits 3 if one differs; with --resources, shows what an edit would have done."""
    state, url = stores.state_dir(state_dir), stores.database_url(database_url)
    span = _span(since, until)
    proposed = load_snapshot(resources) if resources else None
    from routed_extproc.records.archive import open_archive  # late, so that --help answers at once

    with failing_on(RecordsError), open_archive(state, url) as archive:
        bodies, snapshots = counted(archive.bodies(*span), "records"), archive.snapshot
        result = what_if(bodies, snapshots, proposed) if proposed else replay_records(bodies, snapshots)
    if as_json:
        print_json(result)
    elif isinstance(result, WhatIf):
        _print_what_if(result)
    else:
        _print_replay(result)
    if isinstance(result, Replay) and result.differences:
        raise typer.Exit(Exit.ANSWER_IS_NO)


def _span(since: str | None, until: str | None) -> tuple[datetime | None, datetime | None]:
    if any(text is not None and not text.strip() for text in (since, until)):
        fail("--since or --until is empty", Exit.USAGE)
    try:
        return read_range(since or "", until_as_meant(since or "", until or ""))
    except Refusal as refusal:
        fail(refusal.message, Exit.USAGE)


def _print_replay(result: Replay) -> None:
    for difference in result.differences:
        print(printable(f"{difference.id}: {', '.join(difference.fields)}"))
    if unlisted := result.changed + result.unreadable - len(result.differences):
        print(f"and {unlisted:,} more")
    unreadable = f", {result.unreadable:,} unreadable" if result.unreadable else ""
    print(f"{result.replayed:,} replayed, {result.changed:,} changed{unreadable}")


def _print_what_if(result: WhatIf) -> None:
    print(f"{result.replayed:,} replayed, {result.changed:,} changed, {result.new_blocks:,} newly blocked")
    print(f"{result.unanswerable:,} cannot be answered, {result.skipped:,} were not traffic")
    if result.later_attempts:
        print(f"{result.later_attempts:,} of those replayed were later attempts, which the costs leave out")
    if result.observed:
        would = f"{result.would_block:,} would block, {result.would_move:,} would move"
        print(f"{result.observed:,} would only be observed, and not protected: {would}")
    sections = {
        "Moves": [(move.requests, f"{move.source} -> {move.target}, such as {move.example}") for move in result.moves],
        "Newly blocked by": [(count, cause) for cause, count in result.new_blocks_by_cause.items()],
        "Cannot be answered, because": [(count, cause) for cause, count in result.unanswerable_by_cause.items()],
    }
    for title, lines in sections.items():
        if lines:
            print(f"\n{title}", *(printable(f"{count:>10,}  {text}") for count, text in lines), sep="\n")
    if result.by_tenant:
        print("\nBy tenant")
        print_lines(_tenants(result))
    before, after, change = result.cost_before_eur, result.cost_after_eur, result.cost_change_eur
    print(f"\nestimated cost EUR {before:.6f} -> {after:.6f} ({change:+.6f})")


def _tenants(result: WhatIf) -> Iterator[str]:
    heads = ["TENANT", "REPLAYED", "MOVED", "NEWLY-BLOCKED", "UNBLOCKED", "UNANSWERED", "COST-CHANGE-EUR"]
    heads += ["WOULD-BLOCK", "WOULD-MOVE"] if result.observed else []
    rows = []
    for name, each in result.by_tenant.items():
        moved = sum(move.requests for move in each.moves) - each.new_blocks - each.unblocked
        counts = (each.replayed, moved, each.new_blocks, each.unblocked, each.unanswerable)
        rows.append([name, *counts, f"{each.cost_change_eur:+.6f}", each.would_block, each.would_move][: len(heads)])
    return table(heads, rows)
