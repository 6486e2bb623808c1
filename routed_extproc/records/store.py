"""The supervisor's side of the records: a thread that loads the spool and applies retention."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Self

from routed_extproc.records.errors import RecordsError, StoreUnavailable
from routed_extproc.records.keys import Keyring, holds_signing_key, save_key
from routed_extproc.records.loader import Loader
from routed_extproc.records.reader import Reader
from routed_extproc.records.rebuild import drop_scratch, move_back
from routed_extproc.records.refacet import refacet
from routed_extproc.records.room import is_short, make_folder
from routed_extproc.records.scrubbing import Scrubber
from routed_extproc.records.state import StateDir
from routed_extproc.records.tidying import Tidier

# Each round has a fixed cost, which a longer pause shares among more records. Readers do not wait for it.
_PAUSE_SECONDS = 1.0
_CATCH_UP_SECONDS = 2
_START_SECONDS = 15
_STOP_SECONDS = 10
_HUNG_SECONDS = 8
_UPGRADING = "it is still being opened or upgraded"

_log = logging.getLogger(__name__)


class RecordStore:
    """Runs while entered. Entering raises `RecordsError`, but not for a server that is down or for a full disk."""

    def __init__(self, state: StateDir, keys: Keyring, database_url: str | None, retention: timedelta | None) -> None:
        self._state = state
        self._keys = keys
        self._signs_with_own_key = holds_signing_key(state.key, keys)
        self._database = state.open_database(database_url)
        self.loader = Loader(self._database, keys, state.spool, state.rejected)
        self.reader = Reader(self._database, self._catch_up, keys)
        # Why loading fails, while it does.
        self.trouble: str | None = None
        self._fatal: Exception | None = None
        self._started = threading.Event()
        self._round_began = time.monotonic()
        self._stopping = threading.Event()
        self._tidier = Tidier(state, self._database, self.loader, keys, retention, self._stopping.is_set)
        self._scrubber = Scrubber(self._database, keys, state.spool)
        # A daemon, so that a database which hangs cannot keep the process from ending.
        self._thread = threading.Thread(target=self._work, name="records", daemon=True)

    async def __aenter__(self) -> Self:
        """A long upgrade goes on beside the traffic, whose records wait in the spool, so that no probe ends it."""
        self._thread.start()
        if not await asyncio.to_thread(self._started.wait, _START_SECONDS):
            self._note(_UPGRADING)
        if self._fatal:
            raise self._fatal
        return self

    async def __aexit__(self, *_: object) -> None:
        """Loads what it can in a few seconds. The next start loads the rest."""
        self._stopping.set()
        server_is_away = self._database.shared and not self.loading
        await asyncio.to_thread(self._thread.join, _CATCH_UP_SECONDS if server_is_away else _STOP_SECONDS)

    @property
    def loading(self) -> bool:
        """False while loading fails or hangs. Never blocks."""
        return self.trouble is None and time.monotonic() - self._round_began < _HUNG_SECONDS

    async def keep_running(self) -> None:
        """Raises `RecordsError` if the database turns out to be one that we must not write to."""
        while self._fatal is None:  # noqa: ASYNC110 - set by a thread
            await asyncio.sleep(_PAUSE_SECONDS)
        raise self._fatal

    def _prepare(self) -> None:
        try:
            self._restore_files()
            drop_scratch(self._state.sqlite)
            self.loader.prepare()
            self._tidier.hold_room_back()
        except (StoreUnavailable, OSError) as error:
            if not (self._database.shared or is_short(self._state.path)):
                raise RecordsError(f"cannot use {self._state.sqlite}: {_cause(error)}") from None
            self._note(_cause(error))

    def _catch_up(self) -> None:
        if not self.loader.upgraded:
            raise StoreUnavailable(self.trouble or _UPGRADING)
        # What is stored can be read even while loading fails; the thread reports that.
        if self.loading:
            with suppress(StoreUnavailable, RecordsError, OSError):
                self.loader.load(wait=_CATCH_UP_SECONDS)

    def _work(self) -> None:
        try:
            self._prepare()
        except Exception as error:  # raised in the supervisor
            self._fatal = error
        self._started.set()
        while self._fatal is None:
            self._round_began = time.monotonic()
            last = self._stopping.is_set()
            if not self._round():
                if last:
                    break
                self._stopping.wait(_PAUSE_SECONDS)
        self._database.close()

    def _round(self) -> bool:
        """Runs every job, even if one fails, since a later one may mend the cause. Returns whether more work waits."""
        more, faults = False, []
        jobs: list[Callable[[], bool | None]] = [self._restore_files, self._tidier.make_room, self._load]
        for job in jobs:
            try:
                more = bool(job())
            except RecordsError as error:
                self._fatal = error
                return False
            except Exception as error:  # the records are safe in the spool, whose limit stops traffic if this lasts
                faults.append(error)
        if faults:
            expected = isinstance(faults[-1], StoreUnavailable | OSError)
            self._note(_cause(faults[-1]), None if expected else faults[-1])
            self.loader.flush_spool()
        elif self.trouble:
            self.trouble = None
            _log.info("records are loaded again")
        return more

    def _load(self) -> bool:
        behind = self.loader.load()
        # In a rolling upgrade, routers of the older version go on loading their own records.
        refacet(self._database)
        if not behind:
            self._tidier.drop_loaded_segments()
        more = self._tidier.tidy() or behind
        self._scrubber.catch_up()
        return more

    def _restore_files(self) -> None:
        make_folder(self._state.path)
        move_back(self._state.sqlite)
        if self._signs_with_own_key and not self._state.key.exists():
            save_key(self._state.key, self._keys.secrets[0])
            _log.error("the record key was deleted; it is written again", extra={"path": str(self._state.key)})

    def _note(self, trouble: str, fault: Exception | None = None) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            _log.error("records wait in the spool", extra={"reason": trouble}, exc_info=fault)


def _cause(error: Exception) -> str:
    if isinstance(error, StoreUnavailable):
        return error.cause
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror)
    return type(error).__name__
