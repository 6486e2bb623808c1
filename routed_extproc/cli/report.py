"""`routedctl report`."""

import sys
from typing import Annotated

import typer

from routed_extproc.cli import stores
from routed_extproc.cli.console import AsJson, Exit, fail, failing_on, print_json
from routed_extproc.ground.refusals import Refusal
from routed_extproc.records.errors import RecordsError
from routed_extproc.records.keys import has_keys, load_keys
from routed_extproc.records.report.month import Month

app = typer.Typer()


@app.command()
def report(
    month: Annotated[str, typer.Option(metavar="YYYY-MM", help="A calendar month, in UTC.")],
    tenant: Annotated[str | None, typer.Option(help="Only this tenant.")] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_html: Annotated[bool, typer.Option("--html", help="Print one HTML file.")] = False,
    full_audit: Annotated[bool, typer.Option("--full-audit", help="Audit every record, however many.")] = False,
    state_dir: stores.StateDirPath = None,
    database_url: stores.DatabaseUrl = None,
    record_key_file: stores.RecordKeyFile = None,
) -> None:
    """Say where a month's data went, with exceptions, blocks and spend. Exits 3 if the audit fails."""
    if as_json + as_csv + as_html > 1:
        fail("choose one of --json, --csv and --html", Exit.USAGE)
    if tenant is not None and not (tenant and tenant.isprintable()):
        fail("--tenant must be a tenant's name", Exit.USAGE)
    try:
        span = Month.parse(month)
    except Refusal as refusal:
        fail(f"--{refusal.message}", Exit.USAGE)
    state, url = stores.state_dir(state_dir), stores.database_url(database_url)
    # Imported late, so that --help answers at once.
    from routed_extproc.records.archive import open_archive
    from routed_extproc.records.report import forms, html
    from routed_extproc.records.report.gather import gather

    with failing_on(RecordsError), open_archive(state, url) as archive:
        # Whoever reads reports need not hold the key that could forge them.
        keys = load_keys(state.key, record_key_file, create=False) if has_keys(state.key, record_key_file) else None
        made = gather(archive, keys, span, tenant, full_audit=full_audit, names_others=True)
    if as_json:
        print_json(made)
    elif as_csv or as_html:
        sys.stdout.buffer.write(forms.as_csv(made) if as_csv else html.as_html(made).encode())
    else:
        print(forms.as_text(made), end="")
    if made.verdict == "unknownTenant":
        fail(made.notices[0])
    if made.verdict == "auditFailed":
        raise typer.Exit(Exit.ANSWER_IS_NO)
