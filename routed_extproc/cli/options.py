"""The flags that `routed serve` and `routedctl envoy-config` share, so that router and gateway agree."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from routed_extproc.cli.console import Exit, fail, failing_on, resources_option
from routed_extproc.gateway.cors import web_origin
from routed_extproc.gateway.destinations import default_origin
from routed_extproc.gateway.options import GatewayError, GatewayOptions, JwtOptions
from routed_extproc.ground.addresses import HIGHEST_PORT, Address

DEFAULTS = GatewayOptions()
DEFAULT_EXTPROC_ADDR = str(DEFAULTS.extproc)
DEFAULT_LISTEN = str(DEFAULTS.listen)

_MOST_WORKERS = 256
# Envoy's windows and gRPC's messages are sized in 31 bits.
_LARGEST_BODY_LIMIT = 2**30


class IdentitySource(StrEnum):
    HEADER = "header"
    JWT = "jwt"
    KEY = "key"


def flag(name: str, text: str, panel: str | None = None, **settings: Any) -> Any:
    """The option `--NAME`, which is also the variable `ROUTED_NAME`."""
    variable = f"ROUTED_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", help=text, envvar=variable, rich_help_panel=panel, **settings)


RESOURCES = resources_option(envvar="ROUTED_RESOURCES")
Workers = Annotated[int, flag("workers", "Worker processes.", metavar="N", min=1, max=_MOST_WORKERS)]
MaxBodyBytes = Annotated[
    int, flag("max-body-bytes", "The largest request body, after decompression.", min=1, max=_LARGEST_BODY_LIMIT)
]

ExtprocAddr = Annotated[
    str,
    flag(
        "extproc-addr",
        "Where Envoy calls the router: HOST:PORT or unix:PATH. Each further worker takes the next port.",
        "Addresses",
    ),
]
Listen = Annotated[str, flag("listen", "Where clients connect to Envoy.", "Addresses", metavar="ADDR")]
UpstreamUrl = Annotated[
    str | None,
    flag("upstream", "Your gateway or model server, for tiers without spec.upstream.", "Addresses", metavar="URL"),
]
CorsOrigins = Annotated[
    list[str] | None, flag("cors-origin", "Let web pages from this origin call Envoy. Repeatable.", "Addresses")
]

IdentityMode = Annotated[
    IdentitySource | None, flag("identity", "How a caller's tenant and agent are known.", "Identity")
]
CallerKeysFile = Annotated[
    Path | None, flag("caller-keys-file", "The keys for --identity key, from `routedctl keys add`.", "Identity")
]
JwtIssuer = Annotated[str | None, flag("jwt-issuer", "The `iss` that tokens must have.", "Identity")]
JwtAudience = Annotated[str | None, flag("jwt-audience", "The `aud` that tokens must have.", "Identity")]
Jwks = Annotated[str | None, flag("jwks", "The issuer's keys: a file or a URL.", "Identity", metavar="FILE|URL")]
JwtClaimsKey = Annotated[
    str, flag("jwt-claims-key", "The metadata key under which the gateway puts verified claims.", "Identity")
]
TenantClaim = Annotated[str, flag("tenant-claim", "The claim that names the tenant.", "Identity")]
AgentClaim = Annotated[str, flag("agent-claim", "The claim that names the agent.", "Identity")]
AllowAnonymous = Annotated[
    bool, flag("allow-anonymous", "Let anyone who can reach --listen spend the provider keys.", "Identity")
]

TlsDir = Annotated[Path | None, flag("tls-dir", "Holds tls.crt, tls.key and, for mutual TLS, ca.crt.", "TLS")]
UpstreamCa = Annotated[
    Path | None, flag("upstream-ca", "The authorities that vouch for upstreams, in place of the system's.", "TLS")
]


def address(text: str, name: str) -> Address:
    try:
        return Address.parse(text)
    except ValueError as error:
        fail(f"{name}: {error}", Exit.USAGE)


def _origins(texts: list[str]) -> tuple[str, ...]:
    with failing_on(GatewayError, code=Exit.USAGE):
        return tuple(sorted(set(map(web_origin, texts))))


def jwt_options(
    identity: IdentitySource | None, issuer: str | None, audience: str | None, jwks: str | None, claims_key: str
) -> JwtOptions | None:
    """What Envoy needs to verify tokens, if it is to."""
    given = {"--jwt-issuer": issuer, "--jwt-audience": audience, "--jwks": jwks}
    if identity is not IdentitySource.JWT:
        if stray := [name for name, value in given.items() if value]:
            fail(f"no token would be checked: add --identity jwt, or leave out {', '.join(stray)}", Exit.USAGE)
        return None
    if not (issuer and audience and jwks):
        fail(f"--identity jwt needs {', '.join(name for name, value in given.items() if not value)}", Exit.USAGE)
    return JwtOptions(issuer, audience, jwks, claims_key)


def gateway_options(
    *,
    listen: str,
    extproc_addr: str,
    workers: int,
    upstream: str | None,
    max_body_bytes: int,
    jwt: JwtOptions | None,
    tls_dir: Path | None,
    upstream_ca: Path | None = None,
    cors_origins: list[str] | None = None,
    caller_keys: bool = False,
) -> GatewayOptions:
    options = GatewayOptions(
        listen=address(listen, "--listen"),
        extproc=address(extproc_addr, "--extproc-addr"),
        workers=workers,
        default_upstream=upstream or None,
        max_body_bytes=max_body_bytes,
        jwt=jwt,
        caller_keys=caller_keys,
        tls_dir=tls_dir.absolute() if tls_dir else None,
        upstream_ca=upstream_ca.absolute() if upstream_ca else None,
        cors_origins=_origins(cors_origins or []),
    )
    if options.extproc.for_worker(workers - 1).port > HIGHEST_PORT:
        fail(f"--extproc-addr: {workers} workers need ports beyond {HIGHEST_PORT}; start lower", Exit.USAGE)
    with failing_on(GatewayError, code=Exit.USAGE):
        default_origin(options)
    return options
