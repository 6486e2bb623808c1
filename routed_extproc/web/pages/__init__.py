"""The pages: rendered on the server, with nothing loaded from elsewhere."""

from collections.abc import Callable
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

from routed_extproc.records.reader import Reader
from routed_extproc.snapshots.status import SnapshotStatus
from routed_extproc.web.pages import decisions, overview, playground, report, signin
from routed_extproc.web.pages.rendering import PageRoute
from routed_extproc.web.status import LiveBudgets, LiveTiers

_STATIC = {
    "style.css": "text/css",
    "playground.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


def routes(
    reader: Reader,
    status: Callable[[], SnapshotStatus],
    explain: playground.Explain,
    tiers: LiveTiers,
    budgets: LiveBudgets,
) -> APIRouter:
    """For `create_app`'s `public`: the pages authenticate by themselves, since they also accept a cookie.

    `status` is called from threads: pass `lambda: rollout.status`. `explain` returns the `Ruling` for a request,
    trusting its identity headers as `/v1/decide` does, and must not record, count, trace or log it.
    """
    router = APIRouter(include_in_schema=False)
    router.include_router(signin.routes())
    router.include_router(_static())
    for private in (
        overview.routes(reader, status, tiers, budgets),
        decisions.routes(reader, status),
        report.routes(reader),
        playground.routes(explain),
    ):
        router.include_router(private, dependencies=[signin.SIGNED_IN])
    return router


def _static() -> APIRouter:
    router = APIRouter(route_class=PageRoute)
    contents = {name: files(__package__).joinpath("static", name).read_bytes() for name in _STATIC}

    @router.get("/static/{name}")
    async def static(name: str) -> Response:
        if name not in contents:
            raise HTTPException(404, "There is no such file.")
        return Response(contents[name], headers={"cache-control": "max-age=300"}, media_type=_STATIC[name])

    return router
