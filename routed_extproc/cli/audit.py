"""`routedctl audit`."""

from typing import TYPE_CHECKING

import typer

from routed_extproc.cli import stores
from routed_extproc.cli.console import AsJson, Exit, counted, failing_on, print_json, printable
from routed_extproc.records.errors import RecordsError
from routed_extproc.records.keys import load_keys

if TYPE_CHECKING:
    from routed_extproc.records.audit import AuditReport

app = typer.Typer(name="audit", help="Check that the records are as they were written.")


@app.command()
def verify(
    state_dir: stores.StateDirPath = None,
    database_url: stores.DatabaseUrl = None,
    record_key_file: stores.RecordKeyFile = None,
    as_json: AsJson = False,
) -> None:
    """Find edited, removed and reordered records. Exits 3 if there are any."""
    state, url = stores.state_dir(state_dir), stores.database_url(database_url)
    # Imported late, so that --help answers at once.
    from routed_extproc.records import audit
    from routed_extproc.records.archive import open_archive

    with failing_on(RecordsError), open_archive(state, url) as archive:
        keys = load_keys(state.key, record_key_file, create=False)
        report = audit.verify(archive, keys, lambda rows: counted(rows, "records"))
    (print_json if as_json else _print)(report)
    if not report.ok:
        raise typer.Exit(Exit.ANSWER_IS_NO)


def _print(report: "AuditReport") -> None:
    for each in report.breaks:
        where = [f"{noun} {name}" for noun, name in (("writer", each.writer), ("decision", each.decision_id)) if name]
        print(printable(f"{each.kind}: {': '.join([*where, each.message])}"))
    if unlisted := report.broken - len(report.breaks):
        print(f"and {unlisted:,} more")
    verdict = "intact" if report.ok else f"BROKEN, with {report.broken:,} finding(s)"
    print(f"{verdict}: {report.records:,} record(s) of {len(report.heads):,} writer(s)")
    print(f"{report.spooled:,} still in the spool, {report.expired:,} deleted by retention, {report.erased:,} erased")
    print("\nWhat this check cannot see:", *report.limits, sep="\n  ")
