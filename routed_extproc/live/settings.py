"""Where live state is kept."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from classifiers.interface import how_to_install
from routed_extproc.live.embedded import EmbeddedStore
from routed_extproc.live.store import Store, StoreError

PASSWORD_VARIABLE = "ROUTED_VALKEY_PASSWORD"
_SCHEMES = ("valkey", "valkeys", "redis", "rediss")


class LiveAccess(msgspec.Struct, frozen=True):
    """How to reach the live store. It holds secrets, so its repr shows nothing."""

    # The key for hashing a conversation's first messages. With None, the store's own secret is used.
    secret: str | None = None
    valkey_url: str | None = None
    valkey_password: str | None = None

    def __repr__(self) -> str:
        return "LiveAccess()"

    def open(self, folder: Path, *, may_create: bool = True) -> Store:
        """Does not connect yet. Raises `StoreError`."""
        local = EmbeddedStore(folder, may_create=may_create)
        if self.valkey_url is None:
            return local
        try:
            from routed_extproc.live.valkey import ValkeyStore
        except ImportError:
            raise StoreError(f"--valkey-url needs its client: {how_to_install('valkey')}") from None
        try:
            return ValkeyStore(self.valkey_url, self.valkey_password, local)
        except (ValueError, TypeError):
            raise StoreError("--valkey-url has an option that the client does not take") from None


def url_holds_password(url: str) -> bool:
    """Raises `StoreError` if it is no URL of a Valkey."""
    try:
        parts = urlsplit(url)
        tcp = parts.scheme in _SCHEMES and parts.hostname and parts.port != 0 and (parts.path[1:] or "0").isdecimal()
        if tcp or (parts.scheme == "unix" and parts.path):
            return parts.password is not None or "password=" in unquote(parts.query).lower()
    except ValueError:
        pass
    raise StoreError("--valkey-url must be valkey://[USER@]HOST[:PORT][/DB], valkeys://... for TLS, or unix:///PATH")


def read_password(file: Path | None) -> str | None:
    """Raises `StoreError`."""
    try:
        return (file.read_text("utf-8-sig") if file else os.environ.get(PASSWORD_VARIABLE, "")).strip() or None
    except OSError as error:
        raise StoreError(f"cannot read the Valkey password in {file}: {error.strerror}") from None
    except UnicodeError:
        raise StoreError(f"{file} is not UTF-8 text") from None
