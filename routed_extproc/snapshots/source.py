"""Where a running router gets its snapshots."""

from collections.abc import AsyncGenerator
from typing import Protocol

import msgspec

from decision.snapshot import Snapshot


class Offer(msgspec.Struct, frozen=True):
    """A snapshot to serve, or the reasons why there is none."""

    snapshot: Snapshot | None
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class SnapshotSource(Protocol):
    def offers(self) -> AsyncGenerator[Offer]:
        """What the source holds now, then each change. Never ends."""
