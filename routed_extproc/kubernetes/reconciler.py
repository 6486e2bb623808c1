"""Keeps the published snapshot and the statuses in step with the resources.

There is no leader. A round reads the store, then the resources, then writes the store unless another replica has. So
whatever is written rests on resources that are no older than those of the snapshot that it replaces. A signature counts
only once it is stored, so a replica that has lost the API server issues none.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from decision.compiler import Compiled
from routed_extproc.ground.kubernetes_names import PLURALS
from routed_extproc.kubernetes.cluster import Cluster, ClusterError, Stored
from routed_extproc.kubernetes.objects import Object, compile_objects, errors_of
from routed_extproc.kubernetes.statuses import status_for
from routed_extproc.publisher.publishing import History, Signer
from routed_extproc.snapshots.envelope import Signed
from routed_extproc.snapshots.errors import SnapshotError

# Half of a `kubectl apply` can compile, and lack a rule. Resources are taken once they have rested this long.
_REST_SECONDS = 1
_MOST_RESTS = 30
_RETRY_SECONDS = 1
_LONGEST_RETRY_SECONDS = 10

_Marks = set[tuple[str, int]]
_log = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, cluster: Cluster, signer: Signer, resign_seconds: float) -> None:
        self._cluster = cluster
        self._signer = signer
        self._resign_seconds = resign_seconds
        self._changed = asyncio.Event()
        self._history = History()
        self._recalled = b""
        self._marks: _Marks | None = None
        self._compiled = Compiled(None, ())

    @property
    def published(self) -> Signed | None:
        return self._history.last

    def unready(self) -> str | None:
        """Stays ready once it has been: in an outage, a new router still needs the snapshot that is held here."""
        return None if self.published or self._marks is not None else "the resources have not been read yet"

    async def run(self) -> None:
        cluster = self._cluster
        async with asyncio.TaskGroup() as tasks:
            for namespace in cluster.namespaces:
                for kind in PLURALS:
                    tasks.create_task(_repeat(partial(cluster.watch, namespace, kind, self._changed.set), "watch lost"))
            tasks.create_task(_repeat(partial(cluster.watch_store, self._recall), "watch lost"))
            await _repeat(self._round_and_rest, "nothing is signed", logging.ERROR)

    async def _round_and_rest(self) -> None:
        self._changed.clear()
        if await self._round():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), self._resign_seconds)
        else:
            await asyncio.sleep(_RETRY_SECONDS)

    async def _round(self) -> bool:
        """Runs one round. Returns False if the store or a resource changed meanwhile."""
        stored, history, objects = await self._read_at_rest()
        await self._compile(objects)
        if not await self._publish(stored, history):
            return False
        statuses = [(each, status_for(each, self._compiled, self.published)) for each in objects]
        return all([await self._cluster.set_status(each, status) for each, status in statuses if status])

    async def _read_at_rest(self) -> tuple[Stored, History, list[Object]]:
        before = self._marks
        for _ in range(_MOST_RESTS):
            stored = await self._cluster.read_store()
            self._recall(stored)
            history, objects = self._history, await self._cluster.resources()
            if _marks(objects) == before:
                break
            before = _marks(objects)
            await asyncio.sleep(_REST_SECONDS)
        return stored, history, objects

    async def _compile(self, objects: list[Object]) -> None:
        if (marks := _marks(objects)) != self._marks:
            self._compiled, self._marks = await asyncio.to_thread(compile_objects, objects), marks
            if errors := errors_of(self._compiled):
                _log.error("resources rejected", extra={"errors": list(map(str, errors))})

    async def _publish(self, stored: Stored, history: History) -> bool:
        last, now = history.last, time.time()
        snapshot = self._compiled.snapshot or (last.snapshot if last else None)
        if snapshot is None:
            return True
        signed = self._signer.issue(snapshot, history, now)
        if last and last.data == stored.data and last.revision == signed.revision and self._is_recent(last, now):
            return True
        if not await self._cluster.write_store(stored, signed.data):
            return False
        self._history = History.of(signed).including(self._history)
        if signed.revision != history.highest:
            _log.info("snapshot published", extra={"revision": signed.revision, "snapshotHash": snapshot.hash})
        return True

    def _is_recent(self, signed: Signed, now: float) -> bool:
        """A time slightly in the future is recent too, since another replica's clock may be ahead."""
        return abs(now - signed.issued_at.timestamp()) < self._resign_seconds / 2

    def _recall(self, stored: Stored) -> None:
        """Merges the store with what we remember, in case it was deleted or restored from a backup."""
        if stored.data and stored.data != self._recalled:
            self._recalled = stored.data
            self._history = self._signer.recall(stored.data).including(self._history)


def _marks(objects: list[Object]) -> _Marks:
    return {(each["metadata"]["uid"], each["metadata"]["generation"]) for each in objects}


async def _repeat(step: Callable[[], Awaitable[None]], failure: str, level: int = logging.WARNING) -> None:
    """Repeats for ever. A failure is logged once for as long as it stays the same."""
    pause, logged = _RETRY_SECONDS, ""
    while True:
        began = time.monotonic()
        try:
            await step()
            pause, logged = _RETRY_SECONDS, ""
        except (ClusterError, SnapshotError) as error:
            if time.monotonic() - began > 3 * _LONGEST_RETRY_SECONDS:
                pause, logged = _RETRY_SECONDS, ""
            if str(error) != logged:
                logged = str(error)
                _log.log(level, failure, extra={"reason": logged})
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
