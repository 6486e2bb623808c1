import re
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from msgspec.structs import replace

from routed_extproc.snapshots.status import Rejection
from tests.support.resources import snapshot_of
from tests.support.service import IBAN, INJECTION, as_yaml, rules, tier
from tests.support.site import AWKWARD

STATUS = "/api/org/-/routing"
LIST = f"{STATUS}/decisions"
UNKNOWN = "01ARZ3NDEKTSV4RRFFQ69G5FAV"


def names(site, response):
    assert response.status_code == 200, response.text
    by_id = {decision_id: name for name, decision_id in vars(site.ids).items()}
    return " ".join(by_id[each["id"]] for each in response.json()["decisions"])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, "dry named blocked claimant child personal plain old"),
        ({"sessionId": "s1"}, "personal plain"),
        ({"instanceId": "i1", "stepId": "work"}, "child"),
        ({"outcome": "unsatisfiable"}, "blocked"),
        ({"outcome": "selected", "kind": "traffic", "tier": "us"}, "named claimant plain old"),
        ({"outcome": "pass_through"}, "named"),
        ({"dataClass": "personal", "tier": "eu", "policy": "all", "sessionId": ""}, "child personal"),
        ({"dataClass": "personal", "tier": "us"}, ""),
        ({"until": "1d"}, "old"),
        ({"since": "24h", "sessionId": "s2"}, "child"),
        ({"since": "2001-01-01", "until": "2001-01-02T00:00:00 02:00"}, ""),
        ({"since": "0001-01-02", "until": "9999-12-31", "kind": "dryRun"}, "dry"),
        ({"sessionId": "\x00", "tier": "\x00"}, ""),
    ],
)
def test_filters(site, query, expected):
    assert names(site, site.get("/api/org/acme/routing/decisions", **query)) == expected


def test_paging_neither_skips_nor_repeats_while_records_arrive(empty_site):
    made, seen, before = [empty_site.store.decide().id for _ in range(7)], [], ""
    while before is not None:
        page = empty_site.get(LIST, limit=3, before=before).json()
        seen += [each["id"] for each in page["decisions"]]
        before = page["next"]
        empty_site.store.decide()
    assert seen == made[::-1]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("limit=0", "limit"),
        ("limit=501", "500"),
        ("limit=many", "integer"),
        ("outcome=maybe", "unsatisfiable"),
        ("kind=real", "traffic"),
        ("since=yesterday", "ISO 8601"),
        ("until=0001-01-01T00:00%2B05:00", "ISO 8601"),
        ("since=1d&until=2d", "later than"),
        ("before=nonsense", "cursor"),
        ("session=s1", "sessionId"),
        ("tier=eu&tier=us", "once"),
    ],
)
def test_a_bad_parameter_is_a_400_that_says_what_is_accepted(site, query, said):
    response = site.get(f"{LIST}?{query}")
    assert (response.status_code, response.json()["error"]["code"]) == (400, "routed_invalid_request")
    assert said in response.json()["error"]["message"]


def test_a_trace_has_six_stages_and_no_prompt(site):
    response = site.get(f"{LIST}/{site.ids.personal.lower()}")
    trace = response.json()
    stages = {stage["stage"]: stage for stage in trace["stages"]}
    assert list(stages) == ["intent", "permission", "viability", "preference", "ranking", "bind"]
    assert stages["intent"]["classes"][0]["detail"].startswith("IBAN in messages[0]")
    assert [(each["tier"], each["rule"]) for each in stages["permission"]["exclusions"]] == [
        ("us", "dataClass.allowedDataClasses")
    ]
    assert (stages["permission"]["survivors"], stages["bind"]["gatewayModel"]) == (["eu"], "eu-model")
    assert trace["inputs"]["findings"]["piiEntities"] == ["IBAN"]
    assert IBAN not in response.text


