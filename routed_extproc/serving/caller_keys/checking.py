"""Checks a request's key against the file as it is now."""

import asyncio
import logging
import math
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from time import monotonic

import msgspec

from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.ground.traffic import Incoming
from routed_extproc.serving.caller_keys.file import (
    Entry,
    KeysError,
    fast_hash,
    is_generated,
    parse,
    read_text,
    salts,
    slow_hash,
)
from routed_extproc.serving.caller_keys.places import presented, without_keys

_LOOK_SECONDS = 0.5
_MOST_PRESENTED = 8
_MOST_WAITING = 64
_MOST_REMEMBERED = 4096
_WRONG = "The API key is missing, wrong or revoked. Set your SDK's API key to the one that you got for this gateway."

_log = logging.getLogger(__name__)


class CallerKeys:
    """For one event loop. An unusable file admits nobody: its last good state may hold a key since revoked."""

    def __init__(self, path: Path) -> None:
        self.entries: dict[str, Entry] = {}
        # Why the file cannot be used, if it cannot.
        self.trouble: str | None = None
        self._path = path
        self._text: str | None = None
        self._salts: list[str] = []
        # One thread, so that wrong keys cannot take the processor from callers who are known.
        self._hasher = ThreadPoolExecutor(1, "caller-keys")
        self._slow_hashes: dict[tuple[str, str], Future[str]] = {}
        self._waiting = 0
        self._looked = -math.inf
        self._looking: asyncio.Task[None] | None = None

    async def look(self) -> None:
        """Reads the file in a thread, once for all who ask meanwhile."""
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._load())
        await asyncio.shield(self._looking)

    async def keep_logging_changes(self) -> None:
        """Only the supervisor runs this, so that a change is logged once. Workers look when a request comes."""
        valid, trouble = self._valid(), None
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            await self.look()
            if self.trouble:
                if self.trouble != trouble:
                    _log.error("caller keys unusable, so all traffic gets 503", extra={"cause": self.trouble})
            elif (now := self._valid()) != valid or trouble:
                _log.info("caller keys reloaded", extra={"added": sorted(now - valid), "removed": sorted(valid - now)})
                valid = now
            trouble = self.trouble

    def _valid(self) -> set[str]:
        return {" ".join((each.id, *each.holder)).strip() for each in self.entries.values() if not each.revoked}

    async def _load(self) -> None:
        """Compares contents, which catches every way of replacing a file."""
        try:
            if (text := await asyncio.to_thread(read_text, self._path)) != self._text:
                if not (entries := parse(text, self._path)):
                    raise KeysError(f"{self._path}: holds no key; add one with `routedctl keys add`")
                self._text, self.entries, self._salts, self.trouble = text, entries, salts(entries), None
        except KeysError as error:
            self._text, self.entries, self._salts, self.trouble = None, {}, [], str(error)
        self._looked = monotonic()

    async def admit(self, incoming: Incoming) -> Incoming:
        """The request without keys, and with its key's tenant and agent as claims. Raises `Refusal`."""
        started = monotonic()
        if started - self._looked > _LOOK_SECONDS:
            await self.look()
        if len(keys := presented(incoming)) > _MOST_PRESENTED:
            raise Refusal(Problem.UNAUTHENTICATED, "The request has too many API keys. Send one.")
        hashes = {key: await self._hashes(key) for key in keys}
        if self.trouble:
            message = "No key can be checked: --caller-keys-file is missing, empty or broken. See the router's log."
            raise Refusal(Problem.UNAVAILABLE, message)
        # After a merge of files, a key may be there under two salts.
        known = {key: found for key in keys if (found := [self.entries[h] for h in hashes[key] if h in self.entries])}
        valid = [found for found in known.values() if not any(each.revoked for each in found)]
        holders = {each.holder for found in valid for each in found}
        if len(holders) != 1:
            message = "The request has the keys of two callers. Send one." if holders else _WRONG
            raise Refusal(Problem.UNAUTHENTICATED, message)
        [(tenant, agent)] = holders
        waited = incoming.waited_seconds + monotonic() - started
        claims = {"tenant": tenant, "agent": agent}
        return msgspec.structs.replace(without_keys(incoming, known), claims=claims, waited_seconds=waited)

    async def _hashes(self, key: str) -> list[str]:
        return [fast_hash(key)] if is_generated(key) else [await self._slow_hash(key, salt) for salt in self._salts]

    async def _slow_hash(self, key: str, salt: str) -> str:
        name = (fast_hash(key), salt)
        if work := self._slow_hashes.get(name):
            return work.result() if work.done() else await asyncio.shield(asyncio.wrap_future(work))
        if self._waiting >= _MOST_WAITING:
            raise Refusal(Problem.UNAVAILABLE, "The router has too many unknown keys to check. Try again shortly.")
        if len(self._slow_hashes) >= _MOST_REMEMBERED + len(self.entries):
            self._forget_wrong_keys()
        self._slow_hashes[name] = work = self._hasher.submit(slow_hash, key, salt)
        self._waiting += 1
        # The work goes on, and counts, even if its caller leaves.
        awaited = asyncio.wrap_future(work)
        awaited.add_done_callback(self._one_less_waits)
        return await asyncio.shield(awaited)

    def _one_less_waits(self, _: object) -> None:
        self._waiting -= 1

    def _forget_wrong_keys(self) -> None:
        self._slow_hashes = {
            name: work for name, work in self._slow_hashes.items() if not work.done() or work.result() in self.entries
        }
