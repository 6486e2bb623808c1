"""`routedctl probe`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from decision.vocabulary import Outcome
from routed_extproc.cli import listing
from routed_extproc.cli.client import DEFAULT_SERVER, ROUTING, Client, Server, TokenFile
from routed_extproc.cli.console import AsJson, Exit, fail, failing_on, print_json, print_lines
from routed_extproc.offline import inputs
from routed_extproc.web.views import Explanation, RoutingStatus

app = typer.Typer()


@app.command()
def probe(
    tenant: Annotated[str | None, typer.Option("--tenant", "--org", help="Decide as this tenant.")] = None,
    request: Annotated[
        Path | None, typer.Option(help="A file with the request's JSON body.", show_default="a greeting")
    ] = None,
    path: Annotated[str, typer.Option(help="The request's path.")] = inputs.DEFAULT_PATH,
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", help="Such as 'Name: value'. Repeatable.")
    ] = None,
    server: Server = DEFAULT_SERVER,
    token_file: TokenFile = None,
    as_json: AsJson = False,
) -> None:
    """Show where a request would go now. Nothing is forwarded, reserved or learnt. Exits 3 on a block."""
    if tenant is not None and not tenant.strip():
        fail("--tenant is empty", Exit.USAGE)
    client = Client(server, token_file)
    with failing_on(inputs.InputError):
        headers = [*inputs.parse_headers(header or []), ("x-routed-path", path)]
        body = inputs.read_text(request).encode() if request else _greeting(client, tenant)
    if tenant:
        headers.append(("x-routed-tenant", tenant))
    explained = client.post("/v1/probe", Explanation, headers, body)
    if as_json:
        print_json(explained)
    else:
        print_lines(listing.probe_lines(explained))
    if explained.decision.outcome is Outcome.BLOCK:
        raise typer.Exit(Exit.ANSWER_IS_NO)


def _greeting(client: Client, tenant: str | None) -> bytes:
    """A short request to the first alias of the policies that can match the tenant."""
    policies = client.get(ROUTING, RoutingStatus, {"tenant": tenant}).policies
    aliases = [alias.replace("*", "auto") for policy in policies for alias in policy.model_aliases]
    model = "auto" if "auto" in aliases or not aliases else aliases[0]
    return msgspec.json.encode({"model": model, "messages": [{"role": "user", "content": "Hello."}]})