def test_links_carry_their_attestation(site):
    trace = site.get(f"{LIST}/{site.ids.child}").json()
    assert (trace["parent"]["id"], trace["parent"]["attestation"]) == (site.ids.personal, "verified")
    assert [(each["id"], each["attestation"]) for each in trace["children"]] == [(site.ids.claimant, "claimed")]
    assert trace["childrenLookupIndexed"] is True


def test_a_trace_holds_every_hop_below_it(site):
    (child,) = site.get(f"{LIST}/{site.ids.personal}").json()["children"]
    (grandchild,) = child["children"]
    assert [(each["tier"], each.get("eliminatedBy")) for each in child["candidates"]] == [
        ("eu", None),
        ("us", "dataClass.allowedDataClasses"),
    ]
    assert (grandchild["id"], grandchild["attestation"]) == (site.ids.claimant, "claimed")
    assert (grandchild["children"], grandchild["moreChildren"]) == ([], False)


def test_a_row_has_the_provider_and_host_of_its_own_time(empty_site):
    for provider in ("before", "after"):
        own = tier("eu", f"https://{provider}.example/v1", eu=True)
        own["spec"]["provider"] = provider
        empty_site.store.use(snapshot_of(as_yaml([own, *rules()])))
        empty_site.store.decide(session="s")
    empty_site.store.decide(INJECTION)
    empty_site.store.decide(model="undeclared")
    rows = empty_site.get(LIST).json()["decisions"]
    assert [(each["provider"], each["upstreamHost"], each["reasonCode"]) for each in rows] == [
        (None, None, "passThrough"),
        (None, None, "hardConstraints.denyIfRiskScoreAbove"),
        ("after", "after.example", "ranked"),
        ("before", "before.example", "ranked"),
    ]
    assert "before.example" in empty_site.get("/session", id="s").text
    assert ">before<" in empty_site.get("/decisions").text


def test_children_are_paged(empty_site):
    parent = empty_site.store.decide().id
    made = [empty_site.store.decide(parent=parent).id for _ in range(53)]
    first = empty_site.get(f"{LIST}/{parent}").json()
    rest = empty_site.get(f"{LIST}/{parent}", childrenAfter=first["childrenNext"]).json()
    assert [each["id"] for each in first["children"] + rest["children"]] == made
    assert rest["childrenNext"] is None


def test_a_tenant_reads_only_its_own(site):
    assert names(site, site.get(LIST, "rival")) == names(site, site.get(LIST, "rival", sessionId="s1")) == "rival"
    assert site.get("/api/org/acme/routing/decisions", "rival").status_code == 403
    assert site.get("/api/org/acme/routing", "rival").status_code == 403
    assert site.get(LIST, "rival", tenant="acme").status_code == 403
    absent = site.get(f"{LIST}/{UNKNOWN}", "rival")
    for org, who in (("-", "rival"), ("rival", "rival"), ("acme", "rival"), ("rival", "root")):
        response = site.get(f"/api/org/{org}/routing/decisions/{site.ids.personal}", who)
        assert (response.status_code, response.text) == (404, absent.text)


def test_a_link_does_not_cross_tenants(site):
    claimed = site.get(f"{LIST}/{site.ids.rival}", "rival")
    assert (claimed.json()["parent"], claimed.json()["attestation"]) == (None, "none")
    assert site.ids.rival not in site.get(f"{LIST}/{site.ids.personal}").text


@pytest.mark.parametrize("path", [STATUS, LIST, f"{LIST}/{UNKNOWN}"])
def test_reading_needs_a_token(site, path):
    assert site.get(path, None).status_code == site.get(path, "wrong").status_code == 401


def test_any_tenant_can_be_named_in_the_path(site):
    assert names(site, site.get(f"/api/org/{quote(AWKWARD, safe='')}/routing/decisions")) == "awkward"


