"""Through `routed serve` with two workers, and real Envoy."""

import json
import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.service import CHAT, INJECTION, PERSONAL, PLAIN, Service, decision_of, eventually

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("metrics")) as service:
        yield service.start("--workers", 2, environment={"ROUTED_API_TOKEN": "metrics-need-no-token-0123456789"})


def families(service):
    return list(text_string_to_metric_families(service.api.get("/metrics").raise_for_status().text))


def scrape(service):
    """By (name, *label values), in the order of the labels' names."""
    samples = (sample for family in families(service) for sample in family.samples)
    return Counter({(each.name, *(each.labels[key] for key in sorted(each.labels))): each.value for each in samples})


def counted(service):
    """Without the metrics of outcomes, which come after the answer."""
    late = ("routed_outcomes", "routed_actual", "routed_answered", "routed_tokens", "routed_first_byte")
    counts = {key: value for key, value in scrape(service).items() if key[0].endswith(("_total", "_count"))}
    return Counter({key: value for key, value in counts.items() if not key[0].startswith(late)})


def test_traffic_is_counted_exactly_over_both_workers(service):
    before = counted(service)
    plain = [decision_of(service.ask(PLAIN)) for _ in range(30)]
    personal = [decision_of(service.ask(PERSONAL)) for _ in range(5)]
    assert service.ask(INJECTION).status_code == 403
    assert counted(service) - before == pytest.approx(
        {
            ("routed_decisions_total", "", "ROUTE", "default/all", "us"): 30,
            ("routed_decisions_total", "personal", "ROUTE", "default/all", "eu"): 5,
            ("routed_decisions_total", "", "BLOCK", "default/all", ""): 1,
            ("routed_blocked_total", "hardConstraints.denyIfRiskScoreAbove"): 1,
            ("routed_decision_latency_seconds_count",): 36,
            ("routed_classifier_latency_seconds_count",): 36,
            ("routed_estimated_cost_eur_total", "us"): sum(each["estimatedCostEUR"] for each in plain),
            ("routed_estimated_cost_eur_total", "eu"): sum(each["estimatedCostEUR"] for each in personal),
            ("routed_estimated_savings_eur_total",): sum(each["estimatedSavingsEUR"] for each in plain),
        }
    )


def test_dry_runs_and_refusals_are_not_traffic(service):
    before = counted(service)
    assert service.ask(PLAIN, headers={"x-routed-dry-run": "true"}).status_code == 200
    assert service.client.post(CHAT, content=b"{").status_code == 400
    # Refused by the exchange, before the router sees it.
    assert service.ask(PLAIN, headers={"x-routed-session": "s" * 2000}).status_code == 400
    assert counted(service) - before == {
        ("routed_dry_runs_total",): 1,
        ("routed_requests_rejected_total", "invalid_request"): 2,
    }


def test_ignored_hints_are_counted_and_callers_choose_no_label(service):
    before = counted(service)
    names = ("tenant", "agent", "session", "policy", "chosen")
    service.ask(PLAIN, headers={f"x-routed-{name}": "chosen" for name in names}).raise_for_status()
    service.ask(PLAIN, model="chosen")
    assert (counted(service) - before)["routed_hint_ignored_total",] == 2
    assert "chosen" not in service.api.get("/metrics").text.lower()


def test_no_count_is_lost_when_workers_are_killed(service):
    service.ask(PLAIN)
    before, old = counted(service), service.worker_pids()
    for pid in old:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not set(old) & set(service.worker_pids()))
    assert counted(service) == before
    eventually(lambda: service.ask(PLAIN).status_code == 200)
    assert (counted(service) - before)["routed_decisions_total", "", "ROUTE", "default/all", "us"] == 1


def test_the_snapshot_and_the_spool_are_reported(service):
    decision = decision_of(service.ask(PLAIN))
    now = scrape(service)
    assert now["routed_snapshot_info", decision["snapshotHash"]] == 1
    assert now["routed_snapshot_age_seconds",] > 0
    eventually(lambda: scrape(service).get(("routed_spool_backlog_bytes",)) == 0)
    service.write([{"kind": "Nonsense"}])
    eventually(lambda: scrape(service)["routed_snapshot_rejected",] == 1)
    assert scrape(service)["routed_snapshot_reload_errors_total",] > now["routed_snapshot_reload_errors_total",]
    service.write(service.resources())
    eventually(lambda: scrape(service)["routed_snapshot_rejected",] == 0)


def exposed_names(service):
    return set(re.findall(r"^# TYPE (\w+)", service.api.get("/metrics").text, re.MULTILINE))


def test_the_dashboard_queries_only_what_is_exposed(service):
    for prompt in (PLAIN, PERSONAL, INJECTION):
        service.ask(prompt)
    labels = dict.fromkeys(exposed_names(service))
    labels |= {sample.name: set(sample.labels) for family in families(service) for sample in family.samples}
    panels = json.loads((DOCS / "grafana-dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(queries) >= len(panels) > 0
    for query in queries:
        names = re.findall(r"\brouted_\w+", query)
        assert names and set(names) <= labels.keys(), query
        used = {*re.findall(r"(\w+)[=!]", query), *re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))}
        assert all(labels[name] is None or used - {"job"} <= labels[name] for name in names), query


def test_every_metric_is_documented(service):
    assert exposed_names(service) <= set(re.findall(r"`(routed_\w+)", (DOCS / "telemetry.md").read_text()))
