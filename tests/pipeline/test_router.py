import asyncio
import base64
import json

import pytest

from routed_extproc.ground.traffic import Forward, Incoming
from routed_extproc.serving.hints import read_hints
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.router import Router
from tests.support.resources import resource, snapshot_of

IBAN = "NL91ABNA0417164300"
EU = {"jurisdiction": "EU", "operatorControl": "eu-entity", "allowedDataClasses": ["personal"]}
US = {"jurisdiction": "US", "operatorControl": "us-entity"}


def tier(name, place, price, **more):
    cost = {"inputPerMillion": price, "outputPerMillion": price}
    spec = {"gatewayModel": f"{name}-model", "contextWindow": 9000, "cost": cost, "sovereignty": place}
    return resource("ModelTier", name, spec | more)


def fleet(*more, **policy):
    return [
        resource("DataClass", "personal", {"rank": 1, "detection": {"piiEntities": ["IBAN"], "headerValues": ["pii"]}}),
        tier("eu", EU, 2, capabilities=["chat", "reasoning"], upstream={"url": "https://eu.example/v1"}),
        tier("us", US, 1),
        resource("RoutingPolicy", "main", {"match": {"modelAliases": ["auto"]}} | policy),
        *more,
    ]


def send(
    resources, *headers, text="Hello", model="auto", identity=None, claims=None, path="/v1/chat/completions", **more
):
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": text}], **more}).encode()

    async def run():
        router = Router(identity or Identity("header"))
        if resources:
            await router.install(snapshot_of(json.dumps(resources)))
        try:
            return await router.handle(Incoming("POST", path, headers, body, claims))
        finally:
            await router.close()

    return asyncio.run(run())


def document(answer):
    headers = answer.decision_headers if isinstance(answer, Forward) else answer.headers
    return json.loads(base64.b64decode(dict(headers)["x-routed-decision"]))


def error(answer):
    return json.loads(answer.body)["error"]


def test_a_routed_request_is_rewritten_and_tied_to_its_address():
    answer = send(fleet(), text=IBAN)
    assert json.loads(answer.body)["model"] == "eu-model"
    assert [name for name, _ in answer.route] == ["x-routed-tier", "x-routed-upstream"]
    headers = dict(answer.decision_headers)
    assert (headers["x-routed-tier"], headers["x-routed-data-class"]) == ("eu", "personal")
    assert headers["x-routed-estimated-cost"] == "0.00053000"
    assert headers["x-routed-decision-id"] == document(answer)["id"] != document(send(fleet()))["id"]


def test_a_named_model_keeps_its_body():
    assert (answer := send(fleet(), model="unknown")).body is None
    assert answer.route == (("x-routed-tier", "_default"),)


def test_a_block_says_why_and_what_to_do_without_quoting_the_prompt():
    answer = send(fleet(), text=IBAN, model="us-model")
    details = error(answer)
    assert (answer.status, details["code"]) == (403, "routed_policy_blocked")
    assert details["reasons"] == ["dataClass.allowedDataClasses"]
    assert "use 'auto'" in details["message"]
    assert details["decisionId"] in details["message"]
    assert IBAN not in repr(answer)


def test_a_path_outside_every_policy_is_still_checked():
    answer = send(fleet(match={"paths": ["/v1/messages"]}, candidates={"include": ["eu"]}), model="us-model")
    assert (answer.status, error(answer)["policy"]) == (403, None)
    assert "the checks of default/main apply" in document(answer)["notes"][0]


def test_a_model_in_the_path_is_never_an_alias():
    assert send(fleet(), text=IBAN, path="/openai/deployments/auto/chat/completions").status == 403


def test_the_reasoning_budget_is_applied_only_where_the_tier_offers_it():
    resources = fleet(reasoningBudget={"enabled": True, "map": {"low": "medium"}})
    assert json.loads(send(resources, text=IBAN).body)["reasoning_effort"] == "medium"
    assert "reasoning_effort" not in json.loads(send(resources).body)


def test_a_long_document_is_cut_and_explain_false_leaves_it_out():
    many = [tier(f"spare-{index}", US, 3) for index in range(60)]
    cut = document(send(fleet(*many)))
    assert cut["truncated"]
    assert set(cut) == {"id", "outcome", "policy", "selectedTier", "estimatedCostEUR", "snapshotHash", "truncated"}
    assert "x-routed-decision" not in dict(send(fleet(explain=False)).decision_headers)


