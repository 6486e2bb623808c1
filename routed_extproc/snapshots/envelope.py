"""The signed form of a snapshot, and the order in which such snapshots may follow each other."""

import codecs
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from decision.snapshot import Snapshot
from decision.value import Value
from routed_extproc.snapshots.ageing import CLOCK_SKEW_SECONDS, AgeLimits, Lease
from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.keys import PinnedKeys, key_id
from routed_extproc.snapshots.storage import MAX_BYTES, TOO_LARGE

FORMAT = "routed.io/snapshot/v1"
# Every JSON reader keeps whole numbers exact up to here.
MAX_REVISION = 2**53 - 1


class _Header(Value, frozen=True):
    format: str


class _Envelope(_Header, frozen=True, forbid_unknown_fields=True):
    audience: str
    revision: Annotated[int, msgspec.Meta(ge=0, le=MAX_REVISION)]
    issued_at: str
    content_hash: str
    key_id: str
    signature: bytes
    content: msgspec.Raw

    @property
    def statement(self) -> bytes:
        """What is signed. The format comes first, so that the signature means nothing in another protocol."""
        lines = (FORMAT, self.content_hash, self.revision, self.issued_at, self.audience)
        return "\n".join(map(str, lines)).encode()


class Signed(msgspec.Struct, frozen=True):
    """A snapshot that we signed or verified. `data` is its envelope."""

    snapshot: Snapshot
    revision: int
    issued_at: datetime
    audience: str
    key_id: str
    data: bytes

    @property
    def position(self) -> tuple[int, datetime]:
        return self.revision, self.issued_at

    def lease(self, limits: AgeLimits) -> Lease:
        return Lease(self.revision, self.issued_at.timestamp(), limits)

    def check_date(self, now: float) -> None:
        if self.issued_at.timestamp() - now > CLOCK_SKEW_SECONDS:
            raise SnapshotError(f"revision {self.revision} is dated in the future; check both machines' clocks")

    def check_follows(self, held: "Signed") -> None:
        if self.revision < held.revision:
            raise SnapshotError(
                f"revision {self.revision} is lower than revision {held.revision}, which was already seen; "
                "to revert, publish the old resources under a new revision"
            )
        if self.revision == held.revision and self.snapshot.hash != held.snapshot.hash:
            raise SnapshotError(f"revision {self.revision} was already seen with other content; use a new revision")
        if self.position < held.position:
            raise SnapshotError(f"revision {self.revision} was already seen with a later issue time")


def sign(snapshot: Snapshot, key: Ed25519PrivateKey, revision: int, audience: str, now: float) -> Signed:
    issued_at, signer = datetime.fromtimestamp(now, UTC), key_id(key.public_key())
    date = issued_at.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    unsigned = _Envelope(FORMAT, audience, revision, date, snapshot.hash, signer, b"", msgspec.Raw(snapshot.canonical))
    data = msgspec.json.encode(msgspec.structs.replace(unsigned, signature=key.sign(unsigned.statement))) + b"\n"
    if len(data) > MAX_BYTES:
        raise SnapshotError(TOO_LARGE)
    return Signed(snapshot, revision, issued_at, audience, signer, data)


def verify(data: bytes, keys: PinnedKeys, audience: str) -> Signed:
    """Checks all that does not depend on the time or on earlier snapshots. The content is read last."""
    envelope = _open(data)
    if (key := keys.get(envelope.key_id)) is None:
        raise SnapshotError(f"it is signed by the unknown key {envelope.key_id[:40]!r}; pinned: {', '.join(keys)}")
    try:
        key.verify(envelope.signature, envelope.statement)
    except InvalidSignature:
        raise SnapshotError("the signature does not match its hash, revision, issue time and audience") from None
    if envelope.audience != audience:
        raise SnapshotError(f"it is signed for the audience {envelope.audience!r}, not {audience!r}")
    try:
        issued_at = msgspec.convert(envelope.issued_at, Annotated[datetime, msgspec.Meta(tz=True)])
        snapshot = Snapshot.restore(bytes(envelope.content))
    except (msgspec.DecodeError, UnicodeError):
        snapshot = None
    # Reading drops a field that this version does not know. The hash then differs, so no rule is lost unnoticed.
    if snapshot is None or snapshot.hash != envelope.content_hash:
        raise SnapshotError("the content does not match its signed hash: it was changed, or needs a newer router")
    return Signed(snapshot, envelope.revision, issued_at, audience, envelope.key_id, data)


def claimed_revision(data: bytes) -> int:
    """The revision that an envelope states, unverified; 0 if there is none."""
    try:
        return _open(data).revision
    except SnapshotError:
        return 0


def is_envelope(data: bytes) -> bool:
    """Whether the data is a signed snapshot, even a truncated one."""
    return FORMAT.encode() in data


def _open(data: bytes) -> _Envelope:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        if (found := msgspec.json.decode(data, type=_Header).format) != FORMAT:
            raise SnapshotError(f"its format is {found[:40]!r}, and this version reads {FORMAT!r}")
        return msgspec.json.decode(data, type=_Envelope)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise SnapshotError(f"it is not a whole signed snapshot: {str(error)[:200]}") from None
