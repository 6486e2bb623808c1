"""Where a running router gets its snapshots."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Protocol

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.snapshots.ageing import Lease


class Offer(msgspec.Struct, frozen=True):
    """A snapshot to serve, or the reasons why there is none."""

    snapshot: Snapshot | None
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # None for local files, which have no age.
    lease: Lease | None = None
    # To be awaited once the snapshot serves, and before the next offer is asked for.
    served: Callable[[], Awaitable[None]] | None = None


class SnapshotSource(Protocol):
    def offers(self) -> AsyncGenerator[Offer]:
        """What the source holds now, then each change. Never ends."""
