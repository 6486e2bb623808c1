"""`routedctl envoy-config`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from routed_extproc.cli import options as flags
from routed_extproc.cli.console import AsJson, Exit, fail, failing_on, print_json, warn
from routed_extproc.cli.resources import load_snapshot
from routed_extproc.gateway.destinations import exposed_keys
from routed_extproc.gateway.manifests import DEFAULT_KEY_SECRET, DEFAULT_NAME, Placement, RouterService
from routed_extproc.gateway.options import GatewayError
from routed_extproc.gateway.printing import to_yaml
from routed_extproc.gateway.targets import Target
from routed_extproc.ground.addresses import Address
from routed_extproc.ground.contract import DEFAULT_CLAIMS_KEY

app = typer.Typer()

_PREAMBLE = "# Made by `routedctl envoy-config`. Make it again when a tier or an upstream changes.\n"


def _cluster_flag(name: str, text: str) -> Any:
    return typer.Option(f"--{name}", help=text, rich_help_panel="Envoy Gateway and Istio")


GatewayName = Annotated[str, _cluster_flag("gateway-name", "The Gateway to create: routed, or routed-SUFFIX.")]
GatewayNamespace = Annotated[str, _cluster_flag("gateway-namespace", "The namespace of the Gateway and its policies.")]
GatewayClass = Annotated[str | None, _cluster_flag("gateway-class", "Its GatewayClass. Default: eg, or istio.")]
GatewayTlsSecret = Annotated[str | None, _cluster_flag("gateway-tls-secret", "Serve HTTPS with this TLS Secret.")]
KeySecret = Annotated[str, _cluster_flag("key-secret", "The Secret with one key for each apiKeyEnv.")]
RouterServiceName = Annotated[
    str | None, _cluster_flag("router-service", "The routers' Service, as NAME[.NAMESPACE][:PORT]. Default: routed.")
]


@app.command("envoy-config")
def envoy_config(
    resources: Annotated[list[Path], flags.RESOURCES],
    target: Annotated[Target, typer.Option("--for", help="The kind of gateway.")] = Target.ENVOY,
    upstream: flags.UpstreamUrl = None,
    listen: flags.Listen = flags.DEFAULT_LISTEN,
    extproc_addr: flags.ExtprocAddr = flags.DEFAULT_EXTPROC_ADDR,
    workers: flags.Workers = flags.DEFAULTS.workers,
    max_body_bytes: flags.MaxBodyBytes = flags.DEFAULTS.max_body_bytes,
    cors_origin: flags.CorsOrigins = None,
    identity: flags.IdentityMode = None,
    jwt_issuer: flags.JwtIssuer = None,
    jwt_audience: flags.JwtAudience = None,
    jwks: flags.Jwks = None,
    jwt_claims_key: flags.JwtClaimsKey = DEFAULT_CLAIMS_KEY,
    # Only the router reads these three. They are accepted so that one set of flags serves both commands.
    caller_keys_file: flags.CallerKeysFile = None,
    tenant_claim: flags.TenantClaim = "",
    agent_claim: flags.AgentClaim = "",
    allow_anonymous: flags.AllowAnonymous = False,
    tls_dir: flags.TlsDir = None,
    upstream_ca: flags.UpstreamCa = None,
    gateway_name: GatewayName = DEFAULT_NAME,
    gateway_namespace: GatewayNamespace = DEFAULT_NAME,
    gateway_class: GatewayClass = None,
    gateway_tls_secret: GatewayTlsSecret = None,
    key_secret: KeySecret = DEFAULT_KEY_SECRET,
    router_service: RouterServiceName = None,
    as_json: AsJson = False,
) -> None:
    """Print the configuration for your own Envoy or gateway. Give it the same flags as `routed serve`."""
    options = flags.gateway_options(
        listen=listen,
        extproc_addr=extproc_addr,
        workers=workers,
        upstream=upstream,
        max_body_bytes=max_body_bytes,
        jwt=flags.jwt_options(identity, jwt_issuer, jwt_audience, jwks, jwt_claims_key),
        caller_keys=identity is flags.IdentitySource.KEY,
        tls_dir=tls_dir,
        upstream_ca=upstream_ca,
        cors_origins=cors_origin,
    )
    with failing_on(GatewayError, code=Exit.USAGE):
        service = router_service or ("" if target is Target.ENVOY else _service_at(options.extproc)) or DEFAULT_NAME
        router = RouterService.parse(service, gateway_namespace, options.extproc.port or flags.DEFAULTS.extproc.port)
        place = Placement(router, gateway_name, gateway_namespace, gateway_class, key_secret, gateway_tls_secret)
    if target is Target.ENVOY and (router_service or place != Placement(router)):
        fail("the flags for a Gateway need --for envoy-gateway or --for istio", Exit.USAGE)
    snapshot = load_snapshot(resources)
    address = options.listen if target is Target.ENVOY else None
    authenticates = bool(options.jwt or options.caller_keys)
    if not allow_anonymous and (refusal := exposed_keys(snapshot, address, authenticates=authenticates)):
        fail(refusal)
    with failing_on(GatewayError):
        documents = target.documents(snapshot, options, place)
    for warning in target.warnings(snapshot, options):
        warn(warning)
    if not as_json:
        print(_PREAMBLE + "---\n".join(map(to_yaml, documents)), end="")
    else:
        print_json(documents[0] if target is Target.ENVOY else {"apiVersion": "v1", "kind": "List", "items": documents})


def _service_at(extproc: Address) -> str:
    """The Service that --extproc-addr names, if it is more than where the routers listen."""
    return "" if extproc.dialable.is_loopback else str(extproc)
