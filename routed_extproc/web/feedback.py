"""`POST /v1/feedback`: how a call went, by its caller's account."""

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from decision.value import Value
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.records.reader import Reader
from routed_extproc.records.views import Reported
from routed_extproc.serving.hints import checked
from routed_extproc.web.auth import Caller
from routed_extproc.web.bodies import Bodies
from routed_extproc.web.schemas import content, json_response, responses
from routed_extproc.web.traces import no_such_decision

_MOST_BYTES = 16 * 1024


class FeedbackRequest(Value, frozen=True, forbid_unknown_fields=True):
    """`source` names who reports, in at most 256 characters. It is stored, so it is no place for a comment."""

    decision_id: str
    outcome: Reported
    source: str = ""


class FeedbackAccepted(Value, frozen=True):
    decision_id: str


def routes(reader: Reader) -> APIRouter:
    """For `create_app`'s `guarded`."""
    router = APIRouter(tags=["decisions"])
    bodies = Bodies(_MOST_BYTES)

    @router.post(
        "/v1/feedback",
        summary="Report how a call went",
        status_code=202,
        responses=responses(FeedbackAccepted, "Stored beside the decision", 202),
        openapi_extra={"requestBody": {"required": True, **content(FeedbackRequest)}},
    )
    async def give_feedback(request: Request, caller: Caller) -> Response:
        async with bodies.read(request) as body:
            given = _parsed(body)
        decision_id, source = given.decision_id.upper(), checked(given.source, "source")
        # Use the readers' threads. The event loop's own are for reloads, which a slow database must not hold up.
        if not await run_in_threadpool(reader.add_feedback, caller.tenant, decision_id, given.outcome, source):
            raise no_such_decision()
        return json_response(FeedbackAccepted(decision_id), 202)

    return router


def _parsed(body: bytes) -> FeedbackRequest:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig"), type=FeedbackRequest)
    except UnicodeDecodeError:
        raise Refusal(Problem.INVALID_REQUEST, "The feedback must be JSON in UTF-8.") from None
    except msgspec.DecodeError as error:
        raise Refusal(Problem.INVALID_REQUEST, f"The feedback cannot be read: {error}.") from None