def test_feedback_shows_in_the_trace_and_only_the_owner_may_give_it(site):
    body = {"decisionId": site.ids.plain, "outcome": {"success": False, "costEUR": 0.5}, "source": "eval"}
    statuses = [site.post("/v1/feedback", who, json=body).status_code for who in (None, "rival", "acme")]
    assert statuses == [401, 404, 202]
    (given,) = site.get(f"{LIST}/{site.ids.plain}").json()["feedback"]
    assert (given["outcome"], given["source"]) == (body["outcome"], "eval")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ('\ufeff{"decisionId": "ID",\r\n"outcome": {"rating": 4}}\r\n', 202),
        ('{"decisionId": "nonsense", "outcome": {}}', 404),
        ("", 400),
        ('{"decisionId": "ID"}', 400),
        ('{"decisionId": "ID", "outcome": {"tokensIn": -1}}', 400),
        ('{"decisionId": "ID", "outcome": {"rating": 1e999}}', 400),
        ('{"decisionId": "ID", "outcome": {"comment": "text"}}', 400),
        ('{"decisionId": "ID", "outcome": {}, "source": "a\\u0000"}', 400),
        ('{"decisionId": "ID", "outcome": {}, "source": "\\ud800"}', 400),
        pytest.param(" " * 20_000, 413, id="large"),
    ],
)
def test_feedback_is_checked(site, body, status):
    assert site.post("/v1/feedback", content=body.replace("ID", site.ids.old).encode()).status_code == status


def test_status_tells_a_tenant_nothing_of_the_others(site, monkeypatch):
    rejection = Rejection(datetime.now(UTC) - timedelta(minutes=1), ("rival.yaml:3: no such tier",))
    monkeypatch.setattr(site, "status", replace(site.status, rejection=rejection, warnings=("rival is odd",)))
    whole, own = site.get(STATUS).json(), site.get(STATUS, "acme")
    assert [policy["key"] for policy in whole["policies"]] == ["default/eu-only", "default/all"]
    assert whole["lastReloadError"]["errors"] == list(rejection.errors)
    assert [policy["key"] for policy in own.json()["policies"]] == ["default/all"]
    assert {each["tenant"] for each in own.json()["recentDecisions"]} == {"acme"}
    for text in (own.text, site.get("/", "acme").text, site.get("/decisions", "acme").text):
        assert "rival" not in text
        assert "eu-only" not in text


def test_an_outage_is_a_503_and_the_status_still_answers(empty_site):
    decision_id = empty_site.store.decide().id
    assert empty_site.get(f"{LIST}/{decision_id}").status_code == 200
    with empty_site.store.database.writing() as connection:
        for table in ("decisions", "rollups"):
            connection.exec_driver_sql(f"ALTER TABLE {table} RENAME TO lost_{table}")
    paths = (LIST, f"{LIST}/{decision_id}", "/", "/decisions", f"/decisions/{decision_id}", "/session?id=s1")
    feedback = empty_site.post("/v1/feedback", json={"decisionId": decision_id, "outcome": {}})
    for response in (*map(empty_site.get, paths), feedback):
        assert response.status_code == 503
        assert "database is not available" in response.text
    status = empty_site.get(STATUS).json()
    assert (status["recentDecisions"], len(status["tiers"])) == (None, 2)


def test_answers_fit_the_openapi_document(site):
    from jsonschema import Draft202012Validator

    response = site.get("/openapi.json")
    document = response.json()
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', response.text)) <= set(document["components"]["schemas"])
    base = "/api/org/{org}/routing"
    answers = [
        (base, "200", site.get(STATUS)),
        (f"{base}/decisions", "200", site.get(LIST)),
        (f"{base}/decisions", "4XX", site.get(LIST, limit=0)),
        *((f"{base}/decisions/{{id}}", "200", site.get(f"{LIST}/{each}")) for each in vars(site.ids).values()),
    ]
    for path, code, answer in answers:
        schema = document["paths"][path]["get"]["responses"][code]["content"]["application/json"]["schema"]
        validator = Draft202012Validator({**schema, "components": document["components"]})
        validator.validate(answer.json())
        assert not validator.is_valid({})
