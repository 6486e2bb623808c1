import threading

from fastapi import FastAPI
from fastapi.testclient import TestClient

from routed_extproc.telemetry import catalogue
from routed_extproc.telemetry.readings import Measure, MetricSource
from routed_extproc.telemetry.shared_metrics import SharedMetrics, Tally
from routed_extproc.web import metrics


def scrape(shared, *sources):
    app = FastAPI()
    app.include_router(metrics.routes(shared, sources))
    return TestClient(app).get("/metrics").text.splitlines()


def test_rows_are_summed_and_a_new_writer_counts_on():
    with SharedMetrics.create(2) as shared:
        Tally(shared.descriptor, 0).add(catalogue.COST, ("a",), 1)
        Tally(shared.descriptor, 1).add(catalogue.COST, ("b",), 2)
        successor = Tally(shared.descriptor, 0)
        successor.add(catalogue.COST, ("b",), 4)
        successor.add(catalogue.COST, ("a",), 8)
        assert shared.totals()[catalogue.COST.name] == {("a",): [9], ("b",): [6]}


def test_a_histogram_is_cumulative_and_its_bounds_are_inclusive():
    with SharedMetrics.create(2) as shared:
        for row, seconds in ((0, 0.25), (1, 0.375), (1, 64)):
            Tally(shared.descriptor, row).observe(catalogue.DECISION_LATENCY, seconds)
        lines = [line.removeprefix(catalogue.DECISION_LATENCY.name) for line in scrape(shared)]
    buckets = {"0.1": 0.0, "0.25": 1.0, "0.5": 2.0, "10.0": 2.0, "+Inf": 3.0}
    assert {f'_bucket{{le="{bound}"}} {count}' for bound, count in buckets.items()} <= set(lines)
    assert {"_count 3.0", "_sum 64.625"} <= set(lines)


def test_a_full_row_counts_what_it_drops():
    with SharedMetrics.create(1) as shared:
        tally = Tally(shared.descriptor, 0)
        for number in [*range(70_000), 0]:
            tally.add(catalogue.COST, (str(number),))
        totals = shared.totals()
    kept, [dropped] = totals[catalogue.COST.name], totals[catalogue.DROPPED.name][()]
    assert kept["0",] == [2]
    assert dropped == 70_000 - len(kept) > 0


def test_a_source_that_fails_or_hangs_hides_no_other(monkeypatch):
    monkeypatch.setattr(metrics, "_PATIENCE_SECONDS", 0.5)
    released = threading.Event()
    sources = [
        MetricSource("broken", lambda: 1 / 0),
        MetricSource("hung", lambda: released.wait(60) and [], otherwise=[Measure("x_hung_up", "", 0)]),
        MetricSource("sound", lambda: [Measure("x_absent", "", None), Measure("x_up", "", {('a"\n',): 1}, ("tier",))]),
    ]
    with SharedMetrics.create(1) as shared:
        lines = scrape(shared, *sources)
    released.set()
    assert [line for line in lines if line.startswith("x_")] == ["x_hung_up 0.0", 'x_up{tier="a\\"\\n"} 1.0']
