"""The kinds of gateway that others run, and what each is given."""

from enum import StrEnum

from decision.snapshot import Snapshot
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.common import Config
from routed_extproc.gateway.destinations import upstream_origins
from routed_extproc.gateway.envoy_gateway import envoy_gateway_manifests
from routed_extproc.gateway.istio import istio_manifests
from routed_extproc.gateway.manifests import Placement
from routed_extproc.gateway.options import GatewayOptions


class Target(StrEnum):
    ENVOY = "envoy"
    ENVOY_GATEWAY = "envoy-gateway"
    ISTIO = "istio"

    def documents(self, snapshot: Snapshot, options: GatewayOptions, place: Placement) -> list[Config]:
        """Envoy's one configuration, or a cluster's manifests. Raises `GatewayError`."""
        if self is Target.ENVOY:
            return [static_config(snapshot, options)]
        return (istio_manifests if self is Target.ISTIO else envoy_gateway_manifests)(snapshot, options, place)

    def warnings(self, snapshot: Snapshot, options: GatewayOptions) -> list[str]:
        if self is Target.ENVOY:
            return []
        local = {str(each.address) for each in upstream_origins(snapshot, options) if each.address.is_loopback}
        files = {tier.upstream.token_file for tier in snapshot.tiers.values() if tier.upstream}
        return [
            *(f"in a cluster, the upstream {address} is the gateway's own pod" for address in sorted(local)),
            *(
                f"the manifests mount no tokenFile: give the gateway's pods {file}"
                for file in sorted(filter(None, files))
            ),
        ]
