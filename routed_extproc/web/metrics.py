"""`/metrics`, for Prometheus."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client import Metric as Family
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from routed_extproc.telemetry.board import Board, Labels
from routed_extproc.telemetry.catalogue import METRICS, Metric
from routed_extproc.telemetry.readings import Reading

_log = logging.getLogger(__name__)


def routes(board: Board, readings: Iterable[Reading]) -> APIRouter:
    router = APIRouter(tags=["health"])
    collector = _Collector(board, list(readings))

    @router.get("/metrics", summary="Prometheus metrics, summed over workers", response_class=Response)
    def metrics() -> Response:
        return Response(generate_latest(collector), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


class _Collector:
    def __init__(self, board: Board, readings: list[Reading]) -> None:
        self._board = board
        self._readings = readings

    def collect(self) -> Iterator[Family]:
        totals = self._board.totals()
        for metric in METRICS:
            unused: dict[Labels, list[float]] = {} if metric.labels else {(): [0.0] * (len(metric.buckets) + 2)}
            yield (_histogram if metric.buckets else _counter)(metric, totals.get(metric.name, unused))
        for reading in self._readings:
            try:
                yield _read(reading)
            except Exception:  # the other metrics are needed most when something is broken
                _log.exception("metric not read", extra={"metric": reading.name})


def _counter(metric: Metric, series: Mapping[Labels, list[float]]) -> Family:
    family = CounterMetricFamily(metric.name, metric.help, labels=metric.labels)
    for labels, cells in sorted(series.items()):
        family.add_metric(labels, cells[0])
    return family


def _histogram(metric: Metric, series: Mapping[Labels, list[float]]) -> Family:
    family = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
    bounds = [*map(floatToGoString, metric.buckets), "+Inf"]
    for labels, (*counts, total) in sorted(series.items()):
        family.add_metric(labels, list(zip(bounds, accumulate(counts), strict=True)), total)
    return family


def _read(reading: Reading) -> Family:
    kind = CounterMetricFamily if reading.name.endswith("_total") else GaugeMetricFamily
    family = kind(reading.name, reading.help, labels=reading.labels)
    if (found := reading.read()) is not None:
        for labels, value in found.items() if isinstance(found, Mapping) else [((), found)]:
            family.add_metric(labels, value)
    return family
