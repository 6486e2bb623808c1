"""`routedctl test`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

import typer

from routed_extproc.cli.console import (
    AsJson,
    Exit,
    OptionalResources,
    ResourceArguments,
    fail,
    print_json,
    printable,
    resource_paths,
    write_file,
)
from routed_extproc.cli.resources import load_documents, router_for, stop_on_errors
from routed_extproc.offline.assurance.cases import CaseResult, read_cases, run_case, unreached
from routed_extproc.offline.trace import trace

app = typer.Typer()


@app.command("test")
def run_tests(
    resources: OptionalResources = None,
    arguments: ResourceArguments = None,
    junit_file: Annotated[Path | None, typer.Option("--junit", help="Also write JUnit XML here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run the RoutingTest cases that lie among the resources. Exits 3 when one fails."""
    snapshot, documents = load_documents(resource_paths(resources, arguments))
    cases, problems = read_cases(documents)
    stop_on_errors(problems)
    if not cases:
        fail("there is no RoutingTest among these files; `routedctl init` writes examples", Exit.ANSWER_IS_NO)
    with router_for(snapshot) as router:
        results = [run_case(router, case) for case in cases]
    failed, gaps = [result for result in results if result.failures], unreached(snapshot, results)
    if junit_file:
        write_file(junit_file, _junit(results))
    if as_json:
        listed = [_as_json(result) for result in results]
        print_json({"passed": len(results) - len(failed), "failed": len(failed), "cases": listed, "unreached": gaps})
    else:
        for result in results:
            print(printable(_describe(result)))
        for kind in filter(gaps.get, ("policies", "tiers")):
            print(f"no case reached these {kind}: {', '.join(gaps[kind])}")
        # Most belong to constraints that the resources do not use, so their names would drown the rest.
        if reasons := gaps["reasons"]:
            print(f"no case reached {len(reasons)} of the reasons to exclude a tier; --json lists them")
        print(f"{len(results) - len(failed)} of {len(results)} cases pass")
    if failed:
        raise typer.Exit(Exit.ANSWER_IS_NO)


def _as_json(result: CaseResult) -> dict[str, object]:
    located, decision = result.located, result.ruling.decision if result.ruling else None
    return {"name": located.case.name, "place": located.place, "failures": result.failures, "decision": decision}


def _describe(result: CaseResult) -> str:
    located, ruling = result.located, result.ruling
    if not result.failures:
        return f"ok    {located.case.name}"
    why = trace(ruling) if ruling else ()
    return "\n      ".join((f"FAIL  {located.case.name} ({located.place})", *result.failures, *why))


def _junit(results: Sequence[CaseResult]) -> bytes:
    """The results as JUnit XML. Control characters, which XML cannot hold, are spelt out."""
    root = ElementTree.Element("testsuites")
    failed = sum(bool(result.failures) for result in results)
    suite = ElementTree.SubElement(root, "testsuite", name="routedctl", tests=str(len(results)), failures=str(failed))
    for result in results:
        located = result.located
        case = ElementTree.SubElement(suite, "testcase", classname=located.suite, name=printable(located.case.name))
        if result.failures:
            failure = ElementTree.SubElement(case, "failure", message=printable(result.failures[0]))
            failure.text = printable("\n".join((located.place, *result.failures)))
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
