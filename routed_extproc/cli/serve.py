"""`routed serve`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from routed_extproc.cli import options
from routed_extproc.cli.console import fail
from routed_extproc.cli.options import DEFAULTS, IdentitySource, flag
from routed_extproc.extproc.contract import DEFAULT_CLAIMS_KEY
from routed_extproc.identity import Identity
from routed_extproc.runtime.settings import DEFAULT_GRACE_SECONDS, DEFAULT_HTTP_ADDRESS, ServeError, Settings
from routed_extproc.web.tokens import TOKEN_VARIABLE, TokenError, Tokens

app = typer.Typer()

_IDENTITY = Identity()


class Mode(StrEnum):
    EXTPROC = "extproc"
    INLINE = "inline"


ServeMode = Annotated[Mode, flag("mode", "`inline` also runs an Envoy in front.")]
HttpAddr = Annotated[str, flag("http-addr", "The HTTP API and health checks.", "Addresses")]
ApiTokenFile = Annotated[Path | None, flag("api-token-file", "Lines of `TENANT TOKEN` for the HTTP API.", "Identity")]
GraceSeconds = Annotated[float, flag("grace-seconds", "How long a stop waits for answers in flight.", min=0)]
ResponsePhase = Annotated[
    bool, flag("response-phase", "The gateway's filter sends response headers: set the decision headers there.")
]


@app.command()
def serve(
    resources: options.Resources,
    more_resources: Annotated[list[Path] | None, typer.Argument(help="More resources.", metavar="PATH")] = None,
    mode: ServeMode = Mode.EXTPROC,
    workers: options.Workers = DEFAULTS.workers,
    max_body_bytes: options.MaxBodyBytes = DEFAULTS.max_body_bytes,
    grace_seconds: GraceSeconds = DEFAULT_GRACE_SECONDS,
    response_phase: ResponsePhase = False,
    extproc_addr: options.ExtprocAddr = options.DEFAULT_EXTPROC_ADDR,
    http_addr: HttpAddr = str(DEFAULT_HTTP_ADDRESS),
    listen: options.Listen = options.DEFAULT_LISTEN,
    upstream: options.UpstreamUrl = None,
    identity: options.IdentityMode = None,
    jwt_issuer: options.JwtIssuer = None,
    jwt_audience: options.JwtAudience = None,
    jwks: options.Jwks = None,
    jwt_claims_key: options.JwtClaimsKey = DEFAULT_CLAIMS_KEY,
    tenant_claim: options.TenantClaim = _IDENTITY.tenant_claim,
    agent_claim: options.AgentClaim = _IDENTITY.agent_claim,
    allow_anonymous: options.AllowAnonymous = False,
    api_token_file: ApiTokenFile = None,
    tls_dir: options.TlsDir = None,
    upstream_ca: options.UpstreamCa = None,
) -> None:
    """Route requests for Envoy, and reload the resources when they change."""
    inline = mode is Mode.INLINE
    # In extproc mode another's gateway verifies the tokens, so issuer and keys are not needed here.
    verified_elsewhere = not inline and identity is IdentitySource.JWT
    jwt = None if verified_elsewhere else options.jwt_options(identity, jwt_issuer, jwt_audience, jwks, jwt_claims_key)
    settings = Settings(
        gateway=options.gateway_options(
            listen=listen,
            extproc_addr=extproc_addr,
            workers=workers,
            upstream=upstream,
            max_body_bytes=max_body_bytes,
            jwt=jwt,
            tls_dir=tls_dir,
            upstream_ca=upstream_ca,
        ),
        inline=inline,
        http=options.address(http_addr, "--http-addr"),
        identity=Identity(identity.value if identity else None, tenant_claim, agent_claim),
        claims_key=jwt_claims_key,
        allow_anonymous=allow_anonymous,
        response_phase=response_phase,
        grace_seconds=grace_seconds,
    )

    # Imported late, so that --help and a wrong flag answer at once.
    from routed_extproc.runtime import supervisor
    from routed_extproc.snapshots.watch import WatchedFiles

    try:
        tokens = Tokens.load(os.environ.get(TOKEN_VARIABLE), api_token_file)
        supervisor.run(settings, WatchedFiles([*resources, *(more_resources or ())]), tokens)
    except (ServeError, TokenError) as error:
        fail(str(error))
