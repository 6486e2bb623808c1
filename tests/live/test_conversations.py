"""Conversations through real Envoy, with the providers' SDKs."""

import uuid

import openai
import pytest

from tests.support.live import THINKING, ChatAgent, LiveService, MessagesAgent, ResponsesAgent, new_tenant, tier_of
from tests.support.service import IBAN, PERSONAL, PLAIN, Traffic, decision_of, eventually

FOUND = f"The account is {IBAN}."


def session(header="x-routed-session"):
    return {header: str(uuid.uuid4())}


@pytest.mark.parametrize(
    ("kind", "header", "options"),
    [
        (ChatAgent, None, {}),
        (ChatAgent, "session_id", {}),
        (ResponsesAgent, None, {}),
        (MessagesAgent, "x-claude-code-session-id", THINKING),
    ],
)
def test_a_tool_loop_stays_on_one_tier(routers, kind, header, options):
    agent = kind(routers, new_tenant("auto"), header and session(header), **options)
    # It starts on the dearest tier, so scores alone would move it at once.
    agent.options["model"] = "eu-model"
    served = [agent.turn()]
    agent.options["model"] = "auto"
    served += [agent.turn() for _ in range(29)]
    assert served == ["eu"] * 30
    assert kind(routers, new_tenant("auto"), **options).turn() in ("us", "us2")


@pytest.mark.parametrize("kind", [ChatAgent, MessagesAgent])
def test_a_portable_conversation_moves_to_the_eu_and_stays_after_compaction(routers, kind):
    agent = kind(routers, new_tenant("fixed"), session())
    assert [agent.turn(), agent.turn(), agent.turn(FOUND), agent.turn()] == ["us", "us", "eu", "eu"]
    agent.history, agent.call = [{"role": "user", "content": "In short: the folder is half tidy."}], None
    assert [agent.turn(), agent.turn()] == ["eu", "eu"]


@pytest.mark.parametrize("identified", [True, False])
def test_history_that_a_forbidden_tier_holds_is_blocked(routers, identified):
    agent = ResponsesAgent(routers, new_tenant("fixed"), session() if identified else None)
    assert agent.turn() == "us"
    routers[0].arrivals()
    with pytest.raises(openai.PermissionDeniedError) as refusal:
        agent.turn(FOUND)
    assert "tied to us" in str(refusal.value)
    assert "Start a new conversation" in str(refusal.value)
    assert not routers[0].arrivals()


@pytest.mark.parametrize("identified", [True, False])
def test_claude_codes_changing_first_line_does_not_hide_its_conversation(one_host, identified):
    tenant, name = new_tenant("fixed"), str(uuid.uuid4()) if identified else None
    agent = MessagesAgent([one_host], tenant, name and {"x-claude-code-session-id": name}, **THINKING)
    for number, model in enumerate(["eu-model", "fixed", "fixed"]):
        blocks = [f"x-anthropic-billing-header: cc_entrypoint=cli; cch={number:05};", "You tidy folders."]
        agent.options |= {"model": model, "system": [{"type": "text", "text": text} for text in blocks]}
        assert agent.turn() == "eu"
        assert tier_of(one_host.send(tenant, "Give this a title.", name)) == "us"


def respond(service, tenant, **fields):
    return service.client.post("/v1/responses", json={"model": "fixed", **fields}, headers={"x-routed-tenant": tenant})


@pytest.mark.parametrize(
    "opening", [PERSONAL, [{"role": "user", "content": [{"type": "input_image", "image_url": "https://a.test/b.png"}]}]]
)
def test_found_and_assumed_classes_follow_held_history(routers, opening):
    tenant = new_tenant("fixed")
    answer = respond(routers[0], tenant, input=opening)
    for _ in range(2):
        answer = respond(routers[-1], tenant, input=PLAIN, previous_response_id=answer.json()["id"])
        assert (tier_of(answer), decision_of(answer)["dataClass"]) == ("eu", "personal")
    named = respond(routers[0], tenant, input=PLAIN, previous_response_id=answer.json()["id"], model="us-model")
    assert named.status_code == 403


def test_an_identified_conversation_does_without_ids_that_never_come(one_host, monkeypatch):
    monkeypatch.setattr(one_host.us, "compresses", "always")
    agent = ResponsesAgent([one_host], new_tenant("fixed"), session())
    assert [agent.turn(), agent.turn()] == ["us", "us"]
    with pytest.raises(openai.PermissionDeniedError, match="tied to us"):
        agent.turn(FOUND)


