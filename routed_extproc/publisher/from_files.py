"""`routedctl snapshot serve`: publishes resource files as they change."""

import asyncio
import hashlib
import logging
import os
import time
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

from decision.snapshot import Snapshot
from routed_extproc.ground.addresses import Address
from routed_extproc.publisher.publishing import History, Signer, publisher_app
from routed_extproc.runtime import listeners
from routed_extproc.snapshots.envelope import Signed
from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.source import Offer
from routed_extproc.snapshots.storage import read_file, write_file
from routed_extproc.snapshots.watch import WatchedFiles
from routed_extproc.web.server import HttpServer

_GRACE_SECONDS = 5

_log = logging.getLogger(__name__)


class FilePublisher:
    """Raises `SnapshotError`, and `ServeError` for an address or a certificate."""

    def __init__(self, paths: Sequence[Path], signer: Signer, state_dir: Path, resign_seconds: float) -> None:
        self._paths = paths
        self._signer = signer
        # Publishers that share a state directory must not fall back on each other's rules.
        purpose = ascii([signer.audience, *sorted(str(path.absolute()) for path in paths)])
        self._store = state_dir / "published" / f"{hashlib.sha256(purpose.encode()).hexdigest()[:16]}.json"
        self._resign_seconds = resign_seconds
        stored = os.path.exists(self._store)  # noqa: PTH110  # Path.exists raises in a folder that may not be read
        self._history = signer.recall(read_file(self._store)) if stored else History()
        self._announced: int | None = None

    async def serve(self, address: Address, tls_dir: Path | None) -> None:
        app = publisher_app(lambda: self._history.last, lambda: None)
        with listeners.bind(address, "--listen") as listener:
            async with aclosing(WatchedFiles(self._paths).offers()) as offers:
                first = await anext(offers)
                while first.waiting_for and not self._history.last:
                    first = await anext(offers)
                if not (first.snapshot or self._history.last):
                    raise SnapshotError("\n".join(("there is no snapshot to publish:", *first.errors)))
                self._take(first)
                async with HttpServer(app, listener, tls_dir, _GRACE_SECONDS), asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._keep_signing())
                    _log.info("ready", extra={"listen": str(address)})
                    async for offer in offers:
                        self._take(offer)

    async def _keep_signing(self) -> None:
        while True:
            await asyncio.sleep(self._resign_seconds)
            self._publish(None)

    def _take(self, offer: Offer) -> None:
        for warning in offer.warnings:
            _log.warning("resource warning", extra={"warning": warning})
        errors = offer.errors
        try:
            self._publish(offer.snapshot)
        except SnapshotError as error:  # they compile, but are too large to sign
            if not self._history.last:
                raise
            errors = (str(error),)
            self._publish(None)
        if errors:
            _log.error("resources rejected", extra={"errors": errors})

    def _publish(self, snapshot: Snapshot | None) -> None:
        """Without a snapshot, signs the last good one again."""
        before = self._history
        snapshot = snapshot or (before.last.snapshot if before.last else None)
        assert snapshot is not None
        signed = self._signer.issue(snapshot, before, time.time())
        if not before.last or (signed.revision, signed.key_id) != (before.last.revision, before.last.key_id):
            self._keep(signed)
        # After a restart too, so that this log always has the revision that the routers should have.
        if signed.revision != self._announced:
            self._announced = signed.revision
            _log.info("snapshot published", extra={"revision": signed.revision, "snapshotHash": snapshot.hash})
        self._history = History.of(signed)

    def _keep(self, signed: Signed) -> None:
        try:
            write_file(self._store, signed.data)
        except SnapshotError as error:
            if not self._history.last:
                raise
            # A full disk must not stop the fleet. The clock keeps revisions rising without the store.
            _log.error("snapshot not stored", extra={"reason": str(error)})
