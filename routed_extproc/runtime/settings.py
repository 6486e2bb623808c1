"""How `routed serve` was asked to run. Every worker gets a copy, so it holds no secret."""

from datetime import timedelta

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.gateway.destinations import exposed_keys
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.addresses import Address, ServeError
from routed_extproc.ground.contract import DEFAULT_CLAIMS_KEY
from routed_extproc.records.state import DEFAULT_MAX_SPOOL_BYTES, StateDir, default_state_dir
from routed_extproc.serving.identity import Identity

DEFAULT_HTTP_ADDRESS = Address("127.0.0.1", 8080)
DEFAULT_GRACE_SECONDS = 30.0
# How long a worker may take to exit after the grace period.
WORKER_EXIT_SECONDS = 6


class Settings(msgspec.Struct, frozen=True):
    gateway: GatewayOptions
    state: StateDir = msgspec.field(default_factory=lambda: StateDir(default_state_dir()))
    # Whether we run Envoy ourselves.
    inline: bool = False
    http: Address = DEFAULT_HTTP_ADDRESS
    identity: Identity = Identity()
    claims_key: str = DEFAULT_CLAIMS_KEY
    allow_anonymous: bool = False
    # Snapshots come from a publisher, so having none is no reason not to start.
    published: bool = False
    response_phase: bool = False
    grace_seconds: float = DEFAULT_GRACE_SECONDS
    max_spool_bytes: int = DEFAULT_MAX_SPOOL_BYTES
    # None keeps records for ever.
    retention: timedelta | None = None
    log_prompt_hashes: bool = False

    def check(self, snapshot: Snapshot) -> None:
        """Raises `ServeError` for a snapshot that is unsafe under these settings."""
        refusal = self.identity.check(snapshot)
        if self.inline and not (refusal or self.allow_anonymous):
            refusal = exposed_keys(snapshot, self.gateway.listen, authenticates=self.identity.authenticates)
        if refusal:
            raise ServeError(refusal)
