"""Reads a form that one of our own pages posted."""

from urllib.parse import parse_qsl

from fastapi import HTTPException, Request

from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.web.bodies import Bodies

_MOST_FIELDS = 16


def require_same_origin(request: Request) -> None:
    """SameSite does not tell ports or sibling hosts apart, so the browser's own word on the origin decides."""
    if site := request.headers.get("sec-fetch-site"):
        own = site == "same-origin"
    else:
        # Browsers send that header only over HTTPS and to loopback. A proxy may have changed the scheme.
        origin = request.headers.get("origin", "").lower()
        own = bool(origin) and origin.partition("://")[2] == request.headers.get("host", "").lower()
    if not own:
        raise HTTPException(403, "This form is accepted only from the router's own pages.")


async def read_form(request: Request, bodies: Bodies) -> dict[str, str]:
    require_same_origin(request)
    async with bodies.read(request) as body:
        try:
            return dict(parse_qsl(body.decode(), errors="strict", max_num_fields=_MOST_FIELDS))
        except ValueError:
            raise Refusal(Problem.INVALID_REQUEST, "The form cannot be read. Send it URL-encoded, in UTF-8.") from None
