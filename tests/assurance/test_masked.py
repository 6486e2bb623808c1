"""`prove` and `diff` tell "reaches masked" from "reaches"."""

import json

import pytest
from msgspec.structs import replace

from decision import engine
from decision.engine import classes, masking, verdict
from decision.proofs.declared import RoutingClaim
from routed_extproc.offline.assurance.comparison import compare, sentence
from routed_extproc.offline.assurance.proving import prove, render_html
from tests.support.cli import routedctl
from tests.support.generated import snapshot_from
from tests.support.resources import resource
from tests.support.service import tier


def estate(maskable=("EMAIL",), masks=True, *more, eu=True, **hard):
    detection = {"piiEntities": ["EMAIL", "PHONE", "IBAN"], "patterns": ["C-1"], "maskable": list(maskable)}
    personal = {"rank": 1, "detection": detection, "constraints": {"requireJurisdiction": ["EU"]}}
    tiers = [tier("us", eu=False), *[tier("eu", eu=True)] * eu]
    return [resource("DataClass", "personal", personal), *tiers, policy("main", masks, hardConstraints=hard), *more]


def policy(name, masks, **spec):
    return resource("RoutingPolicy", name, {"match": {"modelAliases": ["auto"]}, "masking": masks} | spec)


def results(resources, *claims):
    return {each.name: each for each in prove(snapshot_from(resources), claims).results}


@pytest.mark.parametrize("maskable", ["EMAIL", "PHONE", "C-1"])
def test_every_form_of_the_proof_says_masked(tmp_path, maskable):
    (tmp_path / "all.json").write_text(json.dumps(estate([maskable])))
    report = prove(snapshot_from(estate([maskable])))
    assert report.proved
    assert (report.as_json()["reachable"]["personal"], report.as_json()["reachableMasked"]) == (
        ["eu"],
        {"personal": ["us"]},
    )
    assert "Can reach masked" in render_html(report, [])
    printed = routedctl("prove", tmp_path).stdout
    assert "it reaches us masked" in printed
    assert ["us", "masked", "yes"] in [line.split() for line in printed.splitlines()]


@pytest.mark.parametrize("resources", [estate(masks=False), estate([]), estate(minimumDataClass="personal")])
def test_nothing_is_masked_unless_class_and_policy_allow_it(resources):
    report = prove(snapshot_from(resources))
    assert (report.proved, report.cell("personal", "us")) == (True, "never")


def test_a_masked_way_does_not_hide_a_leak():
    report = prove(snapshot_from(estate(uninspected="allow")))
    assert (report.proved, report.cell("personal", "us")) == (False, "leak")


def test_a_class_that_is_served_only_masked_is_said_to_be():
    served = results(estate(eu=False))["served/personal"]
    assert (served.status, served.claim.endswith("but only masked")) == ("proved", True)


def test_to_reach_a_tier_masked_refutes_a_claim_and_an_override():
    spec = {"traffic": {"dataClasses": ["personal"]}, "neverReaches": {"tiers": ["us"]}}
    claim = RoutingClaim.model_validate(resource("RoutingClaim", "home", spec))
    found = results(estate(["EMAIL"], False, policy("other", True, priority=-1, overridable=True)), claim)
    for name in ("claim/home", "overrides"):
        assert (found[name].status, "reaches us masked" in found[name].detail) == ("refuted", True)


def test_a_claim_that_excepts_masked_data_names_its_tiers_and_excepts_no_leak():
    spec = {"traffic": {"dataClasses": ["personal"]}, "neverReaches": {"tiers": ["us"]}, "exceptMasked": True}
    claim = RoutingClaim.model_validate(resource("RoutingClaim", "home", spec))
    found = results(estate(), claim)["claim/home"]
    assert (found.status, found.claim) == ("proved", "home, except that it reaches us masked")
    assert results(estate(uninspected="allow"), claim)["claim/home"].status == "refuted"


def forgets_on_a_second_attempt(case, tier):
    return None if case.facts.failover else masking.masked_for(case, tier)


def forgets_for_a_named_model(case, tier):
    return masking.masked_for(case, tier) if case.facts.request.model == "auto" else None


def lifts_what_has_any_maskable_match(data_class, sources, kinds, live):
    return None if set(kinds) & set(data_class.maskable) else "no maskable match"


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (verdict, "masked_for", forgets_on_a_second_attempt),
        (verdict, "masked_for", forgets_for_a_named_model),
        (classes, "_beyond_masking", lifts_what_has_any_maskable_match),
        (classes, "_NEVER_MASKED", {"header": "declared"}),
        (classes, "_kinds_found", lambda *_: []),
        (masking, "_objection", lambda *_: None),
    ],
)
def test_the_proof_fails_when_the_engine_masks_wrongly(monkeypatch, module, name, fault):
    monkeypatch.setattr(module, name, fault)
    assert results(estate())["contained/personal"].status == "refuted"


def test_the_proof_fails_when_a_policy_masks_without_leave(monkeypatch):
    def case(snapshot, checks, *rest):
        return usual(snapshot, checks and replace(checks, masking=True), *rest)

    usual = engine.appraise
    monkeypatch.setattr(engine, "appraise", case)
    assert results(estate(masks=False))["contained/personal"].status == "refuted"


LEAKY = {"uninspected": "allow"}


@pytest.mark.parametrize(
    ("narrow", "wide", "words"),
    [
        (estate(masks=False), estate(), "reaches us masked"),
        (estate(masks=False, **LEAKY), estate(**LEAKY), "reaches us masked"),
        (estate(), estate(["EMAIL", "PHONE"]), "PHONE reaches us masked"),
        (estate([], False), estate(["C-1"], False), "may be masked where it is found by C-1"),
        (estate(), estate(respectDataClass=False), "reaches us ("),
    ],
)
def test_diff_fails_for_each_gain_and_not_for_its_undoing(narrow, wide, words):
    def gains(old, new):
        return [sentence(each) for each in compare(snapshot_from(old), snapshot_from(new)) if each.widens]

    assert words in "\n".join(gains(narrow, wide))
    assert gains(wide, narrow) == gains(wide, wide) == []
