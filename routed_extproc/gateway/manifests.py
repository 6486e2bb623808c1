"""What the manifests for Envoy Gateway and for Istio share: a Gateway of their own, and the way to the routers."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import Self

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.common import Config
from routed_extproc.gateway.options import GatewayError, GatewayOptions
from routed_extproc.ground.addresses import Address
from routed_extproc.ground.kubernetes_names import LABEL, SUBDOMAIN

GATEWAY_API = "gateway.networking.k8s.io"
DEFAULT_NAME = "routed"
DEFAULT_KEY_SECRET = "routed-provider-keys"
LISTENER = "llm"
# How long a stopping gateway pod lets answers run on.
DRAIN_SECONDS = 300

# Istio adds the class to the name, and the result must still be a Service's name.
_GATEWAY_NAME = rf"{DEFAULT_NAME}(?:-[a-z0-9-]{{0,32}}[a-z0-9])?"
_SERVICE = re.compile(rf"({LABEL})(?:\.({LABEL})(?:\.svc(?:\.({SUBDOMAIN}))?)?)?")


@dataclass(frozen=True)
class RouterService:
    name: str
    namespace: str
    port: int
    domain: str = "cluster.local"

    @classmethod
    def parse(cls, text: str, namespace: str, port: int) -> Self:
        """`namespace` and `port` stand in for the parts that `text` leaves out."""
        try:
            where = Address.parse(text if ":" in text else f"{text.strip()}:{port}")
        except ValueError:
            where = Address()
        if where.ip or not (parts := _SERVICE.fullmatch(where.host)):
            raise GatewayError(f"{text!r} names no Service. Write --router-service as NAME[.NAMESPACE][:PORT].")
        return cls(parts[1], parts[2] or namespace, where.port, parts[3] or cls.domain)

    @property
    def host(self) -> str:
        return f"{self.name}.{self.namespace}.svc.{self.domain}"


@dataclass(frozen=True)
class Placement:
    """Where in a cluster the gateway goes, and what it refers to there. Raises `GatewayError`."""

    router: RouterService
    name: str = DEFAULT_NAME
    namespace: str = DEFAULT_NAME
    # None: the class that the gateway's own instructions set up.
    gateway_class: str | None = None
    # A Secret with one key for each `apiKeyEnv`.
    key_secret: str = DEFAULT_KEY_SECRET
    # A kubernetes.io/tls Secret for the listener. None: cleartext.
    tls_secret: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(_GATEWAY_NAME, self.name):
            raise GatewayError(
                "the manifests create the Gateway and route all its traffic, so they must not replace one of yours: "
                "--gateway-name must be routed or routed-SUFFIX, in at most 40 lower-case letters, digits and dashes"
            )
        for flag, name, pattern in (
            ("--gateway-namespace", self.namespace, LABEL),
            ("--gateway-class", self.gateway_class, SUBDOMAIN),
            ("--key-secret", self.key_secret, SUBDOMAIN),
            ("--gateway-tls-secret", self.tls_secret, SUBDOMAIN),
        ):
            if name is not None and not re.fullmatch(pattern, name):
                raise GatewayError(f"{flag} must be a Kubernetes name: lower-case letters, digits and dashes.")

    def resource(self, api_version: str, kind: str, name: str | None = None, /, **fields: object) -> Config:
        # `kubectl apply --prune` finds what an earlier output left behind by this label.
        labels = {"routed.io/gateway": self.name}
        metadata = {"name": name or self.name, "namespace": self.namespace, "labels": labels}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

    def name_for(self, hint: str, content: object) -> str:
        """A name that changes with `content`, so a half-applied update never points an old name at a new place."""
        digest = hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:10]
        return "-".join([self.name, *re.findall("[a-z0-9]+", hint.lower()[:40]), digest])

    def gateway(self, port: int, usual_class: str, parameters: Config) -> Config:
        listener: Config = {"name": LISTENER, "port": port, "protocol": "HTTP"}
        if self.tls_secret:
            tls = {"mode": "Terminate", "certificateRefs": [{"name": self.tls_secret}]}
            listener |= {"protocol": "HTTPS", "tls": tls}
        spec = {
            "gatewayClassName": self.gateway_class or usual_class,
            "infrastructure": {"parametersRef": parameters},
            "listeners": [listener | {"allowedRoutes": {"namespaces": {"from": "Same"}}}],
        }
        return self.resource(f"{GATEWAY_API}/v1", "Gateway", spec=spec)

    def key_variables(self, snapshot: Snapshot) -> list[Config]:
        """The environment of the gateway's container. A pod does not start while a key is missing."""
        names = {tier.upstream.api_key_env for tier in snapshot.tiers.values() if tier.upstream}
        return [
            {"name": name, "valueFrom": {"secretKeyRef": {"name": self.key_secret, "key": name}}}
            for name in sorted(filter(None, names))
        ]


def plain_resources(snapshot: Snapshot, options: GatewayOptions, *, fails_over: bool) -> Config:
    """Plain Envoy's listeners and clusters, from which both gateways' manifests are made. Raises `GatewayError`."""
    _check(options)
    # Of --listen only the port counts: the controller chooses the address.
    anywhere = replace(options, listen=Address("0.0.0.0", 1))
    resources: Config = static_config(snapshot, anywhere, fails_over=fails_over)["static_resources"]
    return resources


def manager_of(listener: Config) -> Config:
    manager: Config = listener["filter_chains"][0]["filters"][0]["typed_config"]
    return manager


def _check(options: GatewayOptions) -> None:
    if options.listen.path:
        raise GatewayError("a Gateway cannot listen on a Unix socket. Give --listen a port, such as :4000.")
    if options.workers > 1:
        raise GatewayError("a Service reaches one worker of each pod. Leave out --workers, and run more replicas.")
    if options.tls_dir:
        raise GatewayError(
            "the gateway's pods cannot read --tls-dir. Leave it out, and encrypt the way to the routers as "
            "docs/gateways.md describes."
        )
