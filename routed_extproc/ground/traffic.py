"""What a transport hands to the router, and what it gets back."""

from collections.abc import Awaitable, Callable, Mapping

import msgspec

from decision.facts import Failover
from decision.snapshot import Upstream
from decision.vocabulary import Api

Headers = tuple[tuple[str, str], ...]

TIER_HEADER = "x-routed-tier"
UPSTREAM_HEADER = "x-routed-upstream"
PROTOCOLS_HEADER = "sec-websocket-protocol"
# Every header that a decision can put on an answer. An upstream's own header of such a name must not get through.
DECISION_HEADERS = (
    "x-routed-decision-id",
    "x-routed-outcome",
    "x-routed-tier",
    "x-routed-data-class",
    "x-routed-observed",
    "x-routed-estimated-cost",
    "x-routed-lineage",
    "x-routed-decision",
)


class Incoming(msgspec.Struct, frozen=True):
    """One whole HTTP request."""

    method: str
    # As sent, with its query.
    path: str
    # Lower-case names, in order, repeats kept, no pseudo-headers.
    headers: Headers = ()
    # As sent, still compressed. Empty when there is none, as in an `upgrade`.
    body: bytes = b""
    # The JWT claims that the gateway verified, or the tenant and agent of a key that the router checked.
    claims: Mapping[str, object] | None = None
    # How long it has waited for room already.
    waited_seconds: float = 0.0
    # Whether the gateway can send it again if its tier fails, and the attempts that have failed already.
    repeatable: bool = False
    failover: Failover | None = None
    # Whether its answer can come through the router, to have masked values put back. No caller has a say in it.
    restorable: bool = False

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.headers if key == name]


class Tracking(msgspec.Struct, frozen=True):
    """What the gateway is to hand back with a request's outcome. It goes into no header."""

    ticket: str
    # A next request may be waiting for that outcome.
    urgent: bool = False
    # An `Exposure`.
    exposure: str = ""


class Restore(msgspec.Struct, frozen=True):
    """The way back for a masked request's answer. It must not be stored, logged or handed to the gateway."""

    api: Api
    # By placeholder.
    values: Mapping[str, str]
    # The request needs `Capability.JSON`, so a value must be escaped in the answer's text too.
    says_json: bool = False

    def __repr__(self) -> str:
        return f"Restore({self.api}, {len(self.values)} values)"


class Forward(msgspec.Struct, frozen=True):
    """Send the request on. The transport also removes every `x-routed-*` header that the caller sent."""

    # Request headers to set: the routing headers above, and any that must be corrected.
    route: Headers
    # The new body, uncompressed; None leaves the body as it came.
    body: bytes | None
    # Some of `DECISION_HEADERS`, for the answer. Values are base64 or tokens of ours.
    decision_headers: Headers = ()
    tracking: Tracking | None = None
    # The path to go by, percent-encoded and without a query. None: the caller's.
    path: str | None = None
    # How long the upstream may take to begin its answer. None: as long as the gateway bears silence.
    timeout_seconds: float | None = None
    # Asks for another attempt if this one fails, which is to come with this as its `failover`.
    next_attempt: Failover | None = None
    # The tier's own, whose headers and query replace the caller's.
    upstream: Upstream | None = None
    # With `--identity key`: the request without its keys, whose headers and query go on in place of the caller's.
    keyless: Incoming | None = None
    # Set if the body has placeholders. The answer must then come through the router.
    restore: Restore | None = None


class Respond(msgspec.Struct, frozen=True):
    """Answer the caller with JSON, and forward nothing."""

    status: int
    body: bytes
    headers: Headers = ()


# Returns a `Respond` for every refusal. If it raises, nothing may be forwarded.
Handler = Callable[[Incoming], Awaitable[Forward | Respond]]
