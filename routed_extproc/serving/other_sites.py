"""Keeps a page on another site from spending a tier's key through a visitor's browser."""

from routed_extproc.ground.refusals import ORIGIN_NOT_ALLOWED, Problem, Refusal
from routed_extproc.ground.traffic import Incoming

# A browser posts these to any site without a preflight, unless the page sets a header of its own.
_PLAIN_TYPES = frozenset({"", "text/plain", "application/x-www-form-urlencoded", "multipart/form-data"})
_SET_BY_SDKS = ("authorization", "x-api-key", "api-key")
_UNASKED = (
    "Any web page could send this request, so it is refused. From a page, set Content-Type: application/json or an "
    "Authorization header, and ask the operator to allow the origin with --cors-origin."
)


def refuse_other_sites(incoming: Incoming, *, authenticates: bool) -> None:
    """The gateway answers the preflights of allowed origins. No other may reach an upstream, which may say yes."""
    if incoming.method == "OPTIONS" and incoming.values("access-control-request-method"):
        raise Refusal(ORIGIN_NOT_ALLOWED.problem, ORIGIN_NOT_ALLOWED.message)
    if not authenticates and incoming.values("origin") and _needs_no_preflight(incoming):
        raise Refusal(Problem.ORIGIN_NOT_ALLOWED, _UNASKED)


def _needs_no_preflight(incoming: Incoming) -> bool:
    if incoming.method != "POST" or incoming.values("sec-fetch-site") == ["same-origin"]:
        return False
    media_type = "".join(incoming.values("content-type")).partition(";")[0].strip().lower()
    return media_type in _PLAIN_TYPES and not any(map(incoming.values, _SET_BY_SDKS))
