"""Takes a snapshot to every part that needs it, or to none."""

import logging
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from msgspec.structs import replace

from classifiers.interface import SetupError
from decision.snapshot import Content, Profile, Snapshot
from routed_extproc.gateway.options import GatewayError
from routed_extproc.ground.addresses import ServeError
from routed_extproc.runtime.api_router import ApiRouter
from routed_extproc.runtime.gateways import Gateway
from routed_extproc.runtime.pool import WorkerPool
from routed_extproc.runtime.settings import Settings
from routed_extproc.runtime.widenings import Widenings
from routed_extproc.snapshots.ageing import Lease
from routed_extproc.snapshots.source import Offer
from routed_extproc.snapshots.status import Rejection, SnapshotStatus, Widening

# Errors whose text is written for the operator.
REFUSALS = (ServeError, GatewayError, SetupError)

# What the parts run on until there is a snapshot: no routes, and a lease that ran out long ago.
_NOTHING, _LAPSED = Snapshot(Content((), (), (), Profile())), Lease(0, 0)

_log = logging.getLogger(__name__)


class Rollout:
    def __init__(self, settings: Settings, router: ApiRouter, pool: WorkerPool, gateway: Gateway) -> None:
        self._settings = settings
        self._router = router
        self._pool = pool
        self._gateway = gateway
        self.status = SnapshotStatus()
        self.widenings = Widenings(self._show_widenings)

    async def begin(self, offer: Offer) -> None:
        """Starts workers and gateway. Raises one of `REFUSALS`, except that a bad published snapshot is only logged."""
        if self._settings.published:
            await self._start(_NOTHING, _LAPSED)
            await self._consider(offer)
        else:
            await self._start(snapshot := self._acceptable(offer), None)
            self._installed(snapshot, offer)

    async def follow(self, offers: AsyncIterator[Offer]) -> None:
        async for offer in offers:
            await self._consider(offer)

    async def _start(self, snapshot: Snapshot, lease: Lease | None) -> None:
        await self._router.install(snapshot, lease)
        await self._pool.start(snapshot, lease)
        await self._gateway.start(snapshot)

    async def _consider(self, offer: Offer) -> None:
        self.status = replace(self.status, waiting_for=offer.waiting_for)
        if offer.waiting_for:
            return
        try:
            await self._take(offer)
            if offer.served:
                await offer.served()
        except REFUSALS as error:
            self._rejected(tuple(map(str, error.args)))
        except Exception as error:
            # A bug of ours that an edit triggers is no reason to stop serving.
            _log.exception("reload failed")
            self._rejected((f"the reload failed with {type(error).__name__}; see the log",))
        # Settle after a failure too, which may have left the refused snapshot's routes behind.
        await self._settle()

    @property
    def usable(self) -> bool:
        """Whether every part has a snapshot that may serve now."""
        lease = self.status.lease
        return self.status.snapshot is not None and (lease is None or lease.holds(time.time()))

    def _acceptable(self, offer: Offer) -> Snapshot:
        if offer.snapshot is None:
            raise ServeError(*offer.errors)
        self._settings.check(offer.snapshot)
        return offer.snapshot

    async def _take(self, offer: Offer) -> None:
        snapshot = self._acceptable(offer)
        if snapshot.hash == self._serving.hash:
            await self._pool.install(snapshot, offer.lease)
            await self._router.install(snapshot, offer.lease)
            if self.status.rejection or not offer.lease:
                _log.info("snapshot unchanged", extra={"snapshotHash": snapshot.hash})
            self.status = replace(self.status, rejection=None, warnings=offer.warnings, lease=offer.lease)
            return
        await self._gateway.admit(snapshot)
        # Install in the supervisor first, where a classifier that cannot be built disturbs no traffic.
        await self._router.install(snapshot, offer.lease)
        try:
            await self._pool.install(snapshot, offer.lease)
        except Exception:
            lease = self.status.lease if self.status.snapshot else _LAPSED
            await self._pool.force(self._serving, lease)
            await self._router.install(self._serving, lease)
            raise
        self._installed(snapshot, offer)

    async def _settle(self) -> None:
        try:
            await self._gateway.settle(self._serving)
        except GatewayError as error:
            # This is harmless: no worker chooses the routes that stay behind.
            _log.warning("unused routes were not removed", extra={"reason": str(error)})

    @property
    def _serving(self) -> Snapshot:
        return self.status.snapshot or _NOTHING

    def _installed(self, snapshot: Snapshot, offer: Offer) -> None:
        now, before = datetime.now(UTC), self.status.snapshot
        self.status = replace(
            self.status,
            snapshot=snapshot,
            lease=offer.lease,
            installed_at=now,
            warnings=offer.warnings,
            rejection=None,
            installs=self.status.installs + 1,
        )
        for warning in offer.warnings:
            _log.warning("resource warning", extra={"warning": warning})
        revision = {"revision": offer.lease.revision} if offer.lease else {}
        _log.info("snapshot installed", extra={"snapshotHash": snapshot.hash, **revision})
        if before:
            self.widenings.reloaded(now, before, snapshot)

    def _show_widenings(self, widenings: tuple[Widening, ...]) -> None:
        self.status = replace(self.status, widenings=widenings)

    def _rejected(self, errors: tuple[str, ...]) -> None:
        rejection = Rejection(datetime.now(UTC), errors)
        self.status = replace(self.status, rejection=rejection, rejections=self.status.rejections + 1)
        serving = self.status.snapshot.hash if self.status.snapshot else None
        _log.error("snapshot rejected", extra={"errors": errors, "serving": serving})
