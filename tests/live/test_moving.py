"""Conversations that move, through real Envoy and the SDKs. A mock refuses another's state, so an answer is proof."""

import copy
import json
import re
import uuid

import openai
import pytest

from tests.support.live import (
    THINKING,
    ChatAgent,
    LiveService,
    MessagesAgent,
    StatelessResponsesAgent,
    actual_of,
    new_tenant,
    tier_of,
)
from tests.support.service import CHAT, IBAN, PLAIN, decision_of

FOUND = f"The account is {IBAN}."
KINDS = [(MessagesAgent, THINKING), (StatelessResponsesAgent, {}), (ChatAgent, {"reasoning_effort": "low"})]
every_api = pytest.mark.parametrize(("kind", "options"), KINDS)
with_and_without_a_session = pytest.mark.parametrize("identified", [True, False])


def session(identified=True):
    return {"x-routed-session": str(uuid.uuid4())} if identified else {}


def signatures(value):
    return re.findall(r"mocksig\w+", json.dumps(value))


def last_history(mock):
    body = mock.received[-1].json()
    return body.get("messages") or body["input"]


def turn_at(agent, model, result="done"):
    agent.options["model"] = model
    return agent.turn(result)


@with_and_without_a_session
@every_api
def test_personal_data_moves_a_conversation_and_its_history_then_never_changes(routers, kind, options, identified):
    eu, agent = routers[0].eu, kind(routers, new_tenant("fixed"), session(identified), **options)
    assert [agent.turn(), agent.turn(), agent.turn(FOUND)] == ["us", "us", "eu"]
    for _ in range(4):
        before = eu.received[-1].body
        earlier, issued_here = last_history(eu), signatures(agent.history)[2:]
        assert agent.turn() == "eu"
        assert signatures(last_history(eu)) == issued_here
        written = json.dumps(earlier, separators=(",", ":")).encode()[:-1]
        assert written in before
        assert written in eu.received[-1].body
    assert not any(IBAN.encode() in each.body for each in routers[0].us.received)


@with_and_without_a_session
@every_api
def test_each_tier_gets_its_own_state_back_when_the_user_switches_model(routers, kind, options, identified):
    agent, issued = kind(routers, new_tenant("fixed"), session(identified), **options), {"us": [], "eu": []}
    for name in ("us", "eu", "eu", "us", "us", "eu", "us"):
        assert turn_at(agent, f"{name}-model") == name
        assert signatures(last_history(routers[0].mocks[name])) == issued[name]
        issued[name].append(signatures(agent.history)[-1])


@every_api
def test_it_stays_with_its_issuer_although_another_tier_scores_higher(routers, kind, options):
    agent = kind(routers, new_tenant("fixed"), **options)
    assert [turn_at(agent, model) for model in ("fixed", "eu-model", "fixed", "fixed")] == ["us", "eu", "eu", "eu"]


@every_api
def test_it_leaves_a_tier_that_is_down(one_host, monkeypatch, kind, options):
    agent = kind([one_host], new_tenant("fixed"), **options)
    assert [agent.turn(), agent.turn()] == ["us", "us"]
    monkeypatch.setattr(one_host.us, "fail_with", 500)
    for _ in range(200):
        attempt = copy.copy(agent)
        attempt.history = list(agent.history)
        try:
            assert attempt.turn() == "eu"
            break
        except Exception as error:
            if getattr(error, "status_code", None) != 500:
                raise
    monkeypatch.undo()
    assert attempt.turn() == "eu"
    assert signatures(last_history(one_host.eu)) == signatures(attempt.history)[2:3]


@with_and_without_a_session
def test_side_calls_subagents_and_token_counts_do_not_confuse_the_issuer(routers, identified):
    tenant, headers = new_tenant("fixed"), session(identified)
    main, helper = (MessagesAgent(routers, tenant, headers, **THINKING) for _ in range(2))
    client = main.connect(routers[0].url, api_key="-", default_headers={"x-routed-tenant": tenant, **headers})
    for _ in range(3):
        assert (turn_at(main, "us-model"), turn_at(helper, "eu-model")) == ("us", "eu")
        asked = main.history[:-1]
        assert signatures(last_history(routers[0].us)) == signatures(asked)
        elsewhere = {"model": "eu-model", "messages": asked}
        client.messages.count_tokens(**elsewhere)
        client.messages.create(**elsewhere, max_tokens=9, system="Give this a title.")
        elsewhere["messages"] = [*asked, {"role": "user", "content": "What might I ask next?"}]
        client.messages.create(**elsewhere, max_tokens=9)
    assert (turn_at(main, "eu-model"), turn_at(helper, "us-model")) == ("eu", "us")


@with_and_without_a_session
@every_api
def test_conversations_that_begin_alike_on_two_tiers_both_go_on(one_host, kind, options, identified):
    tenant, headers = new_tenant("fixed"), session(identified)
    twins = {name: kind([one_host], tenant, headers, **options) for name in ("us", "eu")}
    twins["eu"].history = list(twins["us"].history)
    for _ in range(3):
        assert [turn_at(agent, f"{name}-model") for name, agent in twins.items()] == ["us", "eu"]
    assert [turn_at(twins["us"], "eu-model"), turn_at(twins["eu"], "us-model")] == ["eu", "us"]