def test_an_id_from_elsewhere_is_uninspected_even_in_a_known_conversation(one_host):
    agent = ResponsesAgent([one_host], new_tenant("fixed"), session())
    assert agent.turn() == "us"
    agent.response_id = "resp_from_elsewhere"
    assert agent.turn() == "eu"


def test_a_stored_response_is_read_and_deleted_where_it_is_held(routers):
    tenant = new_tenant("fixed")
    path = "/v1/responses/" + respond(routers[0], tenant, input=PERSONAL).json()["id"]
    for method in ("GET", "DELETE"):
        assert tier_of(routers[-1].client.request(method, path, headers={"x-routed-tenant": tenant})) == "eu"


def test_one_tenant_neither_reads_nor_moves_anothers_conversation(routers):
    service, owner, other = routers[0], new_tenant("fixed"), new_tenant("fixed")
    assert tier_of(service.send(owner, PERSONAL, "a")) == "eu"
    assert tier_of(service.send(other, PLAIN, "a")) == "us"
    assert tier_of(service.send(other, PERSONAL, "b")) == "eu"
    assert tier_of(service.send(owner, PLAIN, "b")) == "us"
    held = respond(service, owner, input=PLAIN).json()["id"]
    assert tier_of(respond(service, owner, input=PLAIN, previous_response_id=held)) == "us"
    borrowed = respond(service, other, input=PLAIN, previous_response_id=held)
    assert (tier_of(borrowed), decision_of(borrowed)["request"]["uninspected"]) == ("eu", ["serverHistory"])


def test_asking_changes_no_conversation(one_host):
    tenant = new_tenant("fixed")
    headers = {"x-routed-tenant": tenant, "x-routed-session": "s"}
    body = {"model": "fixed", "messages": [{"role": "user", "content": PERSONAL}]}
    assert tier_of(one_host.send(tenant, PERSONAL, "s", **{"x-routed-dry-run": "1"})) == "eu"
    for path in ("/v1/decide", "/v1/probe"):
        assert one_host.api.post(path, json=body, headers=headers).is_success
    assert tier_of(one_host.send(tenant, PLAIN, "s")) == "us"
    one_host.send(tenant, PERSONAL, "s")
    body["messages"][0]["content"] = PLAIN
    assert one_host.api.post("/v1/decide", json=body, headers=headers).json()["selectedTier"] == "eu"


def test_classes_outlive_a_killed_router(tmp_path):
    with LiveService(tmp_path) as service:
        assert tier_of(service.start().send("fixed-a", PERSONAL, "s")) == "eu"
        with LiveService(tmp_path / "next", beside=service) as successor:
            successor.state = service.state
            service.serve.process.kill()
            successor.start()
            assert [tier_of(successor.send("fixed-a", PLAIN, name)) for name in ("s", "t")] == ["eu", "us"]


@pytest.mark.parametrize("how", ["killed", "frozen"])
def test_losing_valkey_under_load_leaks_nothing_and_hangs_nothing(fleet, how):
    valkey, (first, second) = fleet
    tenant = new_tenant("fixed")
    assert tier_of(first.send(tenant, PERSONAL, "before")) == "eu"
    assert tier_of(second.send(tenant, PLAIN, "before")) == "eu"
    lose, regain = (valkey.stop, valkey.start) if how == "killed" else (valkey.freeze, valkey.thaw)
    with Traffic(lambda: second.send(tenant, PLAIN, "before")) as load:
        load.let_pass()
        lose()
        try:
            load.let_pass()
            assert tier_of(first.send(tenant, PLAIN, "unheard-of")) == "eu"
            assert tier_of(first.send(tenant, PLAIN)) == "us"
            assert tier_of(first.send(tenant, PERSONAL, "during")) == "eu"
            assert (first.live(), first.metric("routed_live_store_up")) == (None, 0)
        finally:
            regain()
        for service in (first, second):
            eventually(lambda each=service: tier_of(each.send(tenant, PLAIN, "clean")) == "us" and each.live())
        load.let_pass()
    assert {(answer.status_code, tier_of(answer)) for answer in load.answers} == {(200, "eu")}
    assert tier_of(second.send(tenant, PLAIN, "during")) == "eu"


def test_every_decision_replays(routers):
    agent = ResponsesAgent(routers, new_tenant("auto"), session())
    assert agent.turn() == agent.turn() == agent.turn()
    for service in routers:
        service.assert_replays()
