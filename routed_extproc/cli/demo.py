"""`routed demo`."""

import signal
import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import httpx
import typer
from rich.console import Console

from routed_extproc.cli.console import AsJson, Exit, fail, print_json
from routed_extproc.cli.options import flag
from routed_extproc.demo.process import StartError
from routed_extproc.demo.stack import Stack, running_stack
from routed_extproc.demo.story import Story, curl_line
from routed_extproc.demo.tour import take_tour
from routed_extproc.demo.workday import fill

app = typer.Typer()


@app.command()
def demo(
    keep: Annotated[bool, flag("keep", "Stay up, with pages full of sample traffic.")] = False,
    as_json: AsJson = False,
) -> None:
    """Watch requests go through Envoy to mock EU and US providers. Needs no key, model or network."""
    # Either signal unwinds the stack, so that nothing is left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as held:
            with Console(stderr=True).status("Starting two mock providers, the router and Envoy"):
                stack = held.enter_context(running_stack())
            if not (_report(stack, keep) if as_json else _tell(stack, keep)):
                raise typer.Exit(Exit.FAILED)
            if keep:
                _stay(stack)
    except StartError as error:
        fail(f"the router did not start:\n{error}")
    except httpx.HTTPError as error:
        fail(f"Envoy did not answer: {error}")


def _tell(stack: Stack, keep: bool) -> bool:
    story = Story()
    story.opening(stack)
    visits = list(take_tour(stack))
    for number, visit in enumerate(visits, 1):
        story.visit(number, visit)
    story.closing(visits)
    ok = all(visit.ok for visit in visits)
    if ok and keep:
        story.invitation(stack, fill(stack))
    elif ok:
        story.next_steps()
    return ok


def _report(stack: Stack, keep: bool) -> bool:
    visits = list(take_tour(stack))
    ok = all(visit.ok for visit in visits)
    places = {"gateway": stack.gateway_url, "api": stack.api_url, "resources": str(stack.resources)}
    if ok and keep:
        places |= {"pages": f"{stack.api_url}/", "trace": fill(stack)}
    print_json({"ok": ok, **places, "curl": curl_line(stack), "requests": visits})
    return ok


def _stay(stack: Stack) -> None:
    with suppress(KeyboardInterrupt):
        sys.stdout.flush()
        if status := stack.router.wait():
            fail(f"the router ended with status {status}")