def test_a_hand_over_to_other_instructions_is_followed(one_host):
    agent = StatelessResponsesAgent([one_host], new_tenant("fixed"))
    for number, (result, at) in enumerate([("", "us"), ("done", "us"), (FOUND, "eu"), ("done", "eu")]):
        agent.options["instructions"] = f"You are agent {number}."
        assert agent.turn(result) == at


@pytest.mark.parametrize("cut", [slice(1, 3), slice(1, -2)], ids=["the oldest", "all but the last"])
def test_a_history_that_is_shortened_on_every_turn_keeps_its_issuers(one_host, cut):
    agent = MessagesAgent([one_host], new_tenant("fixed"), **THINKING)
    for name in ("us", "eu", "eu", "us", "eu"):
        turn_at(agent, f"{name}-model")
    for name in ("us", "eu", "eu", "us", "us", "eu"):
        del agent.history[cut]
        assert turn_at(agent, f"{name}-model") == name


def post(service, tenant, path, **fields):
    return service.client.post(path, json={"model": "fixed", **fields}, headers={"x-routed-tenant": tenant})


def test_unknown_state_is_left_alone_and_the_decision_says_what_went(one_host):
    tenant = new_tenant("fixed")
    agent = MessagesAgent([one_host], tenant, **THINKING)
    foreign = {"type": "thinking", "thinking": "From elsewhere.", "signature": "c29tZXdoZXJl"}
    agent.history += [{"role": "assistant", "content": [foreign]}, {"role": "user", "content": PLAIN}]
    assert [agent.turn(), agent.turn()] == ["us", "us"]
    history = [*agent.history, {"role": "user", "content": FOUND}]
    decision = decision_of(post(one_host, tenant, "/v1/messages/count_tokens", messages=history))
    assert decision["moved"] == {"issuers": ["us"], "removed": 2}
    assert "the reasoning that us issued is removed from 2 messages" in decision["notes"][-1]
    assert (last_history(one_host.eu)[1]["content"], signatures(last_history(one_host.eu))) == ([foreign], [])
    one_host.assert_replays()


@with_and_without_a_session
def test_an_encrypted_compaction_cannot_move(one_host, identified):
    tenant, headers = new_tenant("fixed"), session(identified)
    agent = StatelessResponsesAgent([one_host], tenant, headers)
    assert agent.turn() == "us"
    client = agent.connect(one_host.url, api_key="-", default_headers={"x-routed-tenant": tenant, **headers})
    compacted = client.responses.compact(model="fixed", input=agent.history).output[0]
    agent.history, agent.call = [agent.history[0], compacted.model_dump(exclude_none=True)], None
    assert [agent.turn(), agent.turn()] == ["us", "us"]
    with pytest.raises(openai.PermissionDeniedError):
        agent.turn(FOUND)


def test_the_default_upstreams_state_goes_too_and_a_restart_forgets_nothing(tmp_path):
    with LiveService(tmp_path) as service, LiveService(tmp_path / "next", beside=service) as successor:
        flags = ("--upstream", service.mock("gateway").url)
        for each in (service, successor):
            resources = successor.resources()
            next(one for one in resources if one["metadata"]["name"] == "fixed")["spec"].pop("candidates")
            each.write(resources)
        agent = MessagesAgent([service.start(*flags)], tenant := new_tenant("fixed"), **THINKING)
        assert [turn_at(agent, "undeclared"), agent.turn(), turn_at(agent, "eu-model")] == ["gateway", "gateway", "eu"]
        successor.state = service.state
        service.serve.process.kill()
        later = MessagesAgent([successor.start(*flags)], tenant, **THINKING)
        later.history, later.call = agent.history, agent.call
        assert [later.turn(FOUND), later.turn()] == ["eu", "eu"]
        assert signatures(last_history(service.eu)) == signatures(later.history)[2:-1]


@pytest.mark.parametrize("earlier", [0, 2])
@every_api
def test_a_turn_that_fails_over_moves_its_conversation(one_host, monkeypatch, kind, options, earlier):
    agent = kind([one_host], new_tenant("fixed"), session(False), **options)
    assert [agent.turn() for _ in range(earlier)] == ["us"] * earlier
    before = one_host.metric("routed_failovers_total", to="eu")
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(one_host.us, "fail_with", 429)
        assert agent.turn() == "eu"
    issued_here = signatures(agent.history)[earlier:]
    assert agent.turn() == "eu"
    assert signatures(last_history(one_host.eu)) == issued_here != []
    assert one_host.metric("routed_failovers_total", to="eu") == before + 1


@with_and_without_a_session
def test_a_turn_that_no_tier_answers_leaves_its_conversation_where_it_was(one_host, monkeypatch, identified):
    headers = {"x-routed-tenant": new_tenant("fixed"), **session(identified)}
    history = [{"role": role, "content": PLAIN} for role in ("user", "assistant", "user")]

    def turn():
        answer = one_host.client.post(CHAT, json={"model": "fixed", "messages": history}, headers=headers)
        actual_of(one_host, answer)
        return answer.status_code, tier_of(answer)

    assert turn() == (200, "us")
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(one_host.us, "fail_with", 500)
        meanwhile.setattr(one_host.eu, "fail_with", 500)
        assert turn() == (500, "eu")
    assert turn() == (200, "us")
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(one_host.us, "fail_with", 500)
        assert turn() == (200, "eu")
    assert turn() == (200, "eu")
