"""`routedctl records`."""

import sys
from typing import Annotated

import typer

from routed_extproc.cli import stores
from routed_extproc.cli.console import AsJson, Exit, fail, failing_on, print_json
from routed_extproc.records.errors import RecordsError
from routed_extproc.records.keys import load_keys

app = typer.Typer(name="records", help="Erase records, in a way that the audit accepts.")

_STAYS = """\
What stays: totals and marks, which name no agent or session; names in your resources; backups, logs and exports.
Live state stays until it expires: a running conversation's classes, and an agent's spend under its name."""
_STAYS_IN_A_FLEET = """\
Other routers clear their spools within seconds, or when they next start.
PostgreSQL's files and WAL hold the old bytes until it reuses the room."""


@app.command()
def erase(
    tenant: Annotated[str, typer.Option(help="Whose agent or session it is. '' for callers without a tenant.")],
    agent: Annotated[str | None, typer.Option(help="Erase this agent's records.")] = None,
    session: Annotated[str | None, typer.Option(help="Erase this session's. With --agent, only that agent's.")] = None,
    state_dir: stores.StateDirPath = None,
    database_url: stores.DatabaseUrl = None,
    record_key_file: stores.RecordKeyFile = None,
    as_json: AsJson = False,
) -> None:
    """Remove an agent's or a session's records for good, and leave signed marks. Exits 3 if there are none."""
    names = {noun: name for noun, name in (("agent", agent), ("session", session)) if name is not None}
    if not names or not all(names.values()):
        fail("say whose records to erase: give --agent or --session a name.", Exit.USAGE)
    if not all(map(str.isprintable, (tenant, *names.values()))):
        fail("a name is printable text.", Exit.USAGE)
    state, url = stores.state_dir(state_dir), stores.database_url(database_url)
    # Imported late, so that --help answers at once.
    from routed_extproc.records import erasing
    from routed_extproc.records.archive import open_records

    with failing_on(RecordsError), open_records(state, url) as database:
        keys = load_keys(state.key, record_key_file, create=False)
        result = erasing.erase(state, database, keys, erasing.Subject(tenant, agent, session))
    if as_json:
        print_json(result)
    elif result.erased:
        print(f"erased {result.erased:,} record(s), with their outcomes and feedback")
        print(_STAYS, *([_STAYS_IN_A_FLEET] if url else []), sep="\n")
    if result.left:
        fail(
            f"{len(result.left):,} record(s) were left, such as {result.left[0]}, since they are not what was signed. "
            "Run `routedctl audit verify`."
        )
    if not result.erased:
        whose = " and ".join(f"{noun} {name!r}" for noun, name in names.items())
        said = f"nothing was erased: no record of tenant {tenant!r} has {whose}. Names must match exactly."
        print(said, file=sys.stderr if as_json else sys.stdout)
        raise typer.Exit(Exit.ANSWER_IS_NO)
