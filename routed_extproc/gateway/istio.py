"""Manifests for Istio: a Gateway, and an EnvoyFilter that makes its listener plain Envoy's front one.

The deciding listener is added whole, so its routes are never in force without its filters.
"""

from pathlib import Path
from typing import Any

from decision.snapshot import Snapshot
from routed_extproc.gateway.clusters import ROUTER_CLUSTER
from routed_extproc.gateway.common import Config, seconds
from routed_extproc.gateway.manifests import (
    DRAIN_SECONDS,
    GATEWAY_API,
    Placement,
    RouterService,
    manager_of,
    plain_resources,
)
from routed_extproc.gateway.options import GatewayError, GatewayOptions
from routed_extproc.gateway.outcomes import OUTCOMES_CLUSTER
from routed_extproc.gateway.printing import to_yaml
from routed_extproc.gateway.public_keys import read_authorities, read_public_keys

_MANAGER = "envoy.filters.network.http_connection_manager"
_BUFFER = "per_connection_buffer_limit_bytes"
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
)
# A changed tier replaces the deciding listener, and Envoy ends what still runs on the old one after this long.
_REPLACED_SECONDS = 3600


def istio_manifests(snapshot: Snapshot, options: GatewayOptions, place: Placement) -> list[Config]:
    """In the order to apply them. Raises `GatewayError`."""
    if signed := [name for name, tier in snapshot.tiers.items() if tier.upstream and tier.upstream.aws]:
        raise GatewayError(
            f"Istio's build of Envoy cannot sign for spec.upstream.aws of tier {', '.join(signed)}. "
            "Put a Bedrock API key in apiKeyEnv, or use Envoy Gateway or plain Envoy."
        )
    plain = plain_resources(snapshot, options, fails_over=True)
    front, deciding = plain["listeners"]
    # One cluster that is not ready must not take down the routes to the others.
    manager_of(deciding)["route_config"]["validate_clusters"] = False
    patches = [
        *_listener_patches(front, deciding),
        *_cluster_patches(plain["clusters"]),
        *_route_patches(manager_of(front)["route_config"]),
    ]
    spec = {
        # With targetRefs, some releases patch every gateway in the namespace.
        "workloadSelector": {"labels": {f"{GATEWAY_API}/gateway-name": place.name}},
        # Without one, `istioctl analyze` warns of every patch that merges or removes (IST0151).
        "priority": 1,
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
    drains = {"terminationDrainDuration": seconds(DRAIN_SECONDS), "drainDuration": seconds(_REPLACED_SECONDS)}
    annotations = {"proxy.istio.io/config": to_yaml(drains)}
    data = {
        "deployment": to_yaml({"spec": {"template": {"metadata": {"annotations": annotations}, "spec": pod}}}),
        "service": to_yaml({"spec": {"type": "ClusterIP"}}),
    }
    return place.resource("v1", "ConfigMap", f"{place.name}-gateway-pods", data=data)


def _listener_patches(front: Config, deciding: Config) -> list[Config]:
    # With the deciding listener's normalisation, Istio's authorization sees the path that will be decided.
    manager = manager_of(deciding) | manager_of(front)
    *filters, router = manager["http_filters"]
    settings = {"name": _MANAGER, "typed_config": {key: manager[key] for key in _MERGED}}
    at_manager = {"filterChain": {"filter": {"name": _MANAGER}}}
    at_router = {"filterChain": {"filter": {"name": _MANAGER, "subFilter": {"name": router["name"]}}}}
    return [
        _patch("LISTENER", "MERGE", {_BUFFER: front[_BUFFER]}),
        _patch("NETWORK_FILTER", "MERGE", settings, listener=at_manager),
        # Not INSERT_FIRST: Istio's own authentication and authorization come first.
        *(_patch("HTTP_FILTER", "INSERT_BEFORE", each, listener=at_router) for each in filters),
        _patch("HTTP_FILTER", "MERGE", router, listener=at_router),
        # istiod adds it after it has applied the other patches, so they leave it alone.
        _patch("LISTENER", "ADD", deciding),
    ]


def _cluster_patches(clusters: list[Config]) -> list[Config]:
    added = (each for each in clusters if each["name"] not in (ROUTER_CLUSTER, OUTCOMES_CLUSTER))
    return [_patch("CLUSTER", "ADD", each) for each in added]


def _route_patches(table: Config) -> list[Config]:
    """Replaces every virtual host with ours, so that no HTTPRoute can bypass the decision."""
    [host] = table["virtual_hosts"]
    host = host | {key: value for key, value in table.items() if "_headers_" in key}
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
