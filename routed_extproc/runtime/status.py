"""What the supervisor knows about the snapshot, for logs, pages and metrics."""

from datetime import datetime

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.snapshots.ageing import Lease


class Rejection(msgspec.Struct, frozen=True):
    at: datetime
    errors: tuple[str, ...]


class SnapshotStatus(msgspec.Struct, frozen=True):
    snapshot: Snapshot | None = None
    installed_at: datetime | None = None
    warnings: tuple[str, ...] = ()
    # Set while the source holds something newer that was refused.
    rejection: Rejection | None = None
    installs: int = 0
    rejections: int = 0
    # Of a published snapshot.
    lease: Lease | None = None
