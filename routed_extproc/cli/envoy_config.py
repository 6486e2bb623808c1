"""`routedctl envoy-config`"""

from enum import StrEnum
from typing import Annotated

import typer

from routed_extproc.cli import options as flags
from routed_extproc.cli.console import AsJson, fail, print_json
from routed_extproc.cli.resources import load_snapshot
from routed_extproc.extproc.contract import DEFAULT_CLAIMS_KEY
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.options import GatewayError
from routed_extproc.gateway.printing import to_yaml

app = typer.Typer()

_PREAMBLE = "# Made by `routedctl envoy-config`. Make it again when a tier or an upstream changes.\n"


class Target(StrEnum):
    ENVOY = "envoy"


@app.command("envoy-config")
def envoy_config(
    resources: flags.Resources,
    target: Annotated[Target, typer.Option("--for", help="The kind of gateway.")] = Target.ENVOY,
    upstream: flags.UpstreamUrl = None,
    listen: flags.Listen = flags.DEFAULT_LISTEN,
    extproc_addr: flags.ExtprocAddr = flags.DEFAULT_EXTPROC_ADDR,
    workers: flags.Workers = flags.DEFAULTS.workers,
    max_body_bytes: flags.MaxBodyBytes = flags.DEFAULTS.max_body_bytes,
    identity: flags.IdentityMode = None,
    jwt_issuer: flags.JwtIssuer = None,
    jwt_audience: flags.JwtAudience = None,
    jwks: flags.Jwks = None,
    jwt_claims_key: flags.JwtClaimsKey = DEFAULT_CLAIMS_KEY,
    # Only the router reads these two. They are accepted so that one set of flags serves both commands.
    tenant_claim: flags.TenantClaim = "",
    agent_claim: flags.AgentClaim = "",
    allow_anonymous: flags.AllowAnonymous = False,
    tls_dir: flags.TlsDir = None,
    upstream_ca: flags.UpstreamCa = None,
    as_json: AsJson = False,
) -> None:
    """Print the configuration of an Envoy that routes by these resources."""
    options = flags.gateway_options(
        listen=listen,
        extproc_addr=extproc_addr,
        workers=workers,
        upstream=upstream,
        max_body_bytes=max_body_bytes,
        jwt=flags.jwt_options(identity, jwt_issuer, jwt_audience, jwks, jwt_claims_key),
        tls_dir=tls_dir,
        upstream_ca=upstream_ca,
    )
    snapshot = load_snapshot(resources)
    keyed = any(tier.upstream and tier.upstream.api_key_env for tier in snapshot.tiers.values())
    if keyed and not (options.listen.is_loopback or options.jwt or allow_anonymous):
        fail(f"anyone who can reach {options.listen} could spend the keys: add --identity jwt, or --allow-anonymous")
    try:
        config = static_config(snapshot, options)
    except GatewayError as error:
        fail(str(error))
    if as_json:
        print_json(config)
    else:
        print(_PREAMBLE + to_yaml(config), end="")
