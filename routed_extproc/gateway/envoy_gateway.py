"""Manifests for Envoy Gateway: a Gateway, and the policies that make it behave like plain Envoy."""

from dataclasses import dataclass
from pathlib import Path

from decision.snapshot import Snapshot
from routed_extproc.gateway.clusters import IDLE_CONNECTION_TIMEOUT, KEEPALIVE, MAX_AT_ONCE
from routed_extproc.gateway.common import Config, seconds, set_header
from routed_extproc.gateway.cors import cors_filters
from routed_extproc.gateway.destinations import destinations, upstream_origins
from routed_extproc.gateway.envoy_gateway_routes import API, GROUP, RouteTable, backends, header_values
from routed_extproc.gateway.filters import (
    ENVOY_PREFIX,
    ROUTER_RETRIES,
    ROUTER_RETRY_ON,
    jwt_filter,
    key_demand,
    timeout_filter,
)
from routed_extproc.gateway.manifests import (
    DRAIN_SECONDS,
    GATEWAY_API,
    LISTENER,
    Placement,
    manager_of,
    plain_resources,
)
from routed_extproc.gateway.options import GatewayError, GatewayOptions, JwtOptions
from routed_extproc.gateway.outcomes import answer_filters, room_for_answers
from routed_extproc.gateway.public_keys import read_authorities, read_public_keys
from routed_extproc.ground import contract
from routed_extproc.ground.traffic import TIER_HEADER, UPSTREAM_HEADER

_CIRCUIT_BREAKER = dict.fromkeys(("maxConnections", "maxPendingRequests", "maxParallelRequests"), MAX_AT_ONCE)
_LONGEST_PROVIDER_NAME = 253
_CLUSTER = "type.googleapis.com/envoy.config.cluster.v3.Cluster"
# A cluster has these options because of the connectionIdleTimeout in our policy.
_UPSTREAM_FILTERS = (
    "/typed_extension_protocol_options/envoy.extensions.upstreams.http.v3.HttpProtocolOptions/http_filters"
)
_ROUTER_FILTER = "$..http_filters[?(@.name=='envoy.filters.http.router')]"


@dataclass(frozen=True)
class PlainEnvoy:
    """The listener that the policies describe."""

    buffer_bytes: int
    manager: Config


def envoy_gateway_manifests(snapshot: Snapshot, options: GatewayOptions, place: Placement) -> list[Config]:
    """In the order to apply them: no listener or route is there before its policies. Raises `GatewayError`."""
    # Failover needs a second listener, which policies cannot describe. Patching one in would move the routes, or the
    # callers' connections, out from under the policies that guard them.
    [listener] = plain_resources(snapshot, options, fails_over=False)["listeners"]
    plain = PlainEnvoy(listener["per_connection_buffer_limit_bytes"], manager_of(listener))
    _demand_mark(plain.manager["route_config"])
    origins = upstream_origins(snapshot, options)
    authorities = read_authorities(options.upstream_ca) if options.upstream_ca else None
    # Envoy Gateway passes a verified token on, so the routes remove it.
    tokens = [each["name"] for each in _token_headers(options.jwt)] if options.jwt else []
    table = RouteTable(plain.manager["route_config"], tokens, place, destinations(snapshot, options))
    return [
        *_grant(place),
        _proxy(snapshot, place),
        _policy(place, "ClientTrafficPolicy", _client_traffic(plain, options)),
        _policy(place, "BackendTrafficPolicy", _backend_traffic(plain, options)),
        *([_policy(place, "SecurityPolicy", _security(options.jwt, options))] if options.jwt else []),
        _policy(place, "EnvoyExtensionPolicy", {"extProc": [_ext_proc(plain, options, place)]}),
        _patch_policy(plain, options, place, table),
        place.gateway(options.listen.port, "eg", {"group": GROUP, "kind": "EnvoyProxy", "name": place.name}),
        *backends(origins, authorities, place),
        *table.resources(),
    ]


def _demand_mark(table: Config) -> None:
    """Makes every route to an upstream demand the router's mark.

    Policies can be deleted while the routes stay, and a caller's own routing headers would then reach an upstream.
    """
    name, value = contract.MARK
    for route in table["virtual_hosts"][0]["routes"]:
        if "route" in route:
            route["match"]["headers"].append({"name": name, "string_match": {"exact": value}})


def _target(place: Placement) -> Config:
    return {"group": GATEWAY_API, "kind": "Gateway", "name": place.name}


