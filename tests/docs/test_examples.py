"""The reference's examples run, and print what it shows."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.cli import routedctl
from tests.support.manual import PAGES, block_with, blocks, output_of, shell
from tests.support.service import PERSONAL, PLAIN, as_yaml, chat


def test_the_offline_commands_print_what_the_page_shows(folder):
    session = block_with("docs/assurance.md", "$ routedctl explain").splitlines()
    printed = output_of("\n".join(line[2:] for line in session if line.startswith("$ ")))
    shown = [line for line in session if not line.startswith("$ ") and line.strip() != "..."]
    assert "\n".join(shown) in printed
    assert "eu-large" in output_of(block_with("docs/assurance.md", "routedctl simulate --resources"))


def test_the_pytest_example_tells_one_tier_from_another(folder, resources):
    (folder / "test_example.py").write_text(block_with("docs/assurance.md", "import pytest"))
    (folder / "captures").mkdir()
    (folder / "captures" / "traffic.jsonl").write_text(f"{json.dumps(chat(PERSONAL))}\n{json.dumps(chat(PLAIN))}\n")
    printed = shell("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q test_example.py").stdout
    assert "1 failed, 2 passed" in printed
    assert "'us-small' == 'eu-large'" in printed


@pytest.fixture
def check(folder, resources, monkeypatch):
    """The pull-request check, for a shell without options. The target branch has the starter resources."""
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    output_of(
        "git init -q && git add resources && git -c user.name=test -c user.email=test@example.org commit -qm Start\n"
        "git update-ref refs/remotes/origin/main HEAD"
    )
    return f"sh -c {shlex.quote(block_with('docs/assurance.md', 'git archive'))}"


def test_the_pull_request_check_fails_on_a_failing_case_alone(resources, check):
    policy = resources / "policy.yaml"
    policy.write_text(policy.read_text().replace("qualityFloor: 0.7", "qualityFloor: 0.8"))
    assert shell(check).returncode == 3


def test_the_pull_request_check_passes_until_a_class_gains_a_tier(folder, resources, check):
    output_of(check)
    assert all((folder / report).stat().st_size for report in ("routing-tests.xml", "routing-proof.html"))

    large = next(YAML(typ="safe").load_all((resources / "tiers.yaml").read_text()))
    large["metadata"]["name"] = large["spec"]["gatewayModel"] = "eu-spare"
    large["spec"]["cost"]["inputPerMillion"] *= 2
    (resources / "spare.yaml").write_text(as_yaml([large]))
    refused = shell(check)
    assert refused.returncode == 3
    assert "eu-spare" in refused.stdout.partition("Now possible")[2]


def test_the_resource_example_compiles_alone(folder):
    (folder / "example.yaml").write_text(block_with("docs/resources.md", "apiVersion:"))
    result = routedctl("validate", "example.yaml")
    assert result.exit_code == 0, result.output


def test_the_example_case_and_claim_are_judged(resources):
    for kind in ("RoutingTest", "RoutingClaim"):
        (resources / f"{kind}.yaml").write_text(block_with("docs/assurance.md", f"kind: {kind}"))
    tested = routedctl("test", resources, "--json")
    assert tested.exit_code == 0, tested.output
    assert "an IBAN stays in the EU" in tested.stdout
    # The starter policy sends anyone's ordinary requests to the US provider.
    proved = routedctl("prove", resources)
    assert proved.exit_code == 3, proved.output
    assert re.search(r"refuted +tenant hr never reaches us-provider", proved.stdout, re.IGNORECASE)


@pytest.mark.parametrize(
    "example",
    [body for page in PAGES for body in blocks(page, "yaml") if body.startswith("apiVersion: routed.io")],
    ids=lambda body: re.search(r"kind: (\w+)", body)[1],
)
def test_a_complete_example_compiles_among_the_starter_resources(resources, example):
    def by_name(text):
        return {(each["kind"], each["metadata"]["name"]): each for each in YAML(typ="safe").load_all(text)}

    starter = by_name("\n---\n".join(file.read_text() for file in resources.glob("*.yaml")))
    merged = starter | by_name(example)
    # An example may replace the profile, and with it the rate that the starter's prices need.
    merged["RouterProfile", "default"]["spec"].setdefault("costModel", {"fxToEUR": {"USD": 0.9}})
    Path("merged.yaml").write_text(as_yaml(merged.values()))
    result = routedctl("validate", "merged.yaml")
    assert result.exit_code == 0, result.output


def test_a_snapshot_is_signed_and_verified(resources):
    printed = output_of(f"routedctl snapshot keygen --out keys\n{block_with('docs/serving.md', 'snapshot sign')}")
    assert "valid\nrevision: 42" in printed
