"""`/metrics`, for Prometheus. It is needed most when something hangs, so it shares no thread with the API."""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client import Metric as Family
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from routed_extproc.telemetry.catalogue import METRICS, Metric
from routed_extproc.telemetry.readings import Measure, MetricSource
from routed_extproc.telemetry.shared_metrics import Labels, SharedMetrics

_PATIENCE_SECONDS = 2

_log = logging.getLogger(__name__)


def routes(metrics: SharedMetrics, sources: Iterable[MetricSource]) -> APIRouter:
    router = APIRouter(tags=["health"])
    samplers, renderer = list(map(_Sampler, sources)), ThreadPoolExecutor(1, "metrics")

    @router.get("/metrics", name="metrics", summary="Prometheus metrics, summed over workers", response_class=Response)
    async def scrape() -> Response:
        samples = await asyncio.gather(*(sampler.sample() for sampler in samplers))
        collector = _Collector(metrics, [reading for sample in samples for reading in sample])
        text = await asyncio.wrap_future(renderer.submit(generate_latest, collector))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


class _Sampler:
    """Scrapes share a read that is under way, so a source that hangs holds one thread and queues nothing."""

    def __init__(self, source: MetricSource) -> None:
        self._source = source
        self._thread = ThreadPoolExecutor(1, f"metrics-{source.name}")
        self._reading: Future[Sequence[Measure]] | None = None

    async def sample(self) -> Sequence[Measure]:
        if self._reading is None or self._reading.done():
            self._reading = self._thread.submit(self._read)
        done, _ = await asyncio.wait([asyncio.wrap_future(self._reading)], timeout=_PATIENCE_SECONDS)
        return done.pop().result() if done else self._source.otherwise

    def _read(self) -> Sequence[Measure]:
        try:
            return self._source.read()
        except Exception:
            _log.exception("metrics not read", extra={"source": self._source.name})
            return self._source.otherwise


class _Collector:
    def __init__(self, metrics: SharedMetrics, readings: list[Measure]) -> None:
        self._metrics = metrics
        self._readings = readings

    def collect(self) -> Iterator[Family]:
        totals = self._metrics.totals()
        for metric in METRICS:
            unused: dict[Labels, list[float]] = {} if metric.labels else {(): [0.0] * (len(metric.buckets) + 2)}
            yield (_histogram if metric.buckets else _counter)(metric, totals.get(metric.name, unused))
        yield from map(_family, self._readings)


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


def _family(reading: Measure) -> Family:
    kind = CounterMetricFamily if reading.name.endswith("_total") else GaugeMetricFamily
    family = kind(reading.name, reading.help, labels=reading.labels)
    if (found := reading.value) is not None:
        for labels, value in found.items() if isinstance(found, Mapping) else [((), found)]:
            family.add_metric(labels, float(value))
    return family
