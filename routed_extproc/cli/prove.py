"""`routedctl prove`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from decision.proofs.declared import read_claims
from decision.proofs.reach import UNDECLARED
from decision.proofs.scopes import UndecidableError
from routed_extproc.cli.console import (
    AsJson,
    Exit,
    OptionalResources,
    ResourceArguments,
    counted,
    fail,
    print_json,
    printable,
    resource_paths,
    table,
    write_file,
)
from routed_extproc.cli.resources import load_documents, stop_on_errors
from routed_extproc.offline.assurance import proving

app = typer.Typer()
_CELLS = {"never": "-", "masked": "masked", "reachable": "yes", "leak": "LEAK", "observed": "OBSERVED"}


@app.command()
def prove(
    resources: OptionalResources = None,
    arguments: ResourceArguments = None,
    html: Annotated[Path | None, typer.Option(help="Also write a report for an auditor here.")] = None,
    allow_observed: Annotated[
        bool, typer.Option("--allow-observed", help="Leave out the traffic of policies with mode: observe.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Prove, for all requests, where each class of data can go. Exits 3 unless every claim is proved."""
    paths = resource_paths(resources, arguments)
    snapshot, documents = load_documents(paths)
    claims, problems = read_claims(documents, snapshot)
    stop_on_errors(problems)
    try:
        report = proving.prove(snapshot, claims, lambda findings: counted(findings, "claims", every=1), allow_observed)
    except UndecidableError as error:
        fail(f"undecided, nothing is proved: {error}")
    if html:
        write_file(html, proving.render_html(report, paths).encode())
    if as_json:
        print_json(report.as_json())
    else:
        print(*map(printable, (*_claims(report, paths), "", *_matrix(report))), sep="\n")
        if report.left_out:
            print("\nLeft out, and not protected:", *(f"- {printable(each)}" for each in report.left_out), sep="\n")
        elif any(policy.observes for policy in snapshot.policies):
            print("\nTo prove the claims for the traffic that is enforced, add --allow-observed.")
        print("\nThis assumes:", *(f"- {printable(assumption)}" for assumption in report.assumptions), sep="\n")
        print(f"\nsnapshot {snapshot.hash}")
    if not report.proved:
        raise typer.Exit(Exit.ANSWER_IS_NO)


def _claims(report: proving.ProofReport, paths: list[Path]) -> Iterator[str]:
    for result in report.results:
        yield f"{result.status if result.status == 'proved' else result.status.upper():<11}{result.claim}"
        if result.detail:
            yield textwrap.indent(result.detail, " " * 11)
        if result.counterexample:
            yield textwrap.indent(result.counterexample.command(paths), " " * 13)


def _matrix(report: proving.ProofReport) -> Iterator[str]:
    rows = (
        [
            "any other model" if destination == UNDECLARED else destination,
            *(_CELLS[report.cell(name, destination)] for name in report.reachable),
        ]
        for destination in report.destinations
    )
    return table(["Can reach", *(name or "unclassified" for name in report.reachable)], rows)
