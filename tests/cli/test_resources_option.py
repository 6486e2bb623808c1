"""Every command that takes resources takes them in the same way."""

import pytest

from tests.support.cli import commands, invoke, routedctl
from tests.support.service import run

# What each needs besides the resources.
TAKERS = {
    "routedctl validate": "",
    "routedctl test": "",
    "routedctl prove": "",
    "routedctl diff": "--old resources",
    "routedctl explain": "--request rows.jsonl",
    "routedctl simulate": "--requests rows.jsonl",
    "routedctl envoy-config": "",
    "routedctl snapshot sign": "--key keys/signing.key --revision 1 --out signed.json",
    "routedctl snapshot serve": "--key keys/signing.key --state-dir state --listen unix:publisher",
    "routedctl replay": "--state-dir state",
    "routedctl eval": "rows.jsonl",
    "routedctl conformance": "",
    "routedctl models pull": "",
    "routedctl train router": "--out router",
    "routed serve": "--state-dir state",
}
WITH_ARGUMENTS = ("validate", "test", "prove", "sign", "serve")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    routedctl("init")
    routedctl("snapshot", "keygen", "--out", "keys")
    (tmp_path / "rows.jsonl").write_text('{"text": "Hello."}')


def test_no_other_command_reads_resources():
    def takes_resources(option):
        return "--resources" in option.opts or ("--policy" in option.opts and option.multiple)

    assert {" ".join(words) for words, each in commands().items() if any(map(takes_resources, each.params))} == {
        *TAKERS
    }


@pytest.mark.parametrize("command", TAKERS)
def test_every_path_is_read_however_it_is_given(command):
    paths = ["--resources", "one", "--policy", "two", "--resources", "three"]
    paths += ["four"] * command.endswith(WITH_ARGUMENTS)
    words = [*command.split(), *TAKERS[command].split(), *paths]
    # A server takes over the signals and the logging of its process.
    result = run(*words) if command.endswith("serve") else invoke(*words)
    assert [path for path in paths if "--" not in path and f"{path}: error" not in result.stdout + result.stderr] == []


@pytest.mark.parametrize("command", ["validate", "test", "prove"])
def test_no_resources_is_wrong_usage(command):
    result = routedctl(command)
    assert (result.exit_code, "--resources" in result.stderr) == (2, True)


def test_diff_compares_the_old_with_the_resources(tmp_path):
    routedctl("init", "edited")
    policy = tmp_path / "edited/policy.yaml"
    policy.write_text(policy.read_text().replace("\n  match:", "\n  mode: observe\n  match:"))
    assert routedctl("diff", "--resources", "edited", "--old", "resources").exit_code == 3
    assert routedctl("diff", "--resources", "resources", "--old", "edited").exit_code == 0


@pytest.mark.parametrize(
    "line", ["a", "--resources a b", "--resources a --resources b", "a b --resources c", "a --old b --resources c"]
)
def test_diff_never_guesses_which_side_is_meant(line):
    result = routedctl("diff", *line.split())
    assert (result.exit_code, "--old OLD --resources NEW" in result.stderr) == (2, True)
