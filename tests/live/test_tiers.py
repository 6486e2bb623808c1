"""Outcomes, health and load through real Envoy."""

import json
import os
import signal
from contextlib import ExitStack

import pytest

from routed_extproc.demo.answers import INPUT_TOKENS, OUTPUT_TOKENS
from routed_extproc.live.health import FAILURES, FAILURES_OF_A_LAST_RESORT
from tests.support.cli import routedctl
from tests.support.live import CEILING, ROUTING, LiveService, actual_of, new_tenant, open_stream, tier_of
from tests.support.service import CHAT, PERSONAL, PLAIN, Traffic, chat, decision_of, eventually

BODIES = {
    CHAT: chat(PERSONAL, "fixed"),
    "/v1/responses": {"model": "fixed", "input": PERSONAL},
    "/v1/messages": chat(PERSONAL, "fixed", max_tokens=100),
}


def probe(service, *arguments):
    return routedctl("probe", "--server", service.http, *arguments)


@pytest.mark.parametrize("quirk", [{}, {"type_suffix": "; charset=utf-8"}, {"compresses": "if accepted"}], ids=str)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", BODIES)
def test_usage_is_joined_to_the_record(one_host, monkeypatch, path, stream, quirk):
    for name, value in quirk.items():
        monkeypatch.setattr(one_host.eu, name, value)
    answer = one_host.client.post(path, json=BODIES[path] | {"stream": stream}, headers={"x-routed-tenant": "fixed-a"})
    assert "eu." in answer.text
    actual = actual_of(one_host, answer)
    assert (actual["ending"], actual["status"]) == ("succeeded", 200)
    assert (actual["inputTokens"], actual["outputTokens"]) == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert actual["costEUR"] == pytest.approx((INPUT_TOKENS + OUTPUT_TOKENS) / 1e6)
    assert 0 <= actual["firstByteMs"] <= actual["durationMs"]


def test_actual_cost_is_shown_and_the_answer_is_kept_nowhere(one_host, monkeypatch):
    monkeypatch.setattr(one_host.eu, "text", "An unrepeatable reply.")
    headers, before = {"x-routed-tenant": new_tenant("fixed")}, one_host.metric("routed_actual_cost_eur_total")
    answer = one_host.client.post("/v1/responses", json=BODIES["/v1/responses"], headers=headers)
    actual_of(one_host, answer)
    assert one_host.metric("routed_actual_cost_eur_total") > before
    overview = one_host.api.get("/", params={"tenant": headers["x-routed-tenant"]}).text
    assert "€0.000018" in overview
    assert "Tiers now" in overview
    assert "€0.000018" in one_host.api.get(f"/decisions/{answer.headers['x-routed-decision-id']}").text
    for file in filter(os.path.isfile, [*one_host.state.rglob("*"), one_host.serve.log]):
        content = file.read_bytes()
        assert not any(text.encode() in content for text in ("unrepeatable", answer.json()["id"], "Refund")), file


def test_a_huge_answer_is_not_held_back(one_host, monkeypatch):
    monkeypatch.setattr(one_host.us, "text", "x" * 36 * 2**20)
    answer = one_host.client.post("/v1/other", json={"model": "us-model"}, headers={"x-routed-tenant": "fixed-a"})
    assert answer.json()["text"] == one_host.us.text


def test_an_answer_that_is_compressed_unasked_arrives_and_only_lacks_its_usage(one_host, monkeypatch):
    monkeypatch.setattr(one_host.us, "compresses", "always")
    answer = one_host.send("fixed-a", PLAIN)
    assert answer.json()["choices"][0]["message"]["content"] == one_host.us.text
    actual = actual_of(one_host, answer)
    assert (actual["ending"], actual["costKind"]) == ("succeeded", "estimate")


def test_a_failing_provider_loses_its_traffic_and_regains_it(routers, monkeypatch):
    service, tenant, bystander = routers[0], new_tenant("fixed"), new_tenant("fixed")
    with monkeypatch.context() as patch:
        patch.setattr(service.us, "fail_with", 500)
        for _ in range(FAILURES):
            first = decision_of(service.send(tenant, PLAIN))["failover"]["first"]
            assert service.actual(first)["ending"] == "failed"
        moved = routers[-1].send(tenant, PLAIN)
        assert (moved.status_code, tier_of(moved), decision_of(moved).get("failover")) == (200, "eu", None)
        assert service.live(tenant)["us"]["health"] != "healthy"
        assert tier_of(service.send(bystander, PLAIN, **{"x-routed-dry-run": "1"})) == "us"
    eventually(lambda: tier_of(routers[-1].send(tenant, PLAIN)) == "us")
    eventually(lambda: service.live(tenant)["us"]["health"] == "healthy")
    assert [tier_of(service.send(tenant, PLAIN)) for _ in range(3)] == ["us"] * 3


