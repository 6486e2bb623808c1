import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks import proof as proof_benchmark
from decision import globs
from decision.engine import appraisal, constraints, decide, named, onward, routed, stand_ins
from decision.proofs.changes import changes
from decision.proofs.reach import Prober
from decision.proofs.scopes import UndecidableError, specimens
from decision.snapshot import Snapshot
from decision.vocabulary import Reason
from routed_extproc.dialects.endpoints import endpoint_of
from routed_extproc.offline.assurance.paths import endpoints
from routed_extproc.offline.assurance.proving import prove
from routed_extproc.offline.scaffold import STARTER, write_starter
from routed_extproc.snapshots.files import load
from tests.support.cli import routedctl
from tests.support.generated import masking_situations, situations, snapshot_from
from tests.support.reference import Reference
from tests.support.resources import resource
from tests.support.service import rules, tier

EXAMPLES = Path(__file__).parents[2] / "examples" / "resources.yaml"
RISK_LINE = "    denyIfRiskScoreAbove"
STARTER_CONTENT = load([STARTER]).snapshot.content


@pytest.fixture
def folder(tmp_path):
    write_starter(tmp_path / "resources")
    return tmp_path / "resources"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def add(folder, *resources):
    (folder / "more.json").write_text(json.dumps(resources))


def policy(name, **spec):
    return resource("RoutingPolicy", name, {"match": {"modelAliases": ["auto"]}} | spec)


def unproved(folder):
    result = routedctl("prove", "--json", folder)
    claims = {each["name"]: each for each in json.loads(result.stdout)["claims"] if each["status"] != "proved"}
    assert result.exit_code == (3 if claims else 0)
    assert all(each["status"] == "refuted" for each in claims.values())
    return claims


def test_the_starter_is_proved(folder):
    report = json.loads(routedctl("prove", "--json", folder).stdout)
    assert report["proved"]
    assert report["reachable"]["personal"] == ["eu-embeddings", "eu-large"]
    assert report["reachable"]["_unclassified"] == ["_default", "eu-embeddings", "eu-large", "us-small"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("respectDataClass: false", "declared"),
        ("namedModels: passThrough", "by name"),
        ("uninspected: allow", "hidden"),
    ],
)
def test_a_loose_setting_is_found_and_its_printed_command_reproduces_it(folder, setting, words):
    edit(folder / "policy.yaml", "namedModels: reroute", setting)
    assert words in unproved(folder)["contained/personal"]["detail"]
    printed = routedctl("prove", folder).stdout.partition("REFUTED    personal data reaches")[2]
    command = printed[printed.index("routedctl explain") :].partition("\nproved")[0]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert "-> us-small-model" in output.stdout


def test_one_loose_policy_is_found_behind_its_globs(folder):
    scope = {"tenants": ["team-*"], "agents": ["*-bot"], "paths": ["/partner/*"], "modelAliases": ["smart/*"]}
    add(folder, policy("partner", priority=5, match=scope, hardConstraints={"respectDataClass": False}))
    example = unproved(folder)["contained/personal"]["counterexample"]
    assert example["headers"]["X-Routed-Tenant"].startswith("team-")
    assert example["path"].startswith("/partner/")


KNOWN_PATHS = ["/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/v1/messages", "/v1/responses"]


@pytest.mark.parametrize(
    "glob", ["*/messages", "/v1/responses/*", "/a%20b/*", "/openai/deployments/*", "/o/deployments/eu-large-model/*"]
)
def test_a_loose_policy_is_found_on_paths_that_the_router_reads_specially(folder, glob):
    loose = {"match": {"paths": [glob], "modelAliases": ["auto"]}, "hardConstraints": {"respectDataClass": False}}
    first = [] if "deployments" in glob else [policy("known", priority=9, match={"paths": KNOWN_PATHS})]
    add(folder, *first, policy("loose", priority=5, **loose))
    assert "under default/loose" in unproved(folder)["contained/personal"]["detail"]


