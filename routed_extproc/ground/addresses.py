"""Where something listens, and the error for when it cannot."""

import ipaddress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

HIGHEST_PORT = 65535


class ServeError(Exception):
    """Something cannot be started or served. Each argument tells the operator a cause and its fix."""

    def __str__(self) -> str:
        return "\n".join(self.args)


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
