"""Where a deciding process puts its records: one signed line and one `write` each, before it answers."""

import fcntl
import logging
import os
import secrets
import tempfile
import time
from pathlib import Path

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.errors import Problem, Refusal
from routed_extproc.records.chain import ORIGIN, Writer, sign_link
from routed_extproc.records.keys import Key
from routed_extproc.records.outcome import Answer
from routed_extproc.records.record import Record
from routed_extproc.records.segments import outcomes_line, record_line, segment_path, snapshot_line, spool_bytes
from routed_extproc.records.state import DEFAULT_MAX_SPOOL_BYTES

_LARGEST_SEGMENT = 16 * 2**20
_CHECK_SECONDS = 0.25
# Room for a few records.
_TRIAL_BYTES = 2**14
# Or a quiet router's open segment would hold records long after retention has deleted them.
_SEGMENT_SECONDS = 3600

_encode = msgspec.json.Encoder().encode
_log = logging.getLogger(__name__)


class Spool:
    """One writer. Use it from one thread. `writers` is how many share the folder and its limit."""

    def __init__(self, folder: Path, key: Key, max_bytes: int = DEFAULT_MAX_SPOOL_BYTES, writers: int = 1) -> None:
        self._folder = folder
        self._key = key
        self._max_bytes = max_bytes
        # An open segment cannot be deleted, so all of them together must stay well under the limit.
        self._segment_bytes = min(_LARGEST_SEGMENT, max_bytes // (4 * writers))
        self._writer = Writer(secrets.randbits(63), key.id)
        self._sequence = 0
        self._previous = ORIGIN
        self._segments = 0
        self._file: int | None = None
        self._size = 0
        self._snapshots: set[str] = set()
        self._check_at = self._close_at = 0.0
        self._full = False
        self._largest_snapshot = 0
        # Why the last write failed. None after one that succeeded.
        self.trouble: str | None = None

    def append(self, record: Record, snapshot: Snapshot) -> None:
        """Once this returns, the record outlives the process. Raises `Refusal` if it would not."""
        body, sequence = _encode(record), self._sequence + 1
        mac = sign_link(self._key, self._writer.id, sequence, self._previous, body)
        try:
            file = self._writable()
            if snapshot.hash not in self._snapshots:
                self._largest_snapshot = max(self._largest_snapshot, len(snapshot.canonical))
                self._write(file, snapshot_line(snapshot.canonical))
                self._snapshots.add(snapshot.hash)
            self._write(file, record_line(sequence, self._previous, mac, body))
        except OSError as error:
            raise self._failed(error) from None
        self._sequence, self._previous = sequence, mac
        self._succeeded()

    def append_outcomes(self, answers: list[Answer]) -> bool:
        """Whether they were written. They are no part of the chain."""
        try:
            self._write(self._writable(), outcomes_line(answers))
        except OSError as error:
            self._failed(error)
            return False
        self._succeeded()
        return True

    def retry(self) -> None:
        """Brings `trouble` up to date without traffic, and adds no record. Cheap enough to call every second."""
        try:
            self._check(time.monotonic())
            self._refuse_if_full()
            if self.trouble or self._file is None:
                with tempfile.TemporaryFile(dir=self._folder) as trial:
                    trial.write(bytes(self._largest_snapshot + _TRIAL_BYTES))
        except OSError as error:
            self._failed(error)
        else:
            self._succeeded()

    def close(self) -> None:
        """Ends the segment. A later record starts the next."""
        file, self._file, self._size = self._file, None, 0
        self._snapshots.clear()
        if file is not None:
            os.close(file)

    def _writable(self) -> int:
        now = time.monotonic()
        if now >= self._check_at or self._size >= self._segment_bytes:
            self._check(now)
            self._check_at = now + _CHECK_SECONDS
        self._refuse_if_full()
        if self._file is None:
            self._file, self._close_at = self._open(), now + _SEGMENT_SECONDS
        return self._file

    def _refuse_if_full(self) -> None:
        if self._full:
            raise OSError(0, "the spool is over --max-spool-bytes, since its records are not reaching the database")

    def _check(self, now: float) -> None:
        deleted = self._file is not None and os.fstat(self._file).st_nlink == 0
        if deleted or now >= self._close_at or self._size >= self._segment_bytes:
            self.close()
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        self._full = spool_bytes(self._folder) >= self._max_bytes

    def _open(self) -> int:
        # Locked before it gets its name, or a loader could take it for a dead writer's and delete it.
        draft = self._folder / f"{self._writer}.new"
        file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.rename(segment_path(self._folder, self._writer, self._segments + 1))
        except OSError:
            os.close(file)
            raise
        self._segments += 1
        return file

    def _write(self, file: int, line: bytes) -> None:
        while line:  # after a short write, the next one says why
            written = os.write(file, line)
            self._size += written
            line = line[written:]

    def _succeeded(self) -> None:
        if self.trouble:
            self.trouble = None
            _log.info("records are written again")

    def _failed(self, error: OSError) -> Refusal:
        if self._size:
            self.close()  # a torn line must stay its segment's last
        if not self.trouble:
            _log.error("records cannot be written, so requests are refused", extra={"reason": error.strerror})
        self.trouble = error.strerror or type(error).__name__
        return Refusal(
            Problem.UNAVAILABLE, "The decision could not be recorded, so nothing was sent. Try again shortly."
        )
