"""The filtered list, one decision's trace, and a session or an instance step by step."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic.alias_generators import to_camel

from routed_extproc.ground.refusals import Refusal
from routed_extproc.ground.times import read_range, until_as_meant
from routed_extproc.records.reader import Reader
from routed_extproc.snapshots.status import SnapshotStatus
from routed_extproc.web.copied_names import decision_id_in, names_in
from routed_extproc.web.pages.rendering import PageRoute, page
from routed_extproc.web.pages.signin import Viewer
from routed_extproc.web.queries import DecisionQuery, refuse_stray_filters, scope
from routed_extproc.web.records import ChildrenAfter
from routed_extproc.web.searching import names_in_use, search
from routed_extproc.web.status import rules_for
from routed_extproc.web.traces import no_such_decision, read_trace, recorded_headline
from routed_extproc.web.views import Rules

_ANCESTORS = 20


def routes(reader: Reader, status: Callable[[], SnapshotStatus]) -> APIRouter:
    router = APIRouter(route_class=PageRoute)

    @router.get("/decisions", dependencies=[Depends(refuse_stray_filters)])
    def listing(request: Request, viewer: Viewer, query: Annotated[DecisionQuery, Query()]) -> Response:
        tenant = scope(viewer, tenant=query.tenant)
        asked = query.model_dump(by_alias=True, exclude_defaults=True, exclude={"before"})
        rules = rules_for(tenant, status())
        form = {"asked": asked, "choices": _choices(rules), "paged": bool(query.before)}
        query = query.model_copy(update={"until": until_as_meant(query.since, query.until)})
        try:
            found = search(reader, viewer, tenant, query, rules)
        except Refusal as refusal:
            # The form keeps what was typed.
            return page(request, "decisions.html", refusal.problem.status, refusal=refusal.message, **form)
        span = read_range(query.since, query.until)
        return page(request, "decisions.html", refusal=None, found=found, span=span, **form)

    @router.get("/find")
    async def find(id: str) -> Response:
        if not (wanted := decision_id_in(id)):
            raise no_such_decision()
        return RedirectResponse(f"/decisions/{wanted}", HTTPStatus.SEE_OTHER)

    @router.get("/decisions/{id}")
    def trace(request: Request, viewer: Viewer, id: str, children_after: ChildrenAfter = "") -> Response:
        found = read_trace(reader, viewer.tenant, id, children_after)
        chain = reader.ancestors(viewer.tenant, found.id, _ANCESTORS + 1) if found.parent else ()
        return page(request, "trace.html", trace=found, ancestors=chain[:_ANCESTORS][::-1], deeper=chain[_ANCESTORS:])

    @router.get("/decisions/{id}/json")
    def trace_as_json(viewer: Viewer, id: str) -> Response:
        encoded = msgspec.json.encode(read_trace(reader, viewer.tenant, id))
        return Response(msgspec.json.format(encoded), media_type="application/json")

    @router.get("/session")
    def session(request: Request, viewer: Viewer, id: str, tenant: str = "", after: str = "") -> Response:
        return _run(request, reader, scope(viewer, tenant=tenant), "session", id, after)

    @router.get("/instance")
    def instance(request: Request, viewer: Viewer, id: str, tenant: str = "", after: str = "") -> Response:
        return _run(request, reader, scope(viewer, tenant=tenant), "instance", id, after)

    return router


def _choices(rules: Rules) -> dict[str, list[str]]:
    return {to_camel(field): names for field, names in names_in_use(rules).items()}


def _run(
    request: Request, reader: Reader, tenant: str | None, kind: Literal["session", "instance"], name: str, after: str
) -> Response:
    name = reader.first_known(tenant, kind, names_in(name)) or name
    found = reader.steps(tenant, kind, name, after or None)
    steps = [step.summary for step in found.steps]
    headlines = {step.record.id: recorded_headline(step.record, step.tier, step.summary) for step in found.steps}
    place = {"kind": kind, "id": name, "tenant": tenant, "run": found}
    return page(request, "run.html", steps=steps, headlines=headlines, **place)
