"""`mode: observe` in the engine, and in what relies on proofs."""

import json
from collections import Counter
from copy import deepcopy

import msgspec
import pytest
from hypothesis import given, settings
from msgspec.structs import replace

from decision.engine import decide
from decision.facts import Caller, Facts, RequestFacts, Spend
from decision.findings import Findings
from decision.vocabulary import Api
from tests.support.cli import routedctl
from tests.support.generated import situations, snapshot_from
from tests.support.reference import Reference
from tests.support.resources import resource, snapshot_of
from tests.support.service import CHAT, as_yaml, rules, tier

SITE = [tier("eu", eu=True), tier("us", eu=False), *rules()]


def pilot(**spec):
    match = {"tenants": ["pilot"], "modelAliases": ["auto"]}
    return resource("RoutingPolicy", "pilot", {"priority": 5, "mode": "observe", "match": match} | spec)


def observing_and_unlimited(resources):
    """The resources with every policy observing, and with nothing left that observing would waive."""
    observing, unlimited = deepcopy(resources), deepcopy(resources)
    for watched, free in zip(observing, unlimited, strict=True):
        if watched["kind"] == "RoutingPolicy":
            watched["spec"]["mode"] = "observe"
            free["spec"].pop("budget", None)
            hard = free["spec"]["hardConstraints"]
            hard["respectDataClass"] = False
            hard.pop("denyIfRiskScoreAbove", None)
            hard.pop("minimumDataClass", None)
        free["spec"].get("security", {}).pop("maxRiskScore", None)
    return observing, unlimited


def test_it_forwards_as_without_the_limits_and_records_what_they_would_do():
    seen = Counter()

    @settings(max_examples=60, derandomize=True)
    @given(situations())
    def compare(situation):
        resources, requests = situation
        observing, unlimited = observing_and_unlimited(resources)
        watching, enforcing = snapshot_from(observing), snapshot_from(resources)
        for facts, findings in requests:
            (done, walk), (strict, its_walk) = decide(watching, facts, findings), decide(enforcing, facts, findings)
            if walk.checked_by is None:
                assert done.observed is None
                continue
            free = Reference(unlimited, facts, replace(findings, degraded=())).decide()
            assert (done.outcome, done.selected_tier) == free[:2]
            assert walk.classes == its_walk.classes
            there, here = ((each.outcome == "BLOCK", each.selected_tier) for each in (strict, done))
            would = "same" if there == here else "block" if its_walk.block else "move"
            assert (done.observed.would, done.observed.tier) == (would, strict.selected_tier)
            seen[would] += 1

    compare()
    assert seen["same"] < seen.total()


@pytest.mark.parametrize(
    ("spec", "others", "hint", "path"),
    [
        ({"priority": -1, "overridable": True}, [], "pilot", CHAT),
        ({"match": {"paths": ["/v1/embeddings"]}}, [{"paths": [CHAT]}], "", "/v1/messages"),
    ],
)
def test_a_caller_cannot_choose_to_be_observed(spec, others, hint, path):
    policies = [resource("RoutingPolicy", "strict", match=match) for match in others] or SITE[3:]
    snapshot = snapshot_of(as_yaml([*SITE[:3], *policies, pilot(**spec)]))
    facts = Facts(RequestFacts(Api.CHAT, (path,), "us-model"), Caller("pilot", "", ("personal",), hint))
    decision = decide(snapshot, facts, Findings(risk_score=0)).decision
    assert (decision.outcome, decision.observed) == ("BLOCK", None)


@pytest.mark.parametrize(
    ("model", "cause", "reason"),
    [
        ("other", "undeclaredModel", "no ModelTier declares model 'other'"),
        ("us-model", "dataClass.allowedDataClasses", "us is ruled out"),
    ],
)
def test_a_named_model_that_would_be_rerouted_is_not_blamed_on_another_tier(model, cause, reason):
    snapshot = snapshot_of(as_yaml([*SITE, pilot(hardConstraints={"namedModels": "reroute"})]))
    facts = Facts(RequestFacts(Api.CHAT, (CHAT,), model), Caller("pilot", "", ("personal",)))
    seen = decide(snapshot, facts, Findings(risk_score=0)).decision.observed
    assert (seen.would, seen.tier, seen.causes) == ("move", "eu", (cause,))
    assert seen.reason.startswith(reason)


def test_the_default_mode_changes_no_hash():
    plain, said = pilot(), pilot(mode="enforce")
    del plain["spec"]["mode"]
    assert snapshot_of(as_yaml([*SITE, plain])).hash == snapshot_of(as_yaml([*SITE, said])).hash


def saved(file, *resources):
    file.write_text(as_yaml(resources))
    return file


def test_observed_traffic_is_never_proved(tmp_path):
    claims = [
        resource(
            "RoutingClaim",
            name,
            traffic={"tenants": [name], "dataClasses": ["personal"]},
            neverReaches={"tiers": ["us"]},
        )
        for name in ("pilot", "hr")
    ]
    file, html = saved(tmp_path / "a.yaml", *SITE, pilot(), *claims), tmp_path / "proof.html"
    assert "spec.mode" in routedctl("validate", file).stdout
    assert routedctl("prove", file).exit_code == 3

    result = routedctl("prove", file, "--allow-observed", "--json", "--html", html)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["leftOut"]) == (0, ["default/pilot only observes: tenants pilot"])
    unproved = {each["name"]: each["status"] for each in report["claims"] if each["status"] != "proved"}
    assert unproved == dict.fromkeys(("enforced", "contained/personal", "claim/pilot"), "observed")
    assert "us" in report["reachable"]["personal"]
    assert "Reached by observed traffic" in html.read_text() and "are proved" not in html.read_text()

    leaky = resource(
        "RoutingPolicy", "z", priority=1, match={"tenants": ["z"]}, hardConstraints={"respectDataClass": False}
    )
    assert routedctl("prove", saved(file, *SITE, pilot(), leaky), "--allow-observed").exit_code == 3


def test_diff_fails_on_a_turn_to_observing_even_without_classes(tmp_path):
    enforcing, observing = (
        saved(tmp_path / f"{mode}.yaml", SITE[1], pilot(mode=mode)) for mode in ("enforce", "observe")
    )
    result = routedctl("diff", enforcing, observing)
    assert result.exit_code == 3 and "default/pilot only observes" in result.stdout
    assert routedctl("diff", observing, enforcing).exit_code == 0


@pytest.mark.parametrize(("elsewhere", "outcome", "would"), [(False, "ROUTE", "block"), (True, "BLOCK", "same")])
def test_a_spent_budget_holds_only_if_its_own_policy_enforces(elsewhere, outcome, would):
    budget = {"amountEUR": 1, "period": "day"}
    other = resource("RoutingPolicy", "other", priority=9, match={"paths": ["/v1/embeddings"]}, budget=budget)
    snapshot = snapshot_of(as_yaml([*SITE, pilot(budget=budget), *[other] * elsewhere]))
    spend = msgspec.convert({"day": "2026-12-01", "tenant": {"dayEUR": 2}}, Spend)
    facts = Facts(RequestFacts(Api.CHAT, (CHAT,), "auto"), Caller("pilot"), spend=spend)
    decision = decide(snapshot, facts, Findings(risk_score=0)).decision
    assert (decision.outcome, decision.observed.would) == (outcome, would)
    assert elsewhere or "the budget is EUR 1.00" in decision.observed.reason
