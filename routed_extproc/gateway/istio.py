"""Manifests for Istio: a Gateway, and an EnvoyFilter that gives it plain Envoy's filters and routes."""

from pathlib import Path
from typing import Any

from decision.snapshot import Snapshot
from routed_extproc.gateway.clusters import ROUTER_CLUSTER
from routed_extproc.gateway.common import Config
from routed_extproc.gateway.manifests import (
    DRAIN_SECONDS,
    GATEWAY_API,
    Placement,
    PlainEnvoy,
    RouterService,
)
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.gateway.outcomes import OUTCOMES_CLUSTER
from routed_extproc.gateway.printing import to_yaml
from routed_extproc.gateway.public_keys import read_authorities, read_public_keys

_MANAGER = "envoy.filters.network.http_connection_manager"
# The connection manager's fields to merge. Upgrades are left out: Istio allows WebSockets, and a repeat is an error.
_MERGED = (
    "@type",
    "skip_xff_append",
    "normalize_path",
    "merge_slashes",
    "request_headers_timeout",
    "request_timeout",
    "stream_idle_timeout",
    "http_protocol_options",
    "http2_protocol_options",
    "early_header_mutation_extensions",
    "local_reply_config",
    "access_log",
    "access_log_options",
)
# What Istio tells upstreams about the gateway and the caller.
_MESH_HEADERS = ("x-envoy-peer-metadata", "x-envoy-peer-metadata-id", "x-forwarded-client-cert")


def istio_manifests(snapshot: Snapshot, options: GatewayOptions, place: Placement) -> list[Config]:
    """In the order to apply them. Raises `GatewayError`."""
    plain = PlainEnvoy.build(snapshot, options)
    patches = [*_listener_patches(plain), *_cluster_patches(plain), *_route_patches(plain)]
    spec = {
        # With targetRefs, some releases patch every gateway in the namespace.
        "workloadSelector": {"labels": {f"{GATEWAY_API}/gateway-name": place.name}},
        "configPatches": _for_the_pod(patches, options, place.router),
    }
    pods = _pod_settings(snapshot, place)
    parameters = {"group": "", "kind": "ConfigMap", "name": pods["metadata"]["name"]}
    return [
        pods,
        place.resource("networking.istio.io/v1alpha3", "EnvoyFilter", spec=spec),
        place.gateway(options.listen.port, "istio", parameters),
    ]


def _pod_settings(snapshot: Snapshot, place: Placement) -> Config:
    """Istio merges these into the Deployment and the Service that it makes for the Gateway."""
    pod: Config = {"terminationGracePeriodSeconds": DRAIN_SECONDS + 10}
    if keys := place.key_variables(snapshot):
        pod["containers"] = [{"name": "istio-proxy", "env": keys}]
    annotations = {"proxy.istio.io/config": f"terminationDrainDuration: {DRAIN_SECONDS}s"}
    data = {
        "deployment": to_yaml({"spec": {"template": {"metadata": {"annotations": annotations}, "spec": pod}}}),
        "service": to_yaml({"spec": {"type": "ClusterIP"}}),
    }
    return place.resource("v1", "ConfigMap", f"{place.name}-gateway-pods", data=data)


def _listener_patches(plain: PlainEnvoy) -> list[Config]:
    *filters, router = plain.manager["http_filters"]
    settings = {"name": _MANAGER, "typed_config": {key: plain.manager[key] for key in _MERGED}}
    at_manager = {"filterChain": {"filter": {"name": _MANAGER}}}
    at_router = {"filterChain": {"filter": {"name": _MANAGER, "subFilter": {"name": router["name"]}}}}
    return [
        _patch("LISTENER", "MERGE", {"per_connection_buffer_limit_bytes": plain.buffer_bytes}),
        _patch("NETWORK_FILTER", "MERGE", settings, listener=at_manager),
        # Not INSERT_FIRST: Istio's own authentication and authorization must come before a body is read.
        *(_patch("HTTP_FILTER", "INSERT_BEFORE", each, listener=at_router) for each in filters),
        _patch("HTTP_FILTER", "MERGE", router, listener=at_router),
    ]


def _cluster_patches(plain: PlainEnvoy) -> list[Config]:
    upstreams = (each for each in plain.clusters if each["name"] not in (ROUTER_CLUSTER, OUTCOMES_CLUSTER))
    return [_patch("CLUSTER", "ADD", each) for each in upstreams]


def _route_patches(plain: PlainEnvoy) -> list[Config]:
    """Replaces every virtual host with ours, so that no HTTPRoute can bypass the decision."""
    table = plain.manager["route_config"]
    [host] = table["virtual_hosts"]
    host = host | {key: value for key, value in table.items() if "_headers_" in key}
    host["request_headers_to_remove"] = [*host["request_headers_to_remove"], *_MESH_HEADERS]
    return [_patch("VIRTUAL_HOST", "REMOVE"), _patch("VIRTUAL_HOST", "ADD", host)]


def _patch(target: str, operation: str, value: Config | None = None, **match: Config) -> Config:
    patch = {"operation": operation, **({"value": value} if value else {})}
    return {"applyTo": target, "match": {"context": "GATEWAY", **match}, "patch": patch}


def _for_the_pod(patches: list[Config], options: GatewayOptions, router: RouterService) -> Any:
    """Replaces what refers to this machine: the router's address, and files."""
    # Istio's own cluster follows the pods' readiness, and uses the mesh's mutual TLS where they have it.
    cluster = f"outbound|{router.port}||{router.host}"
    fields: Config = {"envoy_grpc": {"cluster_name": cluster, "authority": router.host}}
    if options.upstream_ca:
        fields["trusted_ca"] = {"inline_string": read_authorities(options.upstream_ca)}
    if options.jwt and not options.jwt.jwks_is_url:
        fields["local_jwks"] = {"inline_string": read_public_keys(Path(options.jwt.jwks))}
    return _replacing(patches, fields)


def _replacing(value: object, fields: Config) -> object:
    if isinstance(value, dict):
        return {key: fields.get(key) or _replacing(each, fields) for key, each in value.items()}
    return [_replacing(each, fields) for each in value] if isinstance(value, list) else value
