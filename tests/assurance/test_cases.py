import json
from xml.etree import ElementTree

import pytest

from routed_extproc.offline.scaffold import STARTER
from tests.support.cli import routedctl
from tests.support.resources import resource

RESOURCES = sorted(STARTER.glob("*.yaml"))


def run(tmp_path, cases, *options):
    (tmp_path / "cases.json").write_text(json.dumps(resource("RoutingTest", "mine", {"cases": cases}), indent=1))
    return routedctl("test", *RESOURCES, tmp_path / "cases.json", *options)


def test_the_starter_passes_its_own_cases_and_reaches_every_policy_and_tier():
    result = routedctl("test", "--json", STARTER)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["failed"]) == (0, 0)
    assert (report["unreached"]["policies"], report["unreached"]["tiers"]) == ([], [])
    printed = routedctl("test", STARTER).stdout
    assert f"no case reached {len(report['unreached']['reasons'])} of the reasons" in printed
    assert max(map(len, printed.splitlines())) <= 80


def test_a_failure_shows_its_place_the_difference_and_the_trace(tmp_path):
    expect = {"tier": "us-small", "dataClass": None, "policy": "default", "eliminated": {"eu-large": "qualityFloor"}}
    cases = [
        {"name": "a <b>", "prompt": "Hi", "findings": {"riskScore": 0, "piiEntities": ["IBAN"]}, "expect": expect},
        {"name": "fine", "prompt": "Hi", "expect": {"outcome": "ROUTE", "policy": "default/default"}},
    ]
    result = run(tmp_path, cases, "--junit", tmp_path / "junit.xml")
    assert result.exit_code == 3
    for words in ("cases.json:9", "tier: expected us-small, got eu-large", "dataClass: expected none, got personal"):
        assert words in result.stdout
    assert "eu-large eliminated by: expected qualityFloor, got none" in result.stdout
    assert "no case reached these tiers: eu-embeddings" in result.stdout
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [(case.get("name"), len(case)) for case in suite] == [("a <b>", 1), ("fine", 0)]


def test_no_cases_is_a_failure():
    assert routedctl("test", *RESOURCES).exit_code == 3


@pytest.mark.parametrize(
    ("case", "code", "words"),
    [
        ({"prompt": "Hi", "expect": {}}, 1, "must expect"),
        ({"prompt": "Hi", "expect": {"teir": "a"}}, 1, "did you mean 'tier'"),
        ({"expect": {"tier": "a"}}, 1, "either `prompt`"),
        ({"request": {}, "expect": {"outcome": "BLOCK"}}, 3, "refused with 400"),
        ({"prompt": "Hi", "findings": {"risk": 1}, "expect": {"outcome": "ROUTE"}}, 3, "unknown field `risk`"),
    ],
)
def test_a_case_that_checks_nothing_or_cannot_run_never_passes(tmp_path, case, code, words):
    result = run(tmp_path, [{"name": "case"} | case])
    assert (result.exit_code, words in result.output) == (code, True)


def test_a_case_may_have_any_name(tmp_path):
    case = {"name": "pasted\xa0name \x1b", "prompt": "Hi", "expect": {"outcome": "ROUTE"}}
    result = run(tmp_path, [case], "--junit", tmp_path / "junit.xml")
    assert (result.exit_code, "\x1b" in result.stdout) == (0, False)
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite/testcase").get("name").startswith("pasted")


@pytest.mark.parametrize(("tier", "exit_code"), [("eu-large", 0), ("eu-larg", 3)])
def test_a_case_whose_facts_name_no_tier_fails(tmp_path, tier, exit_code):
    case = {"name": "down", "prompt": "Hi", "facts": {"live": {"unhealthy": [tier]}}, "expect": {"outcome": "ROUTE"}}
    result = run(tmp_path, [case])
    assert (result.exit_code, "is not a tier" in result.stdout) == (exit_code, bool(exit_code))