def test_a_classifier_that_detects_nothing_proves_nothing(folder):
    edit(folder / "policy.yaml", "type: heuristic", "type: stub")
    assert "the stub classifier misses" in unproved(folder)["contained/personal"]["detail"]


def test_a_loose_policy_that_never_governs_is_no_breach(folder):
    add(folder, policy("idle", priority=-1, hardConstraints={"respectDataClass": False}))
    assert unproved(folder) == {}


def test_an_override_to_a_higher_risk_is_found(folder):
    add(folder, policy("lax", priority=-1, overridable=True))
    (claim,) = unproved(folder).values()
    assert claim["counterexample"]["headers"] == {"X-Routed-Policy": "default/lax"}
    assert claim["counterexample"]["findings"]["riskScore"] > 0.95


def test_an_override_to_another_tier_is_found(folder):
    scope = {"tenants": ["hr"], "modelAliases": ["auto"]}
    add(folder, policy("hr", priority=5, match=scope, candidates={"include": ["eu-large"]}))
    assert unproved(folder) == {}
    edit(folder / "policy.yaml", "  objective:", "  overridable: true\n  objective:")
    assert "default/hr forbids" in unproved(folder)["overrides"]["detail"]


def test_a_class_that_only_an_unreachable_tier_may_serve_is_found(folder):
    place = {"jurisdiction": "EU", "operatorControl": "on-prem", "allowedDataClasses": ["board"]}
    cost = {"inputPerMillion": 1, "outputPerMillion": 1}
    vault = {"gatewayModel": "vault", "contextWindow": 9000, "cost": cost, "sovereignty": place}
    add(folder, resource("DataClass", "board", {"rank": 9}), resource("ModelTier", "vault", vault, "elsewhere"))
    assert "only vault may take it" in unproved(folder)["served/board"]["detail"]


def test_a_claim_about_a_provider_counts_undeclared_models(folder):
    claim = {"traffic": {"tenants": ["hr"]}, "neverReaches": {"providers": ["us-provider"]}}
    claim, scope = resource("RoutingClaim", "hr", claim), {"tenants": ["hr"], "modelAliases": ["auto"]}
    add(folder, claim)
    assert "reaches us-small" in unproved(folder)["claim/hr"]["detail"]
    add(folder, claim, policy("hr", priority=5, match=scope, candidates={"exclude": ["us-small"]}))
    assert unproved(folder) == {}
    add(folder, resource("RoutingClaim", "x", {"neverReaches": {"providers": ["acme"]}}))
    assert "no tier declares" in unproved(folder)["claim/x"]["detail"]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"neverReaches": {"providers": ["us-provder"]}}, "did you mean 'us-provider'"),
        ({"neverReaches": {"tiers": ["us-smal"]}}, "did you mean 'us-small'"),
        ({"traffic": {"dataClasses": ["persnal"]}, "neverReaches": {"tiers": ["us-small"]}}, "did you mean 'personal'"),
        ({"traffic": {"tenants": ["hr-*-eu"]}, "neverReaches": {"tiers": ["us-small"]}}, "only a literal star"),
        ({"neverReaches": {}}, "claims nothing"),
    ],
)
def test_a_claim_that_would_be_true_by_a_typo_is_an_error(folder, spec, words):
    add(folder, resource("RoutingClaim", "typo", spec))
    result = routedctl("prove", folder)
    assert (result.exit_code, words in result.stderr) == (1, True)


def lose(monkeypatch, reason):
    """Takes a constraint out of the engine's table."""
    monkeypatch.setattr(constraints, "CONSTRAINTS", [row for row in constraints.CONSTRAINTS if row.reason != reason])


