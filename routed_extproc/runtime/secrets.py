"""The secrets of `routed serve`, read from files and the environment."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from routed_extproc.live.settings import LiveAccess, read_password
from routed_extproc.records.keys import KEY_VARIABLE, Keyring, load_keys
from routed_extproc.records.state import StateDir
from routed_extproc.web.tokens import TOKEN_VARIABLE, Tokens


@dataclass(frozen=True, repr=False)
class SecretSources:
    """Where secrets come from, apart from the environment. Either URL may hold a password."""

    api_token_file: Path | None
    record_key_file: Path | None
    database_url: str | None
    valkey_url: str | None
    valkey_password_file: Path | None


@dataclass(frozen=True, repr=False)
class Secrets:
    tokens: Tokens
    record_keys: Keyring
    database_url: str | None
    live: LiveAccess

    @classmethod
    def load(cls, sources: SecretSources, state: StateDir) -> Self:
        """Makes the state directory, and a record key if none is given.

        Raises `TokenError`, `RecordsError` and `StoreError`.
        """
        tokens = Tokens.load(os.environ.get(TOKEN_VARIABLE), sources.api_token_file)
        password = read_password(sources.valkey_password_file)
        state.create()
        keys = load_keys(state.key, sources.record_key_file, create=True)
        # In a fleet, a generated key differs between routers, so it cannot key the hashes that they share.
        key_is_shared = not sources.valkey_url or sources.record_key_file or os.environ.get(KEY_VARIABLE)
        live = LiveAccess(keys.secrets[0] if key_is_shared else None, sources.valkey_url, password)
        return cls(tokens, keys, sources.database_url, live)
