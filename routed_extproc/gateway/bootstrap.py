"""A whole configuration for plain Envoy."""

from collections.abc import Iterable
from dataclasses import replace

from decision.snapshot import Snapshot
from decision.vocabulary import LONGEST_SILENCE_SECONDS
from routed_extproc.gateway.clusters import origin_clusters, router_cluster
from routed_extproc.gateway.common import Config, address, extension, seconds
from routed_extproc.gateway.destinations import Destination, Origin, default_origin, destinations
from routed_extproc.gateway.failover import passing_offers, with_failover
from routed_extproc.gateway.filters import http_filters, jwks_origin, strip_control_headers
from routed_extproc.gateway.local_replies import local_reply_config
from routed_extproc.gateway.options import GatewayError, GatewayOptions
from routed_extproc.gateway.outcomes import access_logs, outcomes_cluster
from routed_extproc.gateway.routes import route_configuration
from routed_extproc.ground.contract import ENVELOPE_BYTES

STAT_PREFIX = "routed"


def static_config(snapshot: Snapshot, options: GatewayOptions, *, fails_over: bool = True) -> Config:
    """Holds the names of the key variables, never their values. Raises `GatewayError`."""
    found = destinations(snapshot, options)
    table = route_configuration(found, default_origin(options))
    if not fails_over:
        return bootstrap(options, {"route_config": table}, found)
    return with_failover(bootstrap(options, {"route_config": passing_offers(table)}, found))


def bootstrap(options: GatewayOptions, routes: Config, found: Iterable[Destination] = ()) -> Config:
    """With one listener. `routes` is the connection manager's field that holds the routes, or says where they are."""
    origins = [*fixed_origins(options), *(each.origin for each in found)]
    clusters = [router_cluster(options), outcomes_cluster(options), *origin_clusters(origins, options)]
    runtime = {
        # The default of 100 is less than the path patterns need.
        "re2.max_program_size.error_level": 10_000,
    }
    connections = extension(
        "envoy.resource_monitors.global_downstream_max_connections",
        "extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig",
        max_active_downstream_connections=50_000,
    )
    return {
        "static_resources": {"listeners": [_listener(options, routes)], "clusters": clusters},
        "overload_manager": {"resource_monitors": [connections]},
        "layered_runtime": {"layers": [{"name": "routed", "static_layer": runtime}]},
    }


def fixed_origins(options: GatewayOptions) -> list[Origin]:
    """The servers that Envoy talks to whatever the resources say."""
    return [each for each in (default_origin(options), options.jwt and jwks_origin(options.jwt)) if each]


def _listener(options: GatewayOptions, routes: Config) -> Config:
    listen = replace(options.listen, host="127.0.0.1") if options.listen.host == "localhost" else options.listen
    if not (listen.path or listen.ip):
        raise GatewayError(f"Envoy cannot listen on the name {listen.host}. Give --listen an IP address.")
    buffer = options.max_body_bytes + ENVELOPE_BYTES
    return {
        "name": "routed",
        "address": address(listen),
        # Otherwise a second gateway on the same port starts quietly and takes some of the traffic.
        "enable_reuse_port": False,
        "per_connection_buffer_limit_bytes": buffer,
        "filter_chains": [{"filters": [_connection_manager(options, routes, buffer)]}],
    }


def _connection_manager(options: GatewayOptions, routes: Config, buffer: int) -> Config:
    return extension(
        "envoy.filters.network.http_connection_manager",
        "extensions.filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix=STAT_PREFIX,
        # No client counts as internal, whatever it claims, and its address is not passed on.
        use_remote_address=True,
        skip_xff_append=True,
        generate_request_id=False,
        normalize_path=True,
        merge_slashes=True,
        request_headers_timeout="30s",
        request_timeout="300s",
        stream_idle_timeout=seconds(LONGEST_SILENCE_SECONDS),
        http_protocol_options={
            # nginx speaks HTTP/1.0 to upstreams unless told otherwise.
            "accept_http_10": True,
            # Apache HttpClient 5.4 offers TLS on every plain GET.
            "ignore_http_11_upgrade": [{"prefix": "TLS/"}],
        },
        http2_protocol_options={
            "initial_stream_window_size": buffer,
            "initial_connection_window_size": buffer,
            "max_concurrent_streams": 256,
        },
        upgrade_configs=[{"upgrade_type": "websocket"}],
        early_header_mutation_extensions=[strip_control_headers(options)],
        http_filters=http_filters(options),
        local_reply_config=local_reply_config(options.max_body_bytes),
        **access_logs(),
        **routes,
    )
