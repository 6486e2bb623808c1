"""The supervisor's side of the records: a thread that loads the spool and applies retention."""

import asyncio
import logging
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Self

from routed_extproc.records.errors import RecordsError, StoreUnavailable
from routed_extproc.records.keys import Keyring
from routed_extproc.records.loader import Loader
from routed_extproc.records.reader import Reader
from routed_extproc.records.retention import expire, thin_rollups
from routed_extproc.records.state import StateDir

# Each round has a fixed cost, which a longer pause shares among more records. Readers do not wait for it.
_PAUSE_SECONDS = 1.0
_TIDY_SECONDS = 600
_CATCH_UP_SECONDS = 2
_STOP_SECONDS = 10
_HUNG_SECONDS = 8

_log = logging.getLogger(__name__)


class Keeper:
    """Works while it is entered. Entering raises `RecordsError`, but a database server that is down is waited for."""

    def __init__(self, state: StateDir, keys: Keyring, database_url: str | None, retention: timedelta | None) -> None:
        self._state = state
        self._keys = keys
        self._retention = retention
        self._database = state.open_database(database_url)
        self.loader = Loader(self._database, keys, state.spool, state.rejected)
        self.reader = Reader(self._database, self._catch_up)
        # Why loading fails, while it does.
        self.trouble: str | None = None
        self._fatal: RecordsError | None = None
        self._tidy_at = 0.0
        self._round_began = time.monotonic()
        self._stopping = threading.Event()
        # A daemon, so that a database which hangs cannot keep the process from ending.
        self._thread = threading.Thread(target=self._work, name="records", daemon=True)

    async def __aenter__(self) -> Self:
        try:
            await asyncio.to_thread(self.loader.prepare)
        except StoreUnavailable as error:
            if not self._database.shared:
                raise RecordsError(f"cannot use {self._state.sqlite}: {error.cause}") from None
            self._note(error.cause)
        except OSError as error:
            raise RecordsError(f"cannot use {self._state.sqlite}: {error.strerror}") from None
        self._thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Loads what it can in a few seconds. The next start loads the rest."""
        self._stopping.set()
        await asyncio.to_thread(self._thread.join, _STOP_SECONDS)

    @property
    def loading(self) -> bool:
        """False while loading fails or hangs. Never blocks."""
        return self.trouble is None and time.monotonic() - self._round_began < _HUNG_SECONDS

    async def keep_running(self) -> None:
        """Raises `RecordsError` if the database turns out to be one that we must not write to."""
        while self._fatal is None:  # noqa: ASYNC110 - set by a thread
            await asyncio.sleep(_PAUSE_SECONDS)
        raise self._fatal

    def _catch_up(self) -> None:
        # What is stored can be read even while loading fails; the thread reports that.
        with suppress(StoreUnavailable, RecordsError, OSError):
            self.loader.load(wait=_CATCH_UP_SECONDS)

    def _work(self) -> None:
        while self._fatal is None:
            self._round_began = time.monotonic()
            last = self._stopping.is_set()
            if not self._round():
                if last:
                    break
                self._stopping.wait(_PAUSE_SECONDS)
        self._database.close()

    def _round(self) -> bool:
        """Whether there is more to do at once."""
        try:
            more = self.loader.load() | self._tidy()
        except RecordsError as error:
            self._fatal = error
        except StoreUnavailable as error:
            self._note(error.cause)
        except OSError as error:
            self._note(f"{error.filename}: {error.strerror}")
        except Exception as error:  # the records are safe in the spool, whose limit stops traffic if this lasts
            self._note(type(error).__name__, error)
        else:
            if self.trouble:
                self.trouble = None
                _log.info("records are loaded again")
            return more
        self.loader.flush_spool()
        return False

    def _tidy(self) -> bool:
        if time.monotonic() < self._tidy_at or self._stopping.is_set():
            return False
        now = datetime.now(UTC)
        if self._retention and expire(self._database, self._keys, now - self._retention):
            return True
        thin_rollups(self._database, now)
        self._tidy_at = time.monotonic() + _TIDY_SECONDS
        return False

    def _note(self, trouble: str, fault: Exception | None = None) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            _log.error("records wait in the spool", extra={"reason": trouble}, exc_info=fault)
