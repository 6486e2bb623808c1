"""The pages and the API of a real router, with traffic through real Envoy."""

import json

import httpx
import pytest

from routed_extproc.demo.process import free_ports
from routed_extproc.demo.stack import running_stack
from routed_extproc.demo.workday import fill
from tests.support.browser import tab
from tests.support.cli import routedctl
from tests.support.resources import resource
from tests.support.service import PATIENCE, PERSONAL, PLAIN, Service, eventually, tier

LIST = "/api/org/-/routing/decisions"
TENANTS = ("acme", "rival", "unlucky", "watched", "capped")
MARKER = "marker-5f1c9b"


def test_the_demo_fills_the_pages(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with running_stack() as stack, tab(browser, stack.api_url) as page:
        page.goto(fill(stack))
        assert page.inner_text("h1").startswith("Sent to eu-large (EU) because the request inherits personal data")
        assert page.locator("#chain .verified").count() == 3
        page.goto("/")
        rows = [text.split() for text in page.locator("#destinations tbody tr").all_inner_texts()]
        assert [row[1:3] for row in rows if row[0] == "personal"] == [["eu-large", "EU"], ["masked", "us-small"]]
        assert page.locator("#blocks tbody tr").count() == 1
        listed = httpx.get(f"{stack.api_url}{LIST}?limit=500", trust_env=False, timeout=PATIENCE).json()["decisions"]
    assert len({each["tenant"] for each in listed}) == 3
    assert {each["outcome"] for each in listed} == {"ROUTE", "PASS_THROUGH", "BLOCK"}
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "tokens").write_text("".join(f"{name} {name}-token\n" for name in TENANTS))
    (folder / "acme").write_text("acme-token\n")
    with Service(folder) as service:
        dead = tier("dead", f"http://127.0.0.1:{free_ports(1)[0]}", eu=False)
        dead["spec"]["cost"]["inputPerMillion"] = 9
        spent = {"amountEUR": 1e-6, "period": "month"}
        watched = resource("RoutingPolicy", "watched", priority=5, mode="observe", match=only("watched"), budget=spent)
        capped = resource("RoutingPolicy", "capped", priority=5, match=only("capped"), budget=spent)
        service.write([*service.resources(), dead, watched, capped])
        yield service.start("--identity", "header", "--api-token-file", folder / "tokens")


def only(tenant):
    return {"modelAliases": ["auto"], "tenants": [tenant]}


def bearer(who):
    return {"authorization": f"Bearer {who}-token"}


def test_a_decision_can_be_read_as_soon_as_it_is_answered(service):
    answer = service.ask(f"{MARKER} {PERSONAL}", headers={"x-routed-tenant": "acme", "x-routed-session": "s1"})
    decision_id = answer.headers["x-routed-decision-id"]
    feedback = {"decisionId": decision_id, "outcome": {"success": True}}
    for who, statuses in (("rival", (404, 404)), ("acme", (202, 200))):
        given = service.api.post("/v1/feedback", json=feedback, headers=bearer(who))
        page = service.api.get(f"/decisions/{decision_id}", headers=bearer(who))
        assert (given.status_code, page.status_code) == statuses
    client = ("--server", service.http, "--token-file", service.folder / "acme", "--json")
    explained = routedctl("routing", "explain", "s1", *client).stdout
    assert [each["id"] for each in json.loads(explained)["decisions"]] == [decision_id]
    assert MARKER not in explained + page.text


def test_the_playground_leaves_nothing_behind(service):
    headers = {**bearer("rival"), "sec-fetch-site": "same-origin"}
    answer = service.api.post("/playground", data={"request": f"{MARKER}@example.org {PERSONAL}"}, headers=headers)
    assert "Would be sent to eu (EU)" in answer.text
    assert f"{MARKER}@example.org" in answer.text
    assert service.api.get(LIST, headers=headers).json()["decisions"] == []
    kept = [path for path in service.folder.rglob("*") if path.is_file()]
    assert any("state" in path.parts for path in kept)
    assert not [path for path in kept if MARKER.encode() in path.read_bytes()]


def ended(service, tenant, prompt, model="auto"):
    """Sends a request, and waits until Envoy has reported its end."""
    answer = service.ask(prompt, model, {"x-routed-tenant": tenant})
    path = f"{LIST}/{answer.headers['x-routed-decision-id']}"
    return eventually(lambda: (trace := service.api.get(path, headers=bearer(tenant)).json())["actual"] and trace["id"])


def test_a_real_failure_is_neither_green_nor_sent(browser, service, monkeypatch):
    monkeypatch.setattr(service.us, "fail_with", 404)
    begins = {
        ended(service, "unlucky", PLAIN, "dead-model"): "Not forwarded: the provider could not be reached",
        ended(service, "unlucky", PLAIN, "us-model"): "The provider failed (status 404)",
        ended(service, "unlucky", PLAIN, "undeclared"): "Not forwarded",
    }
    with tab(browser, f"http://{service.http}", extra_http_headers=bearer("unlucky")) as page:
        for decision_id, words in begins.items():
            page.goto(f"/decisions/{decision_id}")
            assert (page.inner_text("h1")[: len(words)], page.locator(".good").count()) == (words, 0)
        page.goto("/")
        assert page.locator("#answered dd").first.inner_text() == "0"
        assert page.locator("dt:text-is('Estimated cost') + dd").inner_text() == "€0.00"
        assert sorted(page.locator("#answered a").all_inner_texts()) == ["1 failed", "1 stopped", "1 unreachable"]


def test_a_tenant_sees_its_own_budget_and_what_was_only_observed(browser, service):
    ended(service, "capped", PLAIN)
    ended(service, "watched", PERSONAL)
    assert service.ask(PLAIN, headers={"x-routed-tenant": "capped"}).status_code == 429
    for tenant, tags in (("capped", ["spent"]), ("watched", ["spent", "not enforced"])):
        with tab(browser, f"http://{service.http}", extra_http_headers=bearer(tenant)) as page:
            page.goto("/")
            assert page.locator("#budgets tbody th").all_inner_texts() == [tenant]
            assert page.locator("#budgets .tag").all_inner_texts() == tags
            assert page.locator("#observed td").all_inner_texts() == (["1", "0", "1"] if tenant == "watched" else [])
