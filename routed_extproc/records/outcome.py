"""What is kept of how a forwarded request ended: Envoy's figures, and nothing of the answer."""

from decision.value import Value


class Answer(Value, frozen=True, gc=False):
    """Its fields are the columns of `schema.outcomes`, in order. Money is in micro-EUR."""

    decision: str
    tenant: str
    tier: str
    # When the decision was made, in seconds since the epoch.
    time: int
    # succeeded, failed, unreachable, refused or abandoned
    ending: str
    estimate: int
    status: int | None = None
    first_byte_ms: float | None = None
    duration_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: int | None = None
