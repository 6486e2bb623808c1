"""The report of a month, and its files."""

from datetime import UTC, datetime
from typing import Literal

import msgspec
from fastapi import APIRouter, Request, Response

from routed_extproc.records.reader import Reader
from routed_extproc.records.report.forms import as_csv
from routed_extproc.records.report.html import as_html
from routed_extproc.records.report.month import Month
from routed_extproc.web.pages.rendering import PageRoute, page
from routed_extproc.web.pages.signin import Viewer
from routed_extproc.web.queries import accept_only, scope


def routes(reader: Reader) -> APIRouter:
    router = APIRouter(route_class=PageRoute)

    @router.get("/report")
    def report(
        request: Request,
        viewer: Viewer,
        month: str = "",
        tenant: str = "",
        format: Literal["csv", "json"] | None = None,
    ) -> Response:
        accept_only(request, "month", "tenant", "format")
        span = Month.parse(month or f"{datetime.now(UTC):%Y-%m}")
        made = reader.report(scope(viewer, tenant=tenant.strip()), span, names_others=viewer.tenant is None)
        if format is None:
            return page(request, "report.html", report=made, body=as_html(made, alone=False), tenant=tenant.strip())
        content, kind = (
            (as_csv(made), "text/csv") if format == "csv" else (msgspec.json.encode(made), "application/json")
        )
        saved = {"content-disposition": f'attachment; filename="report-{span}.{format}"'}
        return Response(content, headers=saved, media_type=kind)

    return router