def test_a_clients_errors_mark_nothing_down(one_host, monkeypatch):
    monkeypatch.setattr(one_host.us, "fail_with", 400)
    tenant = new_tenant("fixed")
    for _ in range(FAILURES + 1):
        answer = one_host.send(tenant, PLAIN)
        assert (tier_of(answer), actual_of(one_host, answer)["ending"]) == ("us", "refused")


def test_with_the_eu_unreachable_personal_data_gets_503_and_the_probe_says_why(tmp_path):
    (request := tmp_path / "request.json").write_text(json.dumps(chat(PERSONAL, "fixed")))
    with LiveService(tmp_path) as service:
        service.start().eu.__exit__()
        for _ in range(FAILURES_OF_A_LAST_RESORT):
            answer = service.send("fixed-a", PERSONAL)
            assert (actual_of(service, answer)["ending"], answer.headers["retry-after"]) == ("unreachable", "1")
        refused = eventually(lambda: (each := service.send("fixed-b", PERSONAL)) and not tier_of(each) and each)
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "routed_unavailable")
        assert "capacity.unhealthy" in refused.text
        assert not service.us.take()
        assert service.metric("routed_tier_healthy", tier="eu") == 0

        def unsatisfiable():
            service.send("fixed-b", PERSONAL)  # fails again, if a trial is due
            result = probe(service, "--tenant", "fixed-c", "--request", request)
            return result.exit_code == 3 and result.stdout

        walk = eventually(unsatisfiable)
        assert "x eu  capacity.unhealthy" in walk
        assert "x us  dataClass." in walk
        greeting = probe(service, "--tenant", "fixed-c", "--json")
        assert (greeting.exit_code, json.loads(greeting.stdout)["decision"]["selectedTier"]) == (0, "us")
        assert service.api.get(f"{ROUTING}/decisions", params={"kind": "probe"}).json()["decisions"]
        assert "HEALTH" in routedctl("routing", "show", "--server", service.http).stdout
        service.assert_replays()


def test_a_ceiling_holds_under_load(routers, monkeypatch):
    service, tenant = routers[0], new_tenant("capped")
    monkeypatch.setattr(service.small, "delay_seconds", 0.05)
    turns = iter(routers * 100_000)
    with Traffic(lambda: next(turns).send(tenant, PLAIN), clients=10) as load:
        eventually(lambda: sum(each.status_code == 200 for each in load.answers) >= 30)
    assert service.small.most_at_once <= CEILING
    assert {each.status_code for each in load.answers} == {200, 503}
    eventually(lambda: service.live()["small"]["inFlight"] == 0)


def test_clients_that_hang_up_give_their_slots_back(routers):
    service, tenant = routers[0], new_tenant("capped")
    lost = service.metric("routed_outcomes_lost_total")
    with service.small.holding_streams():
        with ExitStack() as streams:
            held = [streams.enter_context(open_stream(service, tenant)) for _ in range(CEILING)]
            assert "capacity.full" in routers[-1].send(tenant, PLAIN).text
            assert service.metric("routed_tier_in_flight", tier="small") == CEILING
        assert [actual_of(service, each)["ending"] for each in held] == ["abandoned"] * CEILING
        assert service.live()["small"]["inFlight"] == 0
    assert service.metric("routed_outcomes_lost_total") == lost


def test_a_long_answer_keeps_its_slot_and_a_lost_outcome_does_not(tmp_path):
    with (
        LiveService(tmp_path) as steady,
        LiveService(tmp_path / "other", beside=steady) as doomed,
        steady.small.holding_streams(),
    ):
        doomed.state = steady.state
        with open_stream(steady.start(), "capped-a"), open_stream(doomed.start(), "capped-a"):
            assert steady.live()["small"]["inFlight"] == 2
            os.killpg(os.getpgid(doomed.envoy_pid()), signal.SIGKILL)
            eventually(lambda: sum(each.metric("routed_outcomes_lost_total") for each in (steady, doomed)) == 1)
            assert steady.live()["small"]["inFlight"] == 1
        steady.assert_replays()
