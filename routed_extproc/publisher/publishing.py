"""What every publisher does: number snapshots, sign them, and answer the routers."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse

from decision.snapshot import Snapshot
from routed_extproc.snapshots.defaults import PUBLISHER_PATH
from routed_extproc.snapshots.envelope import Signed, claimed_revision, sign, verify
from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.keys import PinnedKeys, load_private, load_public, pinned
from routed_extproc.web import health

# Publishers number by the clock, so an honest revision is never this far ahead of it.
_LONGEST_LEAD_SECONDS = 24 * 3600

_log = logging.getLogger(__name__)


class History(msgspec.Struct, frozen=True):
    """What was published before: the last snapshot that we can vouch for, and the highest revision of any."""

    last: Signed | None = None
    highest: int = 0

    def including(self, other: "History") -> "History":
        """Merges two histories. If both have signed the same revision, this one's signature is kept."""
        last = max(filter(None, (self.last, other.last)), key=lambda each: each.revision, default=None)
        return History(last, max(self.highest, other.highest))

    @classmethod
    def of(cls, signed: Signed) -> "History":
        return cls(signed, signed.revision)


class Signer(msgspec.Struct, frozen=True):
    key: Ed25519PrivateKey
    audience: str
    # Earlier public keys, which verify what was published before a key rotation.
    earlier_keys: PinnedKeys = {}

    @classmethod
    def load(cls, key: Path, earlier_keys: Iterable[Path], audience: str) -> "Signer":
        """Raises `SnapshotError`."""
        return cls(load_private(key), audience, load_public(earlier_keys))

    def recall(self, data: bytes) -> History:
        """Stored content is never signed again on trust: whoever can write the store would be choosing the rules."""
        try:
            return History.of(verify(data, {**self.earlier_keys, **pinned(self.key.public_key())}, self.audience))
        except SnapshotError as error:
            _log.warning("stored snapshot ignored", extra={"reason": str(error)})
            # Signing on from a huge revision would use up the numbers, and routers would take no edit again.
            claimed = claimed_revision(data)
            return History(None, claimed if claimed < time.time() + _LONGEST_LEAD_SECONDS else 0)

    def issue(self, snapshot: Snapshot, history: History, now: float) -> Signed:
        last = history.last
        if last and last.snapshot.hash == snapshot.hash and last.revision == history.highest:
            revision = last.revision
        else:
            # With the clock as a floor, revisions keep rising even if the history is lost.
            revision = max(history.highest + 1, int(now))
        return sign(snapshot, self.key, revision, self.audience, now)


def bare_app(*routers: APIRouter) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    for router in routers:
        app.include_router(router)
    return app


def publisher_app(current: Callable[[], Signed | None], unready: Callable[[], str | None]) -> FastAPI:
    router = APIRouter()

    @router.api_route(PUBLISHER_PATH, methods=["GET", "HEAD"])
    async def snapshot(request: Request) -> Response:
        if (signed := current()) is None:
            return JSONResponse({"status": "unready", "reason": "no snapshot has been published"}, 503)
        headers = {"etag": f'"{hashlib.sha256(signed.data).hexdigest()[:32]}"', "cache-control": "no-cache"}
        if headers["etag"] in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(signed.data, media_type="application/json", headers=headers)

    return bare_app(router, health.routes(unready))
