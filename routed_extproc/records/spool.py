"""Where a deciding process puts its records: one signed line and one `write` each, before it answers."""

import errno
import fcntl
import logging
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from decision.snapshot import Snapshot
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.records.chain import ORIGIN, Writer, sign_link
from routed_extproc.records.kept import drop_for_room
from routed_extproc.records.keys import Key
from routed_extproc.records.outcome import Answer
from routed_extproc.records.record import Record
from routed_extproc.records.room import make_folder
from routed_extproc.records.segments import outcomes_line, record_line, segment_path, snapshot_line, spool_bytes
from routed_extproc.records.state import DEFAULT_MAX_SPOOL_BYTES

_LARGEST_SEGMENT = 16 * 2**20
_CHECK_SECONDS = 0.25
# Room for a few records.
_TRIAL_BYTES = 2**14
# Segments end by age too. Otherwise a quiet router's open segment would hold records past their retention.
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
        self._path = folder
        self._inode = 0
        self._size = 0
        self._snapshots: set[str] = set()
        self._check_at = self._close_at = 0.0
        self._full = False
        self._largest_snapshot = 0
        # Why the last write failed. None after one that succeeded.
        self.trouble: str | None = None

    def append(self, record: Record, snapshot: Snapshot) -> None:
        """Once this returns, the record survives a crash of the process. Raises `Refusal` if it cannot be written."""
        body, sequence = _encode(record), self._sequence + 1
        mac = sign_link(self._key, self._writer.id, sequence, self._previous, body)
        line = record_line(sequence, self._previous, mac, body)
        if not self._attempt(lambda: self._write_record(line, snapshot)):
            raise Refusal(
                Problem.UNAVAILABLE, "The decision could not be recorded, so nothing was sent. Try again shortly."
            )
        self._sequence, self._previous = sequence, mac

    def append_outcomes(self, answers: list[Answer]) -> bool:
        """Returns whether the outcomes were written. They are not part of the signed chain."""
        return self._attempt(lambda: self._write(self._writable(), outcomes_line(answers)))

    def retry(self) -> None:
        """Brings `trouble` up to date without traffic, and adds no record.

        Call it every second, trouble or not: it also saves a segment that was deleted, and ends one that is old.
        """
        self._attempt(self._try_writing)

    def close(self) -> None:
        """Ends the segment. A later record starts the next."""
        with suppress(OSError):
            self._restore()
        self._leave_segment()

    def _attempt(self, write: Callable[[], None]) -> bool:
        while True:
            try:
                write()
            except OSError as error:
                if self._size:
                    self._close_at = 0  # a torn line must stay its segment's last
                    with suppress(OSError):
                        self._check()
                if not (error.errno == errno.ENOSPC and drop_for_room(self._folder)):
                    self._note(error.strerror or type(error).__name__)
                    return False
            else:
                self._note(None)
                return True

    def _write_record(self, line: bytes, snapshot: Snapshot) -> None:
        self._largest_snapshot = max(self._largest_snapshot, len(snapshot.canonical))
        file = self._writable()
        if snapshot.hash not in self._snapshots:
            self._write(file, snapshot_line(snapshot.canonical))
            self._snapshots.add(snapshot.hash)
        self._write(file, line)

    def _try_writing(self) -> None:
        self._check_at = 0
        self._check()
        if self.trouble or self._file is None:
            with tempfile.TemporaryFile(dir=self._folder) as trial:
                trial.write(bytes(self._largest_snapshot + _TRIAL_BYTES))

    def _writable(self) -> int:
        self._check()
        if self._file is None:
            self._file = self._begin(segment_path(self._folder, self._writer, self._segments + 1))
            self._segments += 1
            self._close_at = time.monotonic() + _SEGMENT_SECONDS
        return self._file

    def _check(self) -> None:
        self._restore()
        now = time.monotonic()
        if self._file is not None and (now >= self._close_at or self._size >= self._segment_bytes):
            self._leave_segment()
            self._check_at = 0
        if now >= self._check_at:
            make_folder(self._folder)
            self._full, self._check_at = spool_bytes(self._folder) >= self._max_bytes, now + _CHECK_SECONDS
        if self._full:
            raise OSError(0, "the spool is over --max-spool-bytes, since its records are not reaching the database")

    def _restore(self) -> None:
        """Writes the open segment again if it was deleted or moved. Its descriptor can still read it."""
        if self._file is None:
            return
        with suppress(FileNotFoundError):
            if self._path.stat().st_ino == self._inode:
                return
        self._file = self._begin(self._path)
        _log.error("the spool was deleted or moved; its open file is written again", extra={"path": str(self._path)})

    def _begin(self, path: Path) -> int:
        """Opens a new segment at `path`. If a segment is open, its content is copied over and it is closed."""
        make_folder(self._folder)
        # Lock the file before it gets its name. A loader takes an unlocked segment for a finished one.
        draft = self._folder / f"{self._writer}.new"
        file = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if self._file is not None:
                with open(self._file, "rb", closefd=False) as old, open(file, "ab", closefd=False) as new:
                    old.seek(0)
                    shutil.copyfileobj(old, new)
            draft.rename(path)
        except OSError:
            os.close(file)
            draft.unlink(missing_ok=True)
            raise
        if self._file is not None:
            os.close(self._file)
        self._path, self._inode = path, os.fstat(file).st_ino
        return file

    def _leave_segment(self) -> None:
        file, self._file, self._size = self._file, None, 0
        self._snapshots.clear()
        if file is not None:
            os.close(file)

    def _write(self, file: int, line: bytes) -> None:
        while line:  # after a short write, the next write raises the cause
            written = os.write(file, line)
            self._size += written
            line = line[written:]

    def _note(self, trouble: str | None) -> None:
        if trouble and not self.trouble:
            _log.error("records cannot be written, so requests are refused", extra={"reason": trouble})
        elif self.trouble and not trouble:
            _log.info("records are written again")
        self.trouble = trouble
