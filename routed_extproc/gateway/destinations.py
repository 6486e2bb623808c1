"""Where decided requests may go."""

import re
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import quote, urlsplit

from decision.snapshot import Snapshot, Upstream
from routed_extproc.gateway.options import GatewayError, GatewayOptions
from routed_extproc.ground.addresses import Address

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[a-z0-9_.:-]+")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Origin:
    """An http(s) URL, in the parts that Envoy wants."""

    address: Address
    tls: bool
    # Without a trailing slash.
    path: str
    # Set if the cluster adds this upstream's token or signature. It then serves no tier with other credentials.
    credentials_of: Upstream | None = None

    @classmethod
    def parse(cls, url: str, owner: str, allow_query: bool = False) -> Self:
        """The message names `owner` and leaves the URL out: a wrong one may hold a secret."""
        try:
            parts = urlsplit(url.strip())
            host = (parts.hostname or "").encode("idna").decode()
            port = _PORTS[parts.scheme] if parts.port is None else parts.port
        except (ValueError, KeyError):
            host, port = "", 0
        if not (_HOST.fullmatch(host) and port and parts.scheme in _PORTS):
            raise GatewayError(f"{owner} is not an http(s) URL. Write it like https://api.example.com/v1.")
        if "@" in parts.netloc or parts.fragment or (parts.query and not allow_query):
            raise GatewayError(f"{owner} holds a user, a query or a fragment. Give only scheme, host, port and path.")
        path = quote(parts.path.rstrip("/"), safe="/%:@!$&'()*+,;=")
        return cls(Address(host, port), parts.scheme == "https", path)

    @property
    def authority(self) -> str:
        return str(self.address).removesuffix(":443" if self.tls else ":80")

    @property
    def cluster(self) -> str:
        """The cluster's name. It spells out the whole address, so a reload never points an old name at a new place."""
        name = f"{'https' if self.tls else 'http'}_{self.address.host.replace(':', '-')}_{self.address.port}"
        return f"{name}_{self.credentials_of.digest}" if self.credentials_of else name


@dataclass(frozen=True)
class Destination:
    tier: str
    origin: Origin
    # None for a tier behind the default upstream.
    upstream: Upstream | None = None


def default_origin(options: GatewayOptions) -> Origin | None:
    return Origin.parse(options.default_upstream, "--upstream") if options.default_upstream else None


def destinations(snapshot: Snapshot, options: GatewayOptions) -> list[Destination]:
    """One for each tier. Raises `GatewayError`."""
    default = default_origin(options)
    found, homeless = [], []
    for name, tier in snapshot.tiers.items():
        if tier.upstream:
            found.append(_own(name, tier.upstream))
        elif default:
            found.append(Destination(name, default))
        else:
            homeless.append(name)
    if homeless:
        raise GatewayError(
            f"no upstream for tier {', '.join(homeless)}. Set spec.upstream.url, or name a gateway with --upstream."
        )
    return found


def upstream_origins(snapshot: Snapshot, options: GatewayOptions) -> list[Origin]:
    """The origin of the default upstream, then that of each tier. Raises `GatewayError`."""
    return [*filter(None, [default_origin(options)]), *(each.origin for each in destinations(snapshot, options))]


def exposed_keys(snapshot: Snapshot, listen: Address | None, *, authenticates: bool) -> str | None:
    """Why strangers could spend the tiers' provider keys, if they could. `listen` is None for a cluster's gateway."""
    keyed = [name for name, tier in snapshot.tiers.items() if tier.has_key]
    if not keyed or authenticates or (listen and listen.is_loopback):
        return None
    return (
        f"anyone who can reach {listen or 'the gateway'} could spend the provider key of {', '.join(keyed)}. "
        f"Use --identity key or --identity jwt, {'listen on loopback, ' if listen else ''}or pass --allow-anonymous."
    )


def _own(tier: str, upstream: Upstream) -> Destination:
    if upstream.api_key_env is not None and not _VARIABLE.fullmatch(upstream.api_key_env):
        raise GatewayError(f"spec.upstream.apiKeyEnv of tier {tier} must be the name of an environment variable.")
    origin = Origin.parse(upstream.url, f"spec.upstream.url of tier {tier}")
    if upstream.token_file or upstream.aws:
        origin = replace(origin, credentials_of=upstream)
    return Destination(tier, origin, upstream)
