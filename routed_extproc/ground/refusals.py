"""Refusals, in one body that the OpenAI and Anthropic SDKs both parse."""

from collections.abc import Mapping
from enum import Enum

import msgspec

from routed_extproc.ground.traffic import Headers, Respond


class Problem(Enum):
    INVALID_REQUEST = (400, "invalid_request_error")
    UNAUTHENTICATED = (401, "authentication_error")
    POLICY_BLOCKED = (403, "permission_error")
    ORIGIN_NOT_ALLOWED = (403, "invalid_request_error")
    # Only the gateway answers this: the router cannot know whether it has a default upstream.
    MODEL_NOT_FOUND = (404, "not_found_error")
    # What OpenAI answers for a response id that it does not have.
    STATE_NOT_FOUND = (404, "invalid_request_error")
    BODY_TOO_LARGE = (413, "request_too_large")
    UNSUPPORTED_ENCODING = (415, "invalid_request_error")
    # Only the gateway answers this: it is the one that holds answers.
    ANSWER_TOO_LARGE = (422, "invalid_request_error")
    # On this status Codex gives up its WebSocket at once, and sends the same request over HTTP.
    USE_HTTP = (426, "invalid_request_error")
    # The type is OpenAI's for an account without credit, which clients know that waiting a moment does not mend.
    BUDGET_SPENT = (429, "insufficient_quota")
    FILTER_MISCONFIGURED = (500, "api_error")
    UNAVAILABLE = (503, "api_error")

    def __init__(self, status: int, error_type: str) -> None:
        self.status = status
        self.error_type = error_type

    @property
    def code(self) -> str:
        return f"routed_{self.name.lower()}"


class Refusal(Exception):  # noqa: N818 - an answer to the caller, not a fault of ours
    """A request that will not be forwarded. The message names the cause and the fix, and never quotes a prompt."""

    def __init__(self, problem: Problem, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.problem = problem
        self.message = message
        self.param = param
        self.code = code or problem.code
        self.retry_seconds = 1

    def response(self, details: Mapping[str, object] | None = None, headers: Headers = ()) -> Respond:
        error = {"type": self.problem.error_type, "code": self.code, "message": self.message, "param": self.param}
        body = {"type": "error", "error": {**error, **(details or {})}}
        if self.problem is Problem.UNAVAILABLE:
            headers = (*headers, ("retry-after", str(self.retry_seconds)))
        elif self.problem is Problem.BUDGET_SPENT:
            headers = (*headers, ("retry-after", str(self.retry_seconds)), ("x-should-retry", "false"))
        return Respond(self.problem.status, msgspec.json.encode(body), headers)


class Overload(Refusal):
    """The router was too busy to decide in time."""

    def __init__(self, waiting_for: str) -> None:
        message = "The router is too busy to decide this request in time. Try again shortly, or raise --workers."
        super().__init__(Problem.UNAVAILABLE, message)
        self.waiting_for = waiting_for


# The router and the gateway both give these.
USE_HTTP = Refusal(Problem.USE_HTTP, "No WebSocket is carried here. Send the request over HTTP, as POST /v1/responses.")
ORIGIN_NOT_ALLOWED = Refusal(
    Problem.ORIGIN_NOT_ALLOWED,
    "Web pages from this origin may not call the gateway. Call it from a server, or ask the operator to allow the "
    "origin with --cors-origin.",
)


def too_large(max_body_bytes: int) -> Refusal:
    return Refusal(
        Problem.BODY_TOO_LARGE,
        f"The request body is over the limit of {max_body_bytes} bytes. Send less, or raise --max-body-bytes.",
    )
