"""Where a running router gets its snapshots."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Protocol

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.snapshots.ageing import AgeLimits, Lease
from routed_extproc.snapshots.defaults import AUDIENCE, POLL_SECONDS


class Subscription(msgspec.Struct, frozen=True):
    """A publisher to follow, in place of local files."""

    location: str
    # The public keys that may sign.
    key_files: Sequence[Path]
    audience: str = AUDIENCE
    limits: AgeLimits = AgeLimits()
    poll_seconds: float = POLL_SECONDS


class Offer(msgspec.Struct, frozen=True):
    """A snapshot to serve, or the reasons why there is none."""

    snapshot: Snapshot | None
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # None for local files, which have no age.
    lease: Lease | None = None
    # To be awaited once the snapshot serves, and before the next offer is asked for.
    served: Callable[[], Awaitable[None]] | None = None
    # Files that are open for writing. Nothing was read, and another offer follows when they are closed.
    waiting_for: tuple[str, ...] = ()


class SnapshotSource(Protocol):
    def offers(self) -> AsyncGenerator[Offer]:
        """What the source holds now, then each change. Never ends."""