def two_faults_apart(**place):
    """A tier that lists the class and breaks exactly one of its constraints, beside a good one."""
    good = {"jurisdiction": "EU", "operatorControl": "on-prem", "cloudActExposed": False, "allowedDataClasses": ["c"]}
    good["dataResidency"] = "eu-SE"
    capabilities = place.pop("capabilities", ["chat"])
    rules = {"requireJurisdiction": ["EU"], "forbidCloudActExposed": True, "requireOperatorControl": ["on-prem"]}
    rules["requireDataResidency"] = ["EU-se*"]
    spec = {"contextWindow": 9000, "cost": {"inputPerMillion": 1, "outputPerMillion": 1}}
    bad = spec | {"gatewayModel": "bad", "sovereignty": good | place, "capabilities": capabilities}
    return snapshot_from(
        [
            resource("DataClass", "c", {"rank": 1, "constraints": rules | {"forbidCapabilities": ["tools"]}}),
            resource("ModelTier", "good", spec | {"gatewayModel": "good", "sovereignty": good}),
            resource("ModelTier", "bad", bad),
            policy("main"),
        ]
    )


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        (Reason.ALLOWED_DATA_CLASSES, {"allowedDataClasses": []}),
        (Reason.REQUIRE_JURISDICTION, {"jurisdiction": "US"}),
        (Reason.REQUIRE_DATA_RESIDENCY, {"dataResidency": "eu-de"}),
        (Reason.REQUIRE_DATA_RESIDENCY, {"dataResidency": "eu-se, us"}),
        (Reason.REQUIRE_DATA_RESIDENCY, {"dataResidency": ""}),
        (Reason.FORBID_CLOUD_ACT, {"cloudActExposed": True}),
        (Reason.REQUIRE_OPERATOR_CONTROL, {"operatorControl": "eu-entity"}),
        (Reason.FORBID_CAPABILITIES, {"capabilities": ["chat", "tools"]}),
    ],
)
def test_the_proof_fails_when_the_engine_loses_a_class_check(monkeypatch, rule, fault):
    assert prove(two_faults_apart(**fault)).proved
    lose(monkeypatch, rule)
    assert prove(two_faults_apart(**fault)).results[0].status == "refuted"


@pytest.mark.parametrize("rule", [Reason.MAX_RISK, Reason.TOOL_CALLING, Reason.CANDIDATES])
def test_the_proof_fails_when_the_table_loses_another_row(monkeypatch, rule):
    lose(monkeypatch, rule)
    assert not prove(load([EXAMPLES]).snapshot).proved


@pytest.mark.parametrize("role", ["routed", "fallback", "named"])
def test_the_proof_fails_when_a_path_skips_the_table(monkeypatch, role):
    def snapshot():
        main = policy("main", fallbackDecision={"tier": "us"})
        others = [each for each in rules() if each["kind"] != "RoutingPolicy"]
        return snapshot_from([tier("eu", eu=True), tier("us", eu=False), main, *others])

    assert prove(snapshot()).proved
    rows = [row._replace(applies_to=tuple({*row.applies_to} - {role})) for row in constraints.CONSTRAINTS]
    monkeypatch.setattr(constraints, "CONSTRAINTS", rows)
    assert "us" in prove(snapshot()).reachable["personal"]
    assert not prove(snapshot()).proved


def answering_us(answers_to=(), aliases=("auto",), **hard):
    us = tier("us", eu=False)
    us["spec"]["answersTo"] = list(answers_to)
    main = policy("main", match={"modelAliases": list(aliases)}, hardConstraints=hard)
    return snapshot_from([tier("eu", eu=True), us, main, rules()[0]])


@pytest.mark.parametrize(
    ("resources", "module", "words"),
    [
        ({"answers_to": ["gpt-*"]}, stand_ins, "by the name gpt-"),
        ({"answers_to": ["*"], "aliases": ["*_", "smart"]}, stand_ins, "by the name"),
        ({"aliases": [], "namedModels": "reroute"}, routed, "rerouted from"),
    ],
)
def test_the_proof_fails_when_a_stand_in_skips_the_table(monkeypatch, resources, module, words):
    assert prove(answering_us(**resources)).proved
    monkeypatch.setattr(module, "sift", lambda _, tiers, __: (list(tiers), ()))
    result = prove(answering_us(**resources)).results[0]
    assert (result.status, words in result.detail) == ("refuted", True)


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ({}, {"answers_to": ["gpt-*"]}),
        ({"answers_to": ["gpt-5*"]}, {"answers_to": ["gpt-*"]}),
        ({"answers_to": ["gpt-*"]}, {"answers_to": ["gpt-*", "o3"]}),
        ({}, {"namedModels": "reroute"}),
    ],
)
def test_diff_fails_when_more_names_lead_to_a_leak_and_only_then(narrow, wide):
    def widens(old, new, **hard):
        both = [answering_us(**each, **hard) for each in (old, new)]
        return any(each.widens for each in changes(*map(Prober, both), endpoints(both)))

    assert widens(narrow, wide, uninspected="allow")
    assert not widens(wide, narrow, uninspected="allow")
    assert not widens(narrow, wide)