def _policy(place: Placement, kind: str, spec: Config) -> Config:
    """Filters are switched on by the route that a request starts on, so each policy covers the whole Gateway."""
    return place.resource(API, kind, spec={"targetRefs": [_target(place)], **spec})


def _routers(place: Placement) -> Config:
    service = {"name": place.router.name, "namespace": place.router.namespace, "port": place.router.port}
    return {"backendRefs": [service]}


def _grant(place: Placement) -> list[Config]:
    if place.router.namespace == place.namespace:
        return []
    kinds = ("EnvoyExtensionPolicy", "EnvoyProxy")
    spec = {
        "from": [{"group": GROUP, "kind": kind, "namespace": place.namespace} for kind in kinds],
        "to": [{"group": "", "kind": "Service", "name": place.router.name}],
    }
    grant = place.resource(f"{GATEWAY_API}/v1beta1", "ReferenceGrant", f"{place.name}.{place.namespace}", spec=spec)
    grant["metadata"]["namespace"] = place.router.namespace
    return [grant]


def _proxy(snapshot: Snapshot, place: Placement) -> Config:
    pods: Config = {"envoyService": {"type": "ClusterIP"}}
    if keys := place.key_variables(snapshot):
        pods["envoyDeployment"] = {"container": {"env": keys}}
    sink = {"type": "ALS", "als": _routers(place) | {"type": "HTTP", "logName": "routed"}}
    spec = {
        # Otherwise this replaces the class's EnvoyProxy and the controller's defaults: image, pull secrets, replicas.
        "mergeType": "StrategicMerge",
        "provider": {"type": "Kubernetes", "kubernetes": pods},
        "shutdown": {"drainTimeout": seconds(DRAIN_SECONDS)},
        # The catch-all must come last whatever the GatewayClass says.
        "preserveRouteOrder": False,
        # Outcomes come by the access log, which the class may have switched off.
        "telemetry": {"accessLog": {"disable": False, "settings": [{"type": "Route", "sinks": [sink]}]}},
    }
    return place.resource(API, "EnvoyProxy", spec=spec)


def _windows(plain: PlainEnvoy) -> Config:
    """The buffer and window sizes. Each of them limits the size of a body."""
    size = plain.buffer_bytes
    return {
        "connection": {"bufferLimit": size},
        "http2": {"initialStreamWindowSize": size, "initialConnectionWindowSize": size},
    }


def _client_traffic(plain: PlainEnvoy, options: GatewayOptions) -> Config:
    early = {
        "remove": [TIER_HEADER, UPSTREAM_HEADER],
        "set": header_values([set_header(contract.WANTS_MARK_HEADER, "1"), *key_demand(options)]),
        "removeOnMatch": [{"type": "Prefix", "value": ENVOY_PREFIX}],
    }
    # These are set late, after the routes have removed the upstream's headers of the same names.
    late = {"set": header_values(plain.manager["route_config"]["response_headers_to_add"])}
    timeouts = {
        "requestHeadersReceivedTimeout": plain.manager["request_headers_timeout"],
        "requestReceivedTimeout": plain.manager["request_timeout"],
        "streamIdleTimeout": plain.manager["stream_idle_timeout"],
    }
    return _windows(plain) | {
        "headers": {
            "earlyRequestHeaders": early,
            "lateResponseHeaders": late,
            # The default rejects Codex's session_id. Dropped, a misspelt x_routed_data_class would go unnoticed.
            "withUnderscoresAction": "Allow",
        },
        "timeout": {"http": timeouts},
        # A model's name in a path may hold %2F, which the default answers with a redirect.
        "path": {"escapedSlashesAction": "KeepUnchanged"},
    }


def _backend_traffic(plain: PlainEnvoy, options: GatewayOptions) -> Config:
    # Without an idle timeout of its own, a route with no request timeout would wait for ever.
    timeouts = {
        "streamIdleTimeout": plain.manager["stream_idle_timeout"],
        "connectionIdleTimeout": IDLE_CONNECTION_TIMEOUT,
    }
    return {
        "requestBuffer": {"limit": options.max_body_bytes},
        "circuitBreaker": _CIRCUIT_BREAKER,
        "tcpKeepalive": {
            "idleTime": seconds(KEEPALIVE["keepalive_time"]),
            "interval": seconds(KEEPALIVE["keepalive_interval"]),
            "probes": KEEPALIVE["keepalive_probes"],
        },
        "timeout": {"http": timeouts},
    }