def test_data_class_headers_may_repeat_in_lists_and_any_case():
    answer = send(fleet(), ("x-routed-data-class", "PII, Personal"), ("x-routed-data-class", "pii"))
    assert dict(answer.route)["x-routed-tier"] == "eu"


@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ([("x-routed-data-class", "pii, persnal")], "Accepted: personal, pii"),
        ([("x-routed-data-class", "")], "Accepted: personal, pii"),
        ([("x-routed-dataclass", "pii")], "Write it as X-Routed-Data-Class"),
        ([("x_routed_data_class", "pii")], "Write it as X-Routed-Data-Class"),
        ([("x-routed-dry_run", "true")], "Write it as X-Routed-Dry-Run"),
        ([("x-routed-dry-run", "maybe")], "Accepted: one of true"),
        ([("x-routed-dry-run", "true"), ("x-routed-dry-run", "false")], "unreadable"),
        ([("x-routed-tenant", "a"), ("x-routed-tenant", "b")], "conflicting"),
        ([("x-routed-agent", "a, b")], "conflicting"),
        ([("x-routed-session", "s" * 257)], "at most 256"),
        ([("x-routed-tenant", "a\x1b[2J")], "printable"),
    ],
)
def test_a_bad_hint_is_refused(headers, words):
    answer = send(fleet(), *headers)
    assert answer.status == 400
    assert words in error(answer)["message"]


def test_a_dry_run_answers_200_even_for_a_block():
    answer = send(fleet(), ("x-routed-dry-run", "True"), text=IBAN, model="us-model")
    assert (answer.status, json.loads(answer.body)["outcome"]) == (200, "BLOCK")


def test_without_a_snapshot_nothing_is_forwarded():
    assert send(None).status == 503


HR = resource("RoutingPolicy", "hr", {"priority": 1, "match": {"tenants": ["hr", "42"], "modelAliases": ["auto"]}})


@pytest.mark.parametrize(
    ("claim", "claims", "policy"),
    [
        ("tenant", {"tenant": "hr"}, "default/hr"),
        ("tenant", {"tenant": "sales"}, "default/main"),
        ("tenant", {"tenant": 42.0}, "default/hr"),
        ("org.id", {"org": {"id": "hr"}}, "default/hr"),
        ("https://a.example/org", {"https://a.example/org": "hr"}, "default/hr"),
    ],
)
def test_with_jwt_the_claim_chooses_the_policy_and_the_header_does_not(claim, claims, policy):
    answer = send(fleet(HR), ("x-routed-tenant", "hr"), identity=Identity("jwt", claim), claims=claims)
    assert document(answer)["policy"] == policy


@pytest.mark.parametrize("claims", [None, {}, {"tenant": ""}, {"tenant": ["hr", "sales"]}, {"tenant": 2.0**60}])
def test_with_jwt_no_single_tenant_is_a_401(claims):
    assert send(fleet(), ("x-routed-tenant", "hr"), identity=Identity("jwt"), claims=claims).status == 401


def test_policies_that_match_on_identity_need_its_source_declared():
    by_tenant = snapshot_of(json.dumps(fleet(HR)))
    assert "--identity" in Identity().check(by_tenant)
    assert Identity("header").check(by_tenant) is None
    assert Identity().check(snapshot_of(json.dumps(fleet(match={"tenants": ["*"]})))) is None


def test_a_ban_on_tools_holds_on_an_unknown_api():
    resources = fleet(tier("plain", US, 1, security={"toolCallingAllowed": False}))
    path = "/v1beta/models/plain-model:generateContent"
    assert isinstance(send(resources, model="plain-model", path=path), Forward)
    assert send(resources, model="plain-model", path=path, tools=[{"googleSearch": {}}]).status == 403


UUID = "0b7e2c1a-5d3f-4e8a-9c6b-1f2a3b4c5d6e"


@pytest.mark.parametrize(
    ("headers", "session"),
    [
        ([("x-claude-code-session-id", UUID)], UUID),
        ([("session_id", UUID), ("x-routed-session", "mine")], "mine"),
        ([("session-id", "some-secret")], ""),
    ],
)
def test_a_coding_agents_session_is_recorded(headers, session):
    caller, run = read_hints(Incoming("POST", "/", tuple(headers)), snapshot_of(json.dumps(fleet())), "", "")
    assert (run.session, caller.ignored_headers) == (session, ())