def test_the_proof_fails_when_an_alias_loses_the_policys_risk_limit(monkeypatch):
    monkeypatch.setattr(routed, "too_risky", lambda *_: None)
    assert prove(load([EXAMPLES]).snapshot).proved, "the table's row still holds"
    lose(monkeypatch, Reason.DENY_RISK)
    assert not prove(load([EXAMPLES]).snapshot).proved


@pytest.mark.parametrize(
    ("module", "check"),
    [
        (named, "too_risky"),
        (named, "_undeclared"),
        (appraisal, "_doubt"),
    ],
)
def test_the_proof_fails_when_the_engine_loses_another_check(monkeypatch, module, check):
    assert prove(load([EXAMPLES]).snapshot).proved
    monkeypatch.setattr(module, check, lambda *_, **__: None)
    assert not prove(load([EXAMPLES]).snapshot).proved


def twins(**eu):
    """`twin` is an EU model at its own host, and a US model at the gateway that serves `eu`."""
    gateway = "https://gateway.example"
    tiers = [tier("eu", gateway, eu=True, **eu), tier("twin-eu", "https://eu.example", eu=True)]
    tiers += [tier("twin-us", gateway, eu=False), tier("behind-the-default", eu=True)]
    for each in tiers[1:3]:
        each["spec"]["gatewayModel"] = "twin"
    return snapshot_from([*tiers, *rules()])


@pytest.mark.parametrize(
    ("check", "words"),
    [("_further_model", "as the further model"), ("_steering", "by api_base"), ("_unknown_operation", "by its path")],
)
def test_the_proof_fails_when_the_engine_stops_asking_what_the_upstream_does(monkeypatch, check, words):
    assert prove(twins(key="KEY")).proved
    monkeypatch.setattr(onward, check, lambda *_: None)
    result = next(each for each in prove(twins(key="KEY")).results if each.name == "contained/personal")
    assert (result.status, words in result.detail) == ("refuted", True)


def test_the_proof_fails_when_a_later_attempt_skips_the_classes(monkeypatch):
    def sift(case, tiers, role):
        return constraints.sift(replace(case, forbidden={}) if case.facts.failover else case, tiers, role)

    monkeypatch.setattr(routed, "sift", sift)
    results = {each.name: each for each in prove(load([STARTER]).snapshot).results}
    assert results["contained/personal"].status == "refuted"
    assert "after a failure at" in str(results["contained/personal"])


def test_the_proof_fails_when_a_key_serves_every_operation(monkeypatch):
    lose(monkeypatch, Reason.OPERATION)
    result = next(each for each in prove(twins(key="KEY")).results if each.name == "operations")
    assert (result.status, "on GET /v1/files" in result.detail) == ("refuted", True)


def test_the_proof_follows_a_further_model_to_the_tier_at_the_same_upstream(monkeypatch):
    monkeypatch.setattr(onward, "_further_model", lambda *_: None)
    assert "twin-us" in prove(twins()).reachable["personal"]


