"""The HTTP filters, in the order that a request meets them."""

from pathlib import Path

from routed_extproc.gateway.clusters import ROUTER_CLUSTER
from routed_extproc.gateway.common import Config, extension, seconds, set_header
from routed_extproc.gateway.cors import cors_filters
from routed_extproc.gateway.destinations import Origin
from routed_extproc.gateway.options import GatewayOptions, JwtOptions
from routed_extproc.gateway.outcomes import answer_filters
from routed_extproc.ground import contract
from routed_extproc.ground.traffic import TIER_HEADER, UPSTREAM_HEADER

BUFFER_FILTER = "envoy.filters.http.buffer"
EXT_PROC_FILTER = "envoy.filters.http.ext_proc"
# It ends without a dash, so that it covers x-envoy_internal too, which ext_proc would not be allowed to remove.
ENVOY_PREFIX = "x-envoy"
# When, and how often, Envoy tries another of the router's workers.
ROUTER_RETRY_ON = ("connect-failure", "refused-stream", "unavailable", "reset")
ROUTER_RETRIES = 2
_PER_TRY_TIMEOUT = "x-envoy-upstream-rq-per-try-timeout-ms"


def http_filters(options: GatewayOptions) -> list[Config]:
    """There is no decompressor: the router inflates bodies itself, under its limit."""
    return [
        # First, because a preflight has no token, and so that a page can read a 401.
        *cors_filters(options),
        *([jwt_filter(options.jwt)] if options.jwt else []),
        _buffer_filter(options),
        _ext_proc_filter(options),
        timeout_filter(),
        *answer_filters(),
        extension("envoy.filters.http.router", "extensions.filters.http.router.v3.Router", suppress_envoy_headers=True),
    ]


def key_demand(options: GatewayOptions) -> list[Config]:
    """The headers to set on every request before the router sees it."""
    return [set_header(contract.WANTS_KEY_HEADER, "1")] if options.caller_keys else []


def strip_control_headers(options: GatewayOptions) -> Config:
    """Removes callers' routing headers before a route is chosen. `request_headers_to_remove` runs too late."""
    return extension(
        "envoy.http.early_header_mutation.header_mutation",
        "extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation",
        mutations=[
            {"remove": TIER_HEADER},
            {"remove": UPSTREAM_HEADER},
            {"remove_on_match": {"key_matcher": {"prefix": ENVOY_PREFIX}}},
            *({"append": each} for each in key_demand(options)),
        ],
    )


def jwks_origin(jwt: JwtOptions) -> Origin | None:
    return Origin.parse(jwt.jwks, "--jwks", allow_query=True) if jwt.jwks_is_url else None


def jwt_filter(jwt: JwtOptions) -> Config:
    keys: Config = {"local_jwks": {"filename": str(Path(jwt.jwks).absolute())}}
    if origin := jwks_origin(jwt):
        source = {"uri": jwt.jwks, "cluster": origin.cluster, "timeout": "5s"}
        keys = {"remote_jwks": {"http_uri": source, "cache_duration": "300s", "async_fetch": {}}}
    provider = {
        "issuer": jwt.issuer,
        "audiences": [jwt.audience],
        **keys,
        # Where the OpenAI, Anthropic and Azure clients put their key. Envoy removes the token once it is verified.
        "from_headers": [
            {"name": "authorization", "value_prefix": "Bearer "},
            {"name": "x-api-key"},
            {"name": "api-key"},
        ],
        "payload_in_metadata": jwt.claims_key,
        "jwt_cache_config": {},
    }
    return extension(
        contract.JWT_NAMESPACE,
        "extensions.filters.http.jwt_authn.v3.JwtAuthentication",
        providers={"routed": provider},
        rules=[{"match": {"prefix": "/"}, "requires": {"provider_name": "routed"}}],
    )


def _buffer_filter(options: GatewayOptions) -> Config:
    """Buffers the whole upload first, so a slow client holds nothing in the router and every body has a length."""
    return extension(
        BUFFER_FILTER, "extensions.filters.http.buffer.v3.Buffer", max_request_bytes=options.max_body_bytes
    )


def timeout_filter() -> Config:
    """Hands the decision's timeout to Envoy's router, which drops a per-try timeout once the answer has begun.

    ext_proc may not set Envoy's own headers, and a route sets them too late.
    """
    milliseconds = f"%DYNAMIC_METADATA({contract.METADATA_NAMESPACE}:{contract.TIMEOUT_KEY})%"
    return extension(
        "envoy.filters.http.header_mutation/timeout",
        "extensions.filters.http.header_mutation.v3.HeaderMutation",
        mutations={"request_mutations": [{"append": set_header(_PER_TRY_TIMEOUT, milliseconds)}]},
    )


def _ext_proc_filter(options: GatewayOptions) -> Config:
    namespaces = {"receiving_namespaces": {"untyped": [contract.METADATA_NAMESPACE]}}
    if options.jwt:
        namespaces["forwarding_namespaces"] = {"untyped": [contract.JWT_NAMESPACE]}
    another_worker = extension(
        "envoy.retry_host_predicates.previous_hosts", "extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate"
    )
    return extension(
        EXT_PROC_FILTER,
        "extensions.filters.http.ext_proc.v3.ExternalProcessor",
        grpc_service={
            "envoy_grpc": {"cluster_name": ROUTER_CLUSTER},
            "retry_policy": {
                "retry_on": ",".join(ROUTER_RETRY_ON),
                "num_retries": ROUTER_RETRIES,
                "retry_back_off": {"base_interval": "0.025s"},
                "retry_host_predicate": [another_worker],
                "host_selection_retry_max_attempts": 5,
            },
        },
        # Otherwise a masked answer would keep its placeholders if the router died.
        failure_mode_allow=False,
        message_timeout=seconds(options.decision_timeout_seconds),
        processing_mode={
            "request_header_mode": "SEND",
            "request_body_mode": "BUFFERED",
            "request_trailer_mode": "SEND",
            # These bring masked answers. For other requests the router closes its stream, and so is sent no answer.
            # Change all three or none: Envoy tells the router only the body mode.
            "response_header_mode": "SEND",
            "response_body_mode": "STREAMED",
            "response_trailer_mode": "SEND",
        },
        # Otherwise Envoy skips a header that it will not set, and carries on.
        mutation_rules={"disallow_is_error": True},
        metadata_options=namespaces,
    )
