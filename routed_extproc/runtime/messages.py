"""What the supervisor and a worker tell each other. The worker answers each command with one `Ack`, in order."""

import msgspec

from routed_extproc.live.settings import LiveAccess
from routed_extproc.runtime.settings import Settings
from routed_extproc.snapshots.ageing import Lease


class Shared(msgspec.Struct, frozen=True):
    """What the supervisor makes at start for every process that decides. Never log it."""

    record_keys: tuple[str, ...]
    # The file descriptor of the metrics' shared memory, which workers inherit.
    metrics: int
    live: LiveAccess = msgspec.field(default_factory=LiveAccess)


class Start(msgspec.Struct, frozen=True, tag=True):
    """The first command: install this snapshot, then listen."""

    settings: Settings
    shared: Shared
    canonical: bytes
    lease: Lease | None


class Install(msgspec.Struct, frozen=True, tag=True):
    """Acknowledged once no request uses an older snapshot."""

    canonical: bytes
    lease: Lease | None


Command = Start | Install


class Ack(msgspec.Struct, frozen=True, tag=True):
    # Why the command was refused. The worker is then as it was before.
    refusal: str | None = None


class Pulse(msgspec.Struct, frozen=True, tag=True):
    """A worker's sign of life, which it sends unasked."""

    # The worker is carrying out a command. Loading a model may hold the GIL, and so delay its pulses.
    busy: bool
    # Why its last write to the spool failed, if it did.
    spool_trouble: str | None = None
    # The total since the worker started.
    dropped_log_lines: int = 0


WorkerMessage = Ack | Pulse
