"""What the supervisor knows about the snapshot, for logs, pages and metrics."""

from datetime import datetime

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.snapshots.ageing import Lease


class Rejection(msgspec.Struct, frozen=True):
    at: datetime
    errors: tuple[str, ...]


class ReloadComparison(msgspec.Struct, frozen=True):
    """What data classes can newly reach after a reload, as `routedctl diff` words it, or why that is not known."""

    gains: tuple[str, ...] = ()
    undecided: str | None = None


class Widening(msgspec.Struct, frozen=True):
    """A reload that lets a class reach more, or may."""

    at: datetime
    previous_hash: str
    snapshot_hash: str
    comparison: ReloadComparison


class SnapshotStatus(msgspec.Struct, frozen=True):
    snapshot: Snapshot | None = None
    installed_at: datetime | None = None
    warnings: tuple[str, ...] = ()
    # Set while the source holds something newer that was refused.
    rejection: Rejection | None = None
    installs: int = 0
    rejections: int = 0
    # Only a published snapshot has a lease.
    lease: Lease | None = None
    # Files that hold up a reload, because they are open for writing.
    waiting_for: tuple[str, ...] = ()
    # The latest widenings, newest first. A later reload does not clear them.
    widenings: tuple[Widening, ...] = ()
