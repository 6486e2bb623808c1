"""Help screens, versions and hints, for every command of both programs."""

import re
import shlex
from importlib.metadata import version

import pytest

from tests.support.cli import PROGRAMS, commands, invoke


def test_every_help_screen_is_whole_fits_and_shows_no_python_type():
    for words, command in commands().items():
        screen = invoke(*words, "--help").stdout
        assert command.help, words
        assert max(map(len, screen.splitlines())) <= 80, words
        assert not re.search(r"[<>{]\w|\b(bool|int|float|str|list\[|None|False|Path)\b", screen), words
        for each in command.params:
            assert re.sub(r"\s", "", each.help) in re.sub(r"\s", "", screen), (words, each.name)
            if each.param_type_name == "option":
                value = "" if each.is_flag else r" (?:[A-Z][A-Z|-]*|[\w|-]+)"
                names = ", ".join([*each.opts, *each.secondary_opts])
                assert re.search(rf"^  {names}{value}(  |$)", screen, re.MULTILINE), (words, each.name)


def test_long_lists_are_grouped():
    for words in commands():
        for section in invoke(*words, "--help").stdout.split("\n\n"):
            assert len(re.findall(r"^  \S", section, re.MULTILINE)) <= 12, (words, section)


@pytest.mark.parametrize("program", PROGRAMS)
def test_commands_are_listed_under_their_task(program):
    screen = invoke(program, "--help").stdout
    for task, names in PROGRAMS[program].tasks.items():
        section = screen.partition(f"\n{task}:\n")[2].partition("\n\n")[0]
        assert tuple(re.findall(r"^  (\S+)", section, re.MULTILINE)) == names


@pytest.mark.parametrize("program", PROGRAMS)
def test_version(program):
    result = invoke(program, "--version")
    assert (result.exit_code, result.stdout) == (0, f"{program} {version('routed-extproc')}\n")


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("routed serve --resource", "--resources"),
        ("routed serve --state_dir", "--state-dir"),
        ("routed serve --upstraem", "--upstream"),
        ("routedctl validate --jsno", "--json"),
        ("routedctl --verison", "--version"),
        ("routedctl valdiate", "validate"),
        ("routed serve --model", None),
        ("routed serve --retention-hours", None),
        ("routed serve --max-header-bytes", None),
        ("routed serve --api-token", None),
        ("routed serve --https-addr", None),
        ("routed serve --disallow-anonymous", None),
        ("routedctl explain --output-tokens", None),
        ("routedctl decisions list --not-forbidden-then", None),
        ("routedctl --verbose", None),
        ("routedctl serve", None),
        ("routedctl keys remove", None),
    ],
)
def test_only_a_slip_of_the_keys_gets_a_hint(line, meant):
    *words, typed = line.split()
    result = invoke(*words, typed)
    said = result.stderr.splitlines()[-1].partition(typed)[2].lstrip("'")
    assert (result.exit_code, said) == (2, f". Did you mean {meant}?" if meant else "")


def test_no_flag_is_taken_for_a_misspelling_of_another():
    flags = {flag for each in commands().values() for option in each.params for flag in option.opts if "--" in flag}
    hints = set()
    for words, command in commands().items():
        for flag in flags.difference(*(option.opts for option in command.params)):
            with pytest.raises(Exception, match="No such option") as raised:
                command.make_context(words[-1], [flag])
            hints |= {(flag, meant) for meant in re.findall(r"mean (\S+)\?", raised.value.format_message())}
    assert hints == {("--request", "--requests"), ("--requests", "--request")}


@pytest.mark.parametrize(
    "line", ["diff '' new", "validate a ''", "prove --resources a --resources=", "replay --state-dir ''", "init ''"]
)
def test_an_empty_path_is_not_the_working_directory(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke("routedctl", *shlex.split(line))
    assert (result.exit_code, "is empty" in result.stderr) == (2, True)
