"""`routedctl conformance`."""

import asyncio

import typer

from classifiers.conformance import CheckResult, check_conformance
from classifiers.ensemble import classifier_for
from classifiers.interface import Classifier, SetupError
from routed_extproc.cli.console import AsJson, Exit, Resources, failing_on, print_json
from routed_extproc.cli.resources import load_snapshot

app = typer.Typer()


@app.command()
def conformance(resources: Resources, as_json: AsJson = False) -> None:
    """Check that the profile's classifier behaves as the router needs. Exits 3 on a breach."""
    with failing_on(SetupError):
        classifier = classifier_for(load_snapshot(resources), strict=True)
    results = asyncio.run(_check(classifier))
    passed = sum(result.failure is None for result in results)
    if as_json:
        print_json(
            {"classifier": classifier.name, "passed": passed, "failed": len(results) - passed, "checks": results}
        )
    else:
        for result in results:
            print(f"FAIL  {result.check}: {result.failure}" if result.failure else f"ok    {result.check}")
        print(f"the {classifier.name} classifier passes {passed} of {len(results)} checks")
    if passed < len(results):
        raise typer.Exit(Exit.ANSWER_IS_NO)


async def _check(classifier: Classifier) -> list[CheckResult]:
    try:
        return await check_conformance(classifier)
    finally:
        await classifier.close()