def test_no_request_contradicts_a_proof_and_every_breach_is_confirmed():
    seen = Counter()

    @settings(max_examples=120)
    @given(situations() | masking_situations())
    def check(situation):
        resources, requests = situation
        snapshot = snapshot_from(resources)
        report = prove(snapshot)
        status = {result.name: result.status for result in report.results}
        seen.update(status.values())
        for facts, findings in requests:
            decision = decide(snapshot, facts, findings).decision
            if decision.outcome == "BLOCK":
                continue
            reference, tier = Reference(resources, facts, findings), decision.selected_tier
            hidden = [name for name in reference.classes if reference.classes[name]["detection"].get("piiEntities")]
            is_hidden = facts.request.uninspected or findings.degraded
            # Undetected data is that of a request in which nothing else was found.
            carried = reference.found_classes() or (hidden if is_hidden else [])
            for name in carried or [None]:
                if decision.masked and name in decision.masked.classes:
                    assert tier in report.masked[name] | report.reachable[name]
                    continue
                assert (tier or "_default") in report.reachable[name]
                if name and tier and status[f"contained/{name}"] == "proved":
                    assert constraints.class_exclusion(snapshot.tiers[tier], snapshot.data_classes[name]) is None
                    seen["checked"] += 1
            if status["limits"] == "proved":
                assert not reference.too_risky()
            if status["overrides"] == "proved" and facts.caller.policy_hint:
                usual = Reference(resources, replace(facts, caller=replace(facts.caller, policy_hint="")), findings)
                assert not usual.too_risky() or usual.hard.get("namedModels") == "passThrough"

    check()
    assert seen.keys() == {"proved", "refuted", "checked"}


WORDS = st.text("ab", max_size=3)
GLOBS = st.lists(st.one_of(WORDS, WORDS.map("{}*".format), WORDS.map("*{}".format)), max_size=6)


@given(GLOBS, st.text("abc", max_size=6))
def test_every_text_has_a_specimen_that_matches_the_same_globs(patterns, text):
    def matched(candidate):
        return [globs.matches(glob, candidate) for glob in patterns]

    assert matched(text) in map(matched, specimens(patterns))


SEGMENTS = ["v1", "threads", "chat", "completions", "messages", "responses", "conversations", "{id}", "items", "a"]
PATHS = st.lists(st.sampled_from(SEGMENTS), min_size=1, max_size=5).map(lambda parts: "/" + "/".join(parts))


@settings(max_examples=150)
@given(PATHS, st.data())
def test_every_path_has_a_specimen_that_matches_the_same_globs(path, data):
    forms = endpoint_of(path).paths
    cuts = st.integers(1, len(forms[-1]))
    near = cuts.map(lambda cut: forms[-1][:cut] + "*") | cuts.map(lambda cut: "*" + forms[-1][-cut:])
    patterns = [*KNOWN_PATHS, "/v1/conversations", *data.draw(st.lists(near | PATHS, max_size=3))]
    base = STARTER_CONTENT
    model = base.policies[0]
    policies = tuple(replace(model, scope=replace(model.scope, paths=(glob,))) for glob in patterns)

    def matched(some):
        return [any(globs.matches(glob, form) for form in some) for glob in patterns]

    assert matched(forms) in [matched(each.forms) for each in endpoints([Snapshot(replace(base, policies=policies))])]


def test_past_the_size_limit_it_refuses_and_proves_nothing():
    snapshot = load([STARTER]).snapshot
    tiers = tuple(replace(snapshot.content.tiers[0], name=f"t{index}") for index in range(2000))
    with pytest.raises(UndecidableError, match="past the limit"):
        prove(type(snapshot)(replace(snapshot.content, tiers=tiers)))


def test_the_report_keeps_names_as_text(folder, tmp_path):
    edit(folder / "data-classes.yaml", "Personal data under the GDPR", "<script>alert(1)</script>")
    edit(folder / "policy.yaml", RISK_LINE, f"    uninspected: allow\n{RISK_LINE}")
    assert routedctl("prove", folder, "--html", tmp_path / "proof.html").exit_code == 3
    page = (tmp_path / "proof.html").read_text()
    assert "Can reach, and must not" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def diffed(folder, old=STARTER):
    result = routedctl("diff", "--json", old, folder)
    report = json.loads(result.stdout)
    assert result.exit_code == (3 if report["widened"] else 0)
    kinds = ("reachable", "unreachable", "blocked")
    return {(kind, each["dataClass"], each["tier"]) for kind in kinds for each in report[kind]}, report["widened"]


