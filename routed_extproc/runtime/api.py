"""Puts the supervisor's HTTP application together."""

from collections.abc import Callable
from dataclasses import dataclass

from fastapi import FastAPI

from routed_extproc.records.store import RecordStore
from routed_extproc.runtime.api_router import ApiRouter
from routed_extproc.snapshots.status import SnapshotStatus
from routed_extproc.telemetry import logs
from routed_extproc.telemetry.readings import (
    Measure,
    MetricSource,
    budget_readings,
    live_readings,
    snapshot_readings,
)
from routed_extproc.telemetry.shared_metrics import SharedMetrics
from routed_extproc.web import decide, feedback, health, metrics, pages, records, status
from routed_extproc.web.app import create_app
from routed_extproc.web.auth import Access


@dataclass(frozen=True)
class Sources:
    """What the API answers from."""

    router: ApiRouter
    store: RecordStore
    metrics: SharedMetrics
    status: Callable[[], SnapshotStatus]
    # Why the service is not ready, or None.
    unready: Callable[[], str | None]


def build_api(access: Access, sources: Sources, max_body_bytes: int) -> FastAPI:
    router, reader, tiers = sources.router, sources.store.reader, sources.router.tiers
    reader.today = lambda: sources.status().snapshot
    return create_app(
        access,
        public=[
            health.routes(sources.unready),
            metrics.routes(sources.metrics, _metric_sources(sources)),
            pages.routes(reader, sources.status, router.explain, tiers, router.budgets),
        ],
        guarded=[
            decide.routes(router.decide, max_body_bytes, router.probe),
            feedback.routes(reader),
            records.routes(reader, lambda tenant: status.rules_for(tenant, sources.status())),
            status.routes(reader, sources.status, tiers, router.budgets),
        ],
    )


def _metric_sources(sources: Sources) -> list[MetricSource]:
    store = sources.store

    def own_state() -> list[Measure]:
        dropped_lines = logs.outbox().dropped + logs.outbox().dropped_by_workers
        return [
            *snapshot_readings(sources.status()),
            Measure("routed_records_loading", "0 while records cannot be loaded.", store.loading),
            Measure("routed_records_rejected_total", "Spooled lines that were set aside.", store.loader.rejected_lines),
            Measure("routed_records_refills_total", "Times that the database had lost records.", store.loader.setbacks),
            Measure("routed_log_lines_dropped_total", "Lines that standard error did not take.", dropped_lines),
        ]

    def spool() -> list[Measure]:
        backlog = store.loader.backlog_bytes()
        return [Measure("routed_spool_backlog_bytes", "Records that are not yet in the database.", backlog)]

    return [
        MetricSource("supervisor", own_state),
        MetricSource("spool", spool),
        MetricSource("live", lambda: live_readings(sources.router.tiers()), otherwise=live_readings(None)),
        MetricSource("budgets", lambda: budget_readings(sources.router.budgets() or ())),
    ]
