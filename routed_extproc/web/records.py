"""The decisions API. Its routes are not coroutines, so FastAPI runs their reads in threads."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Response

from routed_extproc.records.reader import Reader
from routed_extproc.records.views import DecisionPage
from routed_extproc.web.auth import Caller
from routed_extproc.web.queries import EVERY_ORG, DecisionQuery, refuse_stray_filters, scope
from routed_extproc.web.schemas import json_response, responses
from routed_extproc.web.searching import search
from routed_extproc.web.traces import no_such_decision, read_trace
from routed_extproc.web.views import Rules, Trace

# As a path, because a tenant's name may hold a slash.
ROUTING = "/api/org/{org:path}/routing"

Org = Annotated[str, Path(description=f"A tenant, or `{EVERY_ORG}` for all that the token may see.")]
ChildrenAfter = Annotated[str, Query(alias="childrenAfter", description="An earlier answer's `childrenNext`.")]


def routes(reader: Reader, rules: Callable[[str | None], Rules]) -> APIRouter:
    """For `create_app`'s `guarded`. `rules` gives those that a tenant may see."""
    router = APIRouter(prefix=ROUTING, tags=["decisions"])

    @router.get(
        "/decisions",
        summary="List decisions",
        responses=responses(DecisionPage, "One page, newest first"),
        dependencies=[Depends(refuse_stray_filters)],
    )
    def list_decisions(caller: Caller, org: Org, query: Annotated[DecisionQuery, Query()]) -> Response:
        tenant = scope(caller, org, query.tenant)
        return json_response(search(reader, caller, tenant, query, rules(tenant)))

    @router.get("/decisions/{id}", summary="Read one decision", responses=responses(Trace, "The decision in full"))
    def read_decision(caller: Caller, org: Org, id: str, children_after: ChildrenAfter = "") -> Response:
        """Its six stages, its inputs, its parent and its descendants. Another tenant's id is a 404."""
        if org != EVERY_ORG and not caller.may_act_as(org):
            raise no_such_decision()
        return json_response(read_trace(reader, scope(caller, org), id, children_after))

    return router
