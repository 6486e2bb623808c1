"""Clusters: the router's workers, and the servers behind the gateway."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from routed_extproc.gateway.common import Config, address, extension, seconds, typed
from routed_extproc.gateway.credentials import upstream_filters
from routed_extproc.gateway.destinations import Origin
from routed_extproc.gateway.options import GatewayError, GatewayOptions
from routed_extproc.ground import contract
from routed_extproc.ground.addresses import Address

ROUTER_CLUSTER = "routed_extproc"
# Where Envoy's own images keep the system's certificate authorities.
_SYSTEM_AUTHORITIES = Path("/etc/ssl/certs/ca-certificates.crt")
# A model can be silent for longer than NAT gateways remember a connection. A peer that is gone is noticed in a minute.
KEEPALIVE = {"keepalive_time": 30, "keepalive_interval": 10, "keepalive_probes": 3}
# Many load balancers close an idle connection after 60 s, which would fail a request that is sent just then.
IDLE_CONNECTION_TIMEOUT = "50s"
# Answers take minutes, so Envoy's default of 1,024 at once is soon reached.
MAX_AT_ONCE = 100_000

_HTTP_OPTIONS = "extensions.upstreams.http.v3.HttpProtocolOptions"


def router_cluster(options: GatewayOptions, name: str = ROUTER_CLUSTER) -> Config:
    first = options.extproc.dialable
    workers = [first.for_worker(index) for index in range(options.workers)]
    interval = seconds(contract.HEALTH_CHECK_INTERVAL_SECONDS)
    cluster = _cluster_of(name, workers, "STRICT_DNS", max_retries=MAX_AT_ONCE) | {
        "lb_policy": "LEAST_REQUEST",
        # If no worker is healthy, all are tried, so one that has just come back need not wait for its check.
        "common_lb_config": {"healthy_panic_threshold": {"value": 1}},
        "typed_extension_protocol_options": http_protocol(explicit_http_config={"http2_protocol_options": {}}),
        "health_checks": [
            {
                "grpc_health_check": {},
                "timeout": "5s",
                "interval": interval,
                "no_traffic_interval": interval,
                "healthy_threshold": 1,
                "unhealthy_threshold": 1,
            }
        ],
    }
    if options.tls_dir:
        cluster["transport_socket"] = _router_tls(first, options.tls_dir.absolute())
    return cluster


def origin_clusters(origins: Iterable[Origin], options: GatewayOptions) -> list[Config]:
    distinct = {origin.cluster: origin for origin in origins}
    authorities = (options.upstream_ca or _SYSTEM_AUTHORITIES).absolute()
    return [_origin_cluster(distinct[name], authorities) for name in sorted(distinct)]


def _origin_cluster(origin: Origin, authorities: Path) -> Config:
    own = origin.credentials_of
    filters = {"http_filters": upstream_filters(own, origin.authority)} if own else {}
    # HTTP/1.1, as the providers' SDKs use: WebSockets work, and trailers, which are not scanned, are dropped.
    cluster = _cluster_of(origin.cluster, [origin.address], "LOGICAL_DNS") | {
        "upstream_connection_options": {"tcp_keepalive": dict(KEEPALIVE)},
        "typed_extension_protocol_options": http_protocol(
            explicit_http_config={"http_protocol_options": {}},
            common_http_protocol_options={"idle_timeout": IDLE_CONNECTION_TIMEOUT},
            **filters,
        ),
    }
    if origin.tls:
        cluster["transport_socket"] = _tls(authorities, origin.address, "http/1.1")
    return cluster


def _cluster_of(name: str, servers: Sequence[Address], dns: str, **limits: int) -> Config:
    named = not (servers[0].path or servers[0].ip)
    discovery = {"type": dns, "dns_lookup_family": "V4_PREFERRED"} if named else {"type": "STATIC"}
    return {"name": name} | discovery | base_cluster(name, map(address, servers), **limits)


def base_cluster(name: str, addresses: Iterable[Config], **limits: int) -> Config:
    limits |= dict.fromkeys(("max_connections", "max_pending_requests", "max_requests"), MAX_AT_ONCE)
    return {
        "name": name,
        "connect_timeout": "5s",
        "circuit_breakers": {"thresholds": [limits]},
        "load_assignment": {
            "cluster_name": name,
            "endpoints": [{"lb_endpoints": [{"endpoint": {"address": each}} for each in addresses]}],
        },
    }


def http_protocol(**fields: object) -> Config:
    return {f"envoy.{_HTTP_OPTIONS}": typed(_HTTP_OPTIONS, **fields)}


def _router_tls(router: Address, directory: Path) -> Config:
    certificate, authority = directory / contract.CERTIFICATE_FILE, directory / contract.AUTHORITY_FILE
    if not certificate.is_file():
        raise GatewayError(f"{certificate} does not exist. --tls-dir names the folder of the router's certificate.")
    # A certificate is made for a service's name, not for the loopback address that a sidecar dials.
    peer = None if router.is_loopback else router
    if not authority.exists():
        return _tls(certificate, peer, "h2")
    own = {
        "certificate_chain": {"filename": str(certificate)},
        "private_key": {"filename": str(directory / contract.KEY_FILE)},
    }
    return _tls(authority, peer, "h2", tls_certificates=[own])


def _tls(authorities: Path, peer: Address | None, protocol: str, **more: object) -> Config:
    validation: Config = {"trusted_ca": {"filename": str(authorities)}}
    if peer:
        kind, name = ("IP_ADDRESS", str(peer.ip)) if peer.ip else ("DNS", peer.host)
        validation["match_typed_subject_alt_names"] = [{"san_type": kind, "matcher": {"exact": name}}]
    return extension(
        "envoy.transport_sockets.tls",
        "extensions.transport_sockets.tls.v3.UpstreamTlsContext",
        **({"sni": peer.host} if peer and not peer.ip else {}),
        common_tls_context={
            # As a client, Envoy stops at TLS 1.2 unless told otherwise.
            "tls_params": {"tls_maximum_protocol_version": "TLSv1_3"},
            "alpn_protocols": [protocol],
            "validation_context": validation,
            **more,
        },
    )