def test_diff_of_a_price_change_is_empty(folder):
    edit(folder / "tiers.yaml", "inputPerMillion: 2.0", "inputPerMillion: 3.0")
    assert diffed(folder) == (set(), False)


@pytest.mark.parametrize(
    ("file", "old", "new", "tier"),
    [
        ("policy.yaml", RISK_LINE, f"    uninspected: allow\n{RISK_LINE}", "us-small"),
        ("data-classes.yaml", "PHONE, IBAN,", "PHONE,", "us-small"),
        ("data-classes.yaml", "    headerValues: [personal, pii]", "    minConfidence: 0.9", "us-small"),
        ("policy.yaml", "type: heuristic", "type: stub", "us-small"),
        ("tiers.yaml", "  # upstream:", "  upstream: {url: 'https://elsewhere.example'}", "eu-large"),
    ],
)
def test_diff_fails_when_a_class_gains_a_destination(folder, file, old, new, tier):
    edit(folder / file, old, new)
    found, widened = diffed(folder)
    assert widened
    assert ("reachable", "personal", tier) in found


def scoped(paths=(), overridable=False, **hard):
    scope = {"tenants": ["hr"], "paths": list(paths), "modelAliases": ["auto"]}
    return policy("hr", priority=-1 if overridable else 5, overridable=overridable, match=scope, hardConstraints=hard)


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        (scoped(minimumDataClass="personal"), scoped()),
        (scoped(minimumDataClass="personal"), scoped(["/v1/messages"], minimumDataClass="personal")),
        (scoped(uninspected="allow"), scoped(respectDataClass=False)),
        (scoped(["/legacy/*"], respectDataClass=False), scoped(respectDataClass=False)),
        (scoped(overridable=True, respectDataClass=False), scoped(respectDataClass=False)),
    ],
)
def test_diff_fails_when_more_requests_leak_and_not_when_fewer_do(folder, tmp_path, strict, loose):
    write_starter(tmp_path / "old")
    add(tmp_path / "old", strict)
    add(folder, loose)
    assert ("reachable", "personal", "us-small") in diffed(folder, tmp_path / "old")[0]
    assert not diffed(tmp_path / "old", folder)[1]


def test_diff_reports_what_one_tenant_loses(folder):
    scope = {"tenants": ["a"], "modelAliases": ["auto"]}
    add(folder, policy("a", priority=1, match=scope, candidates={"include": ["us-small"]}))
    found, widened = diffed(folder)
    assert not widened
    assert {("blocked", "personal", None), ("unreachable", "personal", "eu-large")} <= found
    assert "personal data of tenant a" in routedctl("diff", STARTER, folder).stdout


def test_diff_does_not_fail_for_a_new_class(folder):
    add(folder, resource("DataClass", "board", {"rank": 9}))
    edit(folder / "tiers.yaml", "[personal, confidential] #", "[personal, confidential, board] #")
    assert diffed(folder) == (
        {("unreachable", "board", tier) for tier in ("us-small", "eu-embeddings", "_default")},
        False,
    )


@settings(max_examples=15)
@given(situations())
def test_resources_do_not_differ_from_themselves(situation):
    old, new = snapshot_from(situation[0]), snapshot_from(situation[0])
    assert changes(Prober(old), Prober(new), endpoints([old, new])) == []


def test_a_proof_does_not_grow_with_the_square_of_the_tiers_behind_one_gateway(tmp_path, monkeypatch):
    def decisions(tiers):
        monkeypatch.setattr(proof_benchmark, "TIERS", tiers)
        (tmp_path / "fleet.json").write_text(json.dumps(proof_benchmark.fleet()))
        return prove(load([tmp_path / "fleet.json"]).snapshot).decisions

    monkeypatch.setattr(proof_benchmark, "POLICIES", 1)
    assert decisions(40) < 2.5 * decisions(20)