def _ext_proc(plain: PlainEnvoy, options: GatewayOptions, place: Placement) -> Config:
    namespaces = {"writableNamespaces": [contract.METADATA_NAMESPACE]}
    if options.jwt:
        namespaces["accessibleNamespaces"] = [contract.JWT_NAMESPACE]
    retry = {"numRetries": ROUTER_RETRIES, "retryOn": {"triggers": list(ROUTER_RETRY_ON)}}
    return _routers(place) | {
        "failOpen": False,
        "statusOnError": 503,
        "messageTimeout": f"{round(options.decision_timeout_seconds * 1000)}ms",
        "processingMode": {"request": {"body": "Buffered"}, "response": {"body": "Streamed"}},
        "metadata": namespaces,
        "backendSettings": _windows(plain) | {"circuitBreaker": _CIRCUIT_BREAKER, "retry": retry},
    }


def _token_headers(jwt: JwtOptions) -> list[Config]:
    [provider] = jwt_filter(jwt)["typed_config"]["providers"].values()
    return [
        {"name": each["name"], **({"valuePrefix": each["value_prefix"]} if "value_prefix" in each else {})}
        for each in provider["from_headers"]
    ]


def _security(jwt: JwtOptions, options: GatewayOptions) -> Config:
    if not 0 < len(jwt.claims_key) <= _LONGEST_PROVIDER_NAME:
        raise GatewayError(f"--jwt-claims-key must have 1 to {_LONGEST_PROVIDER_NAME} characters.")
    if jwt.jwks.lower().startswith("https://") and options.upstream_ca:
        raise GatewayError(
            "Envoy Gateway would verify the --jwks URL against the system's authorities, not --upstream-ca. "
            "Save the key set, and give --jwks the file."
        )
    keys: Config = {"remoteJWKS": {"uri": jwt.jwks}}
    if not jwt.jwks_is_url:
        keys = {"localJWKS": {"type": "Inline", "inline": read_public_keys(Path(jwt.jwks))}}
    provider = {
        # Envoy Gateway files the verified claims under the provider's name.
        "name": jwt.claims_key,
        "issuer": jwt.issuer,
        "audiences": [jwt.audience],
        "extractFrom": {"headers": _token_headers(jwt)},
    }
    return {"jwt": {"providers": [provider | keys]}}


def _patch_policy(plain: PlainEnvoy, options: GatewayOptions, place: Placement, table: RouteTable) -> Config:
    """Patches in what no policy can express: outcomes, timeouts, tokens, error bodies. Failing closed needs none."""
    manager = f"{'/filter_chains/0' if place.tls_secret else '/default_filter_chain'}/filters/0/typed_config"
    first = [*cors_filters(options), *answer_filters(), *table.unlocking_filters()]
    operations = [
        *(_add(f"{manager}/{field}", plain.manager[field]) for field in ("local_reply_config", "access_log_options")),
        *(_add(f"{manager}/http_filters/0", each) for each in reversed(first)),
        # It must follow ext_proc, whose position only the controller knows.
        {"op": "add", "jsonPath": _ROUTER_FILTER, "value": timeout_filter()},
        *_log_operations(plain.manager["access_log"], f"{manager}/access_log"),
    ]
    # The routes name no host, so there is one virtual host.
    room = [_add(f"/virtual_hosts/0/{field}", value) for field, value in room_for_answers().items()]
    name = f"{place.namespace}/{place.name}/{LISTENER}"
    patches = [
        {"type": f"type.googleapis.com/envoy.config.{kind}", "name": name, "operation": operation}
        for kind, some in (("listener.v3.Listener", operations), ("route.v3.RouteConfiguration", room))
        for operation in some
    ]
    patches += [
        {"type": _CLUSTER, "name": cluster, "operation": _add(_UPSTREAM_FILTERS, filters)}
        for cluster, filters in table.credentials()
    ]
    spec = {"targetRef": _target(place), "type": "JSONPatch", "jsonPatches": patches}
    return place.resource(API, "EnvoyPatchPolicy", spec=spec)


def _log_operations(logs: list[Config], path: str) -> list[Config]:
    """Rewrites the EnvoyProxy's access log into ours, keeping the cluster that only the controller can name."""
    operations: list[Config] = [{"op": "copy", "from": f"{path}/0", "path": f"{path}/0"} for _ in logs[1:]]
    for index, log in enumerate(logs):
        operations.append(_add(f"{path}/{index}/filter", log["filter"]))
        operations += [
            _add(f"{path}/{index}/typed_config/common_config/{field}", log["typed_config"]["common_config"][field])
            for field in ("log_name", "buffer_flush_interval", "buffer_size_bytes")
        ]
    return operations


def _add(path: str, value: object) -> Config:
    return {"op": "add", "path": path, "value": value}
