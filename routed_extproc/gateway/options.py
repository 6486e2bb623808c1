"""What the gateway's configuration depends on, besides the resources."""

import ipaddress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from routed_extproc.extproc.contract import DEFAULT_CLAIMS_KEY, DEFAULT_MAX_BODY_BYTES

HIGHEST_PORT = 65535


class GatewayError(Exception):
    """Envoy cannot be configured or run. The message names the cause and the fix, and holds no secret."""


@dataclass(frozen=True)
class Address:
    """A TCP host and port, or the `path` of a Unix socket."""

    host: str = ""
    port: int = 0
    path: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `host:port`, `[::1]:port`, `:port` (every interface) or `unix:PATH`. Raises `ValueError`."""
        text = text.strip()
        if text.startswith("unix:") and (path := text.removeprefix("unix:").removeprefix("//")):
            return cls(path=str(Path(path).absolute()))
        try:
            parts = urlsplit(f"//{text}")
            if parts.port and parts.netloc == text and "@" not in text:
                return cls(parts.hostname or "0.0.0.0", parts.port)
        except ValueError:
            pass
        raise ValueError(f"{text!r} is not an address: write HOST:PORT (port 1 to {HIGHEST_PORT}) or unix:PATH")

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def for_worker(self, index: int) -> Self:
        """Worker `index` listens on the port plus `index`, or on `PATH.index`. The first has the address itself."""
        if self.path:
            return replace(self, path=f"{self.path}.{index}") if index else self
        return replace(self, port=self.port + index)

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can connect."""
        return bool(self.path or self.host == "localhost" or (self.ip and self.ip.is_loopback))

    @property
    def dialable(self) -> Self:
        """Where to connect to a server that listens here."""
        if self.ip and self.ip.is_unspecified:
            return replace(self, host="127.0.0.1" if self.ip.version == 4 else "::1")
        return self


@dataclass(frozen=True)
class JwtOptions:
    issuer: str
    audience: str
    # A file, or an http(s) URL.
    jwks: str
    # Where Envoy puts the verified claims. `ExtProcServer` must be given the same `claims_key`.
    claims_key: str = DEFAULT_CLAIMS_KEY

    @property
    def jwks_is_url(self) -> bool:
        return self.jwks.lower().startswith(("http://", "https://"))


@dataclass(frozen=True)
class GatewayOptions:
    listen: Address = Address("127.0.0.1", 4000)
    # The first worker's address.
    extproc: Address = Address("127.0.0.1", 9002)
    workers: int = 1
    # The URL for tiers without their own, and for pass-through.
    default_upstream: str | None = None
    max_body_bytes: int = DEFAULT_MAX_BODY_BYTES
    # Set for `--identity jwt`. Header identity needs nothing of Envoy.
    jwt: JwtOptions | None = None
    # The router's `tls.crt`, `tls.key` and, for mutual TLS, `ca.crt`.
    tls_dir: Path | None = None
    # The authorities that vouch for upstreams. None: the system's.
    upstream_ca: Path | None = None
    # How long Envoy waits for each of the router's replies.
    decision_timeout_seconds: float = 10
