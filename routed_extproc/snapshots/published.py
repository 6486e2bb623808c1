"""A publisher's signed snapshots as a source, with the cache that carries a router through an outage."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from routed_extproc.snapshots.envelope import Signed, verify
from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.fetching import fetcher_for
from routed_extproc.snapshots.keys import load_public
from routed_extproc.snapshots.source import Offer, Subscription
from routed_extproc.snapshots.storage import read_file, write_file

# The router may refuse a snapshot that is well signed, so two are cached. The newest rules out every older
# download, and a restart needs the last one that served.
_NEWEST, _SERVING = "newest.json", "serving.json"

_log = logging.getLogger(__name__)


class PublishedSnapshots:
    """Every offer with a snapshot has a lease, which may have run out: the router judges the age."""

    def __init__(self, subscription: Subscription, state_dir: Path) -> None:
        """Raises `SnapshotError` for a key or a location that cannot be one."""
        self._subscription = subscription
        self._keys = load_public(subscription.key_files)
        self._fetcher = fetcher_for(subscription.location)
        self._cache = state_dir / "snapshots"
        self._newest: Signed | None = None
        self._has_served = False

    async def offers(self) -> AsyncGenerator[Offer]:
        found = [await asyncio.to_thread(self._cached, name) for name in (_NEWEST, _SERVING)]
        # Try the newest first: what kept it from serving may have been a stop, or a fault that is mended by now.
        cached = sorted(filter(None, found), key=lambda each: each.position, reverse=True)
        self._newest = cached[0] if cached else None
        async with aclosing(self._changes()) as changes:
            # The publisher is asked first, so that a restart does not bring back rules that it has replaced.
            first = await anext(changes)
            if first.snapshot:
                yield first
            if not self._has_served:
                # The publisher gave nothing that serves, so offer each cached revision that was not just refused.
                tried = {first.lease.revision} if first.lease else set()
                for signed in cached:
                    if not self._has_served and signed.revision not in tried:
                        tried.add(signed.revision)
                        _log.info("snapshot taken from the cache", extra={"revision": signed.revision})
                        yield self._offer(signed)
                if len(tried) > 1 or not first.snapshot:
                    yield first  # again, so that the status keeps showing its error
            async for offer in changes:
                yield offer

    async def _changes(self) -> AsyncGenerator[Offer]:
        """Yields an offer for each new envelope, and for each new error."""
        last: bytes | str = ""
        try:
            while True:
                try:
                    # After a failure the ETag may be that of a cut or refused download.
                    data = await self._fetcher.fetch(again=isinstance(last, str))
                    offer = None if data == last else self._offer(await asyncio.to_thread(self._accept, data))
                    last = data
                except SnapshotError as error:
                    offer = None if str(error) == last else Offer(None, (f"no new snapshot: {error}",))
                    last = str(error)
                if offer:
                    yield offer
                await asyncio.sleep(self._subscription.poll_seconds)
        finally:
            await self._fetcher.close()

    def _accept(self, data: bytes) -> Signed:
        signed = verify(data, self._keys, self._subscription.audience)
        signed.check_date(time.time())
        if self._newest:
            signed.check_follows(self._newest)
        self._newest = signed
        self._save(_NEWEST, signed)
        return signed

    def _offer(self, signed: Signed) -> Offer:
        async def served() -> None:
            self._has_served = True
            await asyncio.to_thread(self._save, _SERVING, signed)

        return Offer(signed.snapshot, lease=signed.lease(self._subscription.limits), served=served)

    def _cached(self, name: str) -> Signed | None:
        path = self._cache / name
        try:
            if path.exists():
                return verify(read_file(path), self._keys, self._subscription.audience)
        except (SnapshotError, OSError) as error:
            _log.warning("cached snapshot ignored", extra={"file": str(path), "reason": str(error)})
        return None

    def _save(self, name: str, signed: Signed) -> None:
        try:
            write_file(self._cache / name, signed.data)
        except SnapshotError as error:
            # A full disk must not keep a stricter policy out.
            _log.error("snapshot not cached", extra={"reason": str(error)})
