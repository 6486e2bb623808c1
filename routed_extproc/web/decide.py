"""`POST /v1/decide`: the decision for a request, which goes nowhere."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, HTTPException, Request, Response

from decision.document import Decision
from routed_extproc.errors import Problem, Refusal
from routed_extproc.hints import single
from routed_extproc.traffic import Incoming, Respond
from routed_extproc.web.auth import Caller
from routed_extproc.web.bodies import Bodies
from routed_extproc.web.errors import response_of
from routed_extproc.web.schemas import responses
from routed_extproc.web.tokens import Principal

DEFAULT_PATH = "/v1/chat/completions"

_TENANT = "x-routed-tenant"
# These address the API, and are no part of the request that it decides.
_OWN_HEADERS = ("authorization", "cookie", "x-routed-path")
_EXAMPLE = {"model": "auto", "messages": [{"role": "user", "content": "Name three rivers."}]}
_BODY = {"required": True, "content": {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}}}
_RESPONSES = responses(
    Decision,
    "The decision document, whatever its outcome",
    errors={
        "4XX": "The caller or the request is refused before a decision",
        "503": "No usable snapshot, or too many bodies in memory",
    },
)

_ApiPath = Annotated[str, Header(alias="X-Routed-Path", description="The path that the request would be sent to.")]


def routes(decide: Callable[[Incoming], Awaitable[Respond]], max_body_bytes: int) -> APIRouter:
    router = APIRouter(tags=["decisions"])
    bodies = Bodies(max_body_bytes)

    @router.post("/v1/decide", summary="Decide a request", responses=_RESPONSES, openapi_extra={"requestBody": _BODY})
    async def decide_request(request: Request, caller: Caller, path: _ApiPath = DEFAULT_PATH) -> Response:
        """Takes the body and the `X-Routed-*` headers that would go to the gateway. Nothing is forwarded."""
        if not path.startswith("/"):
            raise Refusal(
                Problem.INVALID_REQUEST, f"X-Routed-Path must be a path, like {DEFAULT_PATH}.", "X-Routed-Path"
            )
        async with bodies.read(request) as body:
            if not body:
                raise Refusal(Problem.INVALID_REQUEST, "Send the request to decide as the body.")
            sent = ((name.decode(), value.decode(errors="replace")) for name, value in request.headers.raw)
            headers = tuple(header for header in sent if header[0] not in _OWN_HEADERS)
            return response_of(await decide(on_behalf_of(caller, Incoming("POST", path, headers, body))))

    return router


def on_behalf_of(caller: Principal, incoming: Incoming) -> Incoming:
    """The operator names any tenant in a header. A tenant's token decides only as that tenant."""
    if caller.tenant is None:
        return incoming
    if (named := single(incoming, _TENANT)) and not caller.may_act_as(named):
        raise HTTPException(403, "This token belongs to another tenant. Leave X-Routed-Tenant out.")
    return msgspec.structs.replace(incoming, headers=(*incoming.headers, (_TENANT, caller.tenant)))
