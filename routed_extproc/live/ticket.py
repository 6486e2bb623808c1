"""The ticket that goes out with a forwarded request, and the report that comes back. Neither holds any text of it."""

from datetime import date
from enum import Enum, auto

import msgspec

from decision.snapshot import Tier

# How long a request counts as in flight after its last report. Envoy reports on running requests more often.
SLOT_SECONDS = 10
# The facts of an answer, beside its id, that a later request can refer to.
HANDLE_FACTS = ("container", "resumption")


class Prices(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Micro-EUR for a million tokens."""

    input: int
    output: int
    cached_input: int | None = None
    cache_write: int | None = None

    @classmethod
    def of(cls, tier: Tier) -> "Prices":
        return cls(tier.input_price, tier.output_price, tier.cached_input_price, tier.cache_write_price)


class Bill(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Whose spend a request adds to."""

    # That of its decision, in UTC, whenever it ends.
    day: date
    tenant: str
    # None unless the caller has a budget per agent.
    agent: str | None
    # Micro-EUR: what it counts for if it ends and its cost is not learnt.
    amount: int
    # Micro-EUR held until it ends. None without a budget.
    reserved: int | None = None
    # In place of the ticket's, if another model than its tier's may serve it.
    prices: Prices | None = None


class Call(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What the span of a model's call needs from the process that decided."""

    # Of the decision's span.
    traceparent: str
    attributes: dict[str, str | int]


class Ticket(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """All that is needed to take an outcome in a process that never saw the request, or has another snapshot."""

    tenant: str
    # `DEFAULT_UPSTREAM` for a request that went to no known tier.
    tier: str
    # Identifies the request's `Slot`.
    token: int
    # When it was decided, in milliseconds.
    stamp: int
    # Micro-EUR.
    estimate: int = 0
    # None without a tier, and for a request that runs no model.
    prices: Prices | None = None
    # Set if a later request can continue from the answer's id: the data classes which that request inherits.
    issues: tuple[str, ...] | None = None
    # The key of the session whose next turn will refer to the answer's id.
    session: bytes | None = None
    # What a narrow failure is held against: the endpoint, or a hash of the caller's key.
    scope: str = ""
    # The tier was down, so the start of an answer is news.
    is_trial: bool = False
    # For a later attempt: the keys of its conversation, and the tier that they go back to if it gets no answer either.
    moved_from: tuple[tuple[bytes, str], ...] = ()
    # Our own count of the input, in case the provider gives none. None unless it is known to call a model.
    input_tokens: int | None = None
    bill: Bill | None = None
    # For a later attempt: the time that its notes have in place of `stamp`.
    attempt_stamp: int = 0
    # Set if its decision's span is exported.
    call: Call | None = None

    @property
    def note_stamp(self) -> int:
        return self.attempt_stamp or self.stamp


class Ending(Enum):
    RUNNING = auto()
    SUCCEEDED = auto()
    # As `dialects.failures` defines it, or an answer that broke off or came too late. The request may be to blame.
    FAILED = auto()
    # No byte of the request was sent, so it is not to blame.
    UNREACHABLE = auto()
    # Any other status, or Envoy's own refusal: it says nothing about the tier.
    REFUSED = auto()
    # The client left, or the router failed a masked answer.
    ABANDONED = auto()


class Report(msgspec.Struct, frozen=True, gc=False):
    """What Envoy's access log says about one request."""

    decision_id: str
    ticket: Ticket
    ending: Ending
    status: int | None = None
    first_byte_ms: float | None = None
    duration_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Never recorded: it can be enough to fetch the conversation.
    response_id: str = ""
    # What else the answer issued: a container, a resumption token.
    handles: tuple[str, ...] = ()
    # The failure is held against the ticket's scope only.
    is_narrow: bool = False
    # How long the provider asked us to wait.
    wait_seconds: float = 0
    # The parts of `input_tokens` that were read from the provider's cache, and written to it.
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    # Envoy's estimate of what the model wrote in a stream. None for any other answer.
    streamed_tokens: int | None = None
    # The provider got at least the start of the request.
    was_sent: bool = True
    # The part of `cache_write_tokens` that is kept longer, and how many times the price of plain input that costs.
    long_write: tuple[int, float] = (0, 0)

    def __repr__(self) -> str:
        return f"Report({self.decision_id}, {self.ending})"


encode_ticket = msgspec.json.Encoder().encode
decode_ticket = msgspec.json.Decoder(Ticket).decode
