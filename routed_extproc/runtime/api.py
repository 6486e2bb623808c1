"""Puts the supervisor's HTTP application together."""

from collections.abc import Callable
from dataclasses import dataclass

from fastapi import FastAPI

from routed_extproc.live.monitor import Monitor
from routed_extproc.records.keeper import Keeper
from routed_extproc.router import Router
from routed_extproc.runtime.status import SnapshotStatus
from routed_extproc.telemetry.board import Board
from routed_extproc.telemetry.readings import Reading, live_readings, snapshot_readings, spool_readings
from routed_extproc.web import decide, feedback, health, metrics, pages, records, status
from routed_extproc.web.app import create_app
from routed_extproc.web.auth import Access


@dataclass(frozen=True)
class Sources:
    """What the API answers from."""

    router: Router
    keeper: Keeper
    board: Board
    monitor: Monitor
    status: Callable[[], SnapshotStatus]
    # Why the service is not ready, or None.
    unready: Callable[[], str | None]


def build_api(access: Access, sources: Sources, max_body_bytes: int) -> FastAPI:
    router, reader, tiers = sources.router, sources.keeper.reader, sources.monitor.tiers
    readings = [*snapshot_readings(sources.status), *_record_readings(sources.keeper), *live_readings(tiers)]
    return create_app(
        access,
        public=[
            health.routes(sources.unready),
            metrics.routes(sources.board, readings),
            pages.routes(reader, sources.status, router.explain, tiers),
        ],
        guarded=[
            decide.routes(router.decide, max_body_bytes, router.probe),
            feedback.routes(reader),
            records.routes(reader),
            status.routes(reader, sources.status, tiers),
        ],
    )


def _record_readings(keeper: Keeper) -> list[Reading]:
    loader = keeper.loader
    return [
        *spool_readings(loader.backlog_bytes),
        Reading("routed_records_loading", "0 while records cannot be loaded.", lambda: float(keeper.trouble is None)),
        Reading("routed_records_rejected_total", "Spooled lines that were set aside.", lambda: loader.rejected_lines),
    ]
