"""Moves the spool into the database. A segment is deleted only when its writer has left it and all of it is in."""

import hashlib
import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from routed_extproc.records.database import Database
from routed_extproc.records.errors import RowsRefusedError, StoreUnavailable
from routed_extproc.records.ingest import enrol, ingest
from routed_extproc.records.keys import Keyring
from routed_extproc.records.segments import Entry, Segment, is_finished, list_segments, parse_line

_BATCH_BYTES = 2 * 2**20

_log = logging.getLogger(__name__)


class Loader:
    """Safe to call from several threads, and beside another process's loader."""

    def __init__(self, database: Database, keys: Keyring, spool: Path, rejected: Path) -> None:
        self._database = database
        self._keys = keys
        self._spool = spool
        self._rejected = rejected
        # Only spares work: after a restart, segments are offered again from their start.
        self._offsets: dict[Path, int] = {}
        self._turn = threading.Lock()
        self._prepared = False
        self.rejected_lines = 0

    def prepare(self) -> None:
        """Raises `RecordsError` or `StoreUnavailable`."""
        if not self._prepared:
            self._database.migrate()
            enrol(self._database, self._keys)
            self._prepared = True

    def load(self, wait: float = -1) -> bool:
        """Loads a batch of each writer, and returns whether more is waiting. Raises as `prepare` does, or `OSError`.

        Gives up if another thread is still loading after `wait` seconds.
        """
        if not self._turn.acquire(timeout=wait):
            return True
        try:
            self.prepare()
            segments = list_segments(self._spool)
            self._offsets = {each.path: self._offsets.get(each.path, 0) for each in segments}
            behind = [self._load_writer(list(own)) for _, own in groupby(segments, lambda each: each.writer)]
            return any(behind)
        except StoreUnavailable:
            self._prepared = False  # what comes back may be another database, or a newer one
            raise
        finally:
            self._turn.release()

    def drain(self) -> None:
        while self.load():
            pass

    def backlog_bytes(self) -> int:
        total = 0
        for segment in list_segments(self._spool):
            with suppress(FileNotFoundError):
                total += segment.path.stat().st_size - self._offsets.get(segment.path, 0)
        return total

    def flush_spool(self) -> None:
        """For when the spool is the only copy: bounds what a power cut can take."""
        for path in (*(segment.path for segment in list_segments(self._spool)), self._spool):
            with suppress(OSError):
                file = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(file)
                finally:
                    os.close(file)

    def _load_writer(self, segments: list[Segment]) -> bool:
        for segment in segments:
            try:
                file = segment.path.open("rb")
            except FileNotFoundError:
                continue  # another loader has finished it
            with file:
                finished = is_finished(file)
                if self._load_batch(segment, file):
                    return True
            if not finished:
                break
            segment.path.unlink(missing_ok=True)
        return False

    def _load_batch(self, segment: Segment, file: BinaryIO) -> bool:
        file.seek(self._offsets[segment.path])
        lines = file.readlines(_BATCH_BYTES)
        # A line that is still being written may be read in two pieces, so nothing after a torn one counts.
        whole = next((count for count, line in enumerate(lines) if not line.endswith(b"\n")), len(lines))
        del lines[whole:]
        if lines:
            self._store(segment, lines)
        size = sum(map(len, lines))
        self._offsets[segment.path] += size
        return size >= _BATCH_BYTES

    def _store(self, segment: Segment, lines: Sequence[bytes]) -> None:
        """Halves a batch that is refused until the line at fault is alone, and sets that aside."""
        try:
            ingest(self._database, self._keys, segment.writer, self._parsed(segment, lines))
        except (RowsRefusedError, OverflowError) as error:
            if len(lines) == 1:
                self._reject(segment, lines[0], type(error).__name__)
            else:
                self._store(segment, lines[: len(lines) // 2])
                self._store(segment, lines[len(lines) // 2 :])

    def _parsed(self, segment: Segment, lines: Sequence[bytes]) -> Iterator[Entry]:
        for line in lines:
            try:
                yield parse_line(line)
            except ValueError as error:
                self._reject(segment, line, type(error).__name__)

    def _reject(self, segment: Segment, line: bytes, reason: str) -> None:
        # Named by its content, so that a batch which is tried again adds nothing.
        kept = self._rejected / f"{segment.path.stem}-{hashlib.sha256(line).hexdigest()[:16]}"
        if not kept.exists() or kept.stat().st_size != len(line):
            self._rejected.mkdir(0o700, exist_ok=True)
            kept.write_bytes(line)
            self.rejected_lines += 1
            _log.error("a spooled line cannot be loaded", extra={"reason": reason, "keptIn": str(kept)})
