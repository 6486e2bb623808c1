"""Who is calling the HTTP API. A route that takes a `Caller` gets the authenticated `Principal`."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.web.tokens import TOKEN_VARIABLE, Principal, Tokens

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?")
_HOW_TO_SET = f"Set {TOKEN_VARIABLE} or --api-token-file on the router, and send the token."

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@dataclass(frozen=True)
class Access:
    tokens: Tokens
    loopback_listener: bool


async def authenticate(request: Request, bearer: Bearer) -> Principal:
    access: Access = request.app.state.access
    if access.tokens:
        if bearer and (principal := access.tokens.principal(bearer.credentials)):
            return principal
        raise Refusal(Problem.UNAUTHENTICATED, "Send a valid API token as `Authorization: Bearer TOKEN`.")
    if not access.loopback_listener:
        raise Refusal(Problem.UNAUTHENTICATED, f"Off loopback the API needs a token. {_HOW_TO_SET}")
    _require_local_page(request)
    return Principal()


Caller = Annotated[Principal, Depends(authenticate)]


def _require_local_page(request: Request) -> None:
    """Any web page can make a browser call loopback, directly or by a name that it rebinds."""
    host = request.headers.get("host", "").lower()
    if not _LOOPBACK_HOST.fullmatch(host):
        raise HTTPException(403, f"Without a token the API answers only to a loopback Host. {_HOW_TO_SET}")
    own_origin = f"{request.scope['scheme']}://{host}"
    site = request.headers.get("sec-fetch-site", "none")
    if request.headers.get("origin", own_origin).lower() != own_origin or site not in ("none", "same-origin"):
        raise HTTPException(403, f"Without a token the API answers only to its own pages. {_HOW_TO_SET}")
