"""What the manual names exists: commands, flags, variables and links."""

import re

import pytest

from tests.support.cli import commands
from tests.support.manual import PAGES, ROOT, blocks, prose_of, text_of

# Those of helm, kubectl and the benchmarks, where the manual names them outside a command.
FOREIGN_FLAGS = {"--validate", "--records"}

every_page = pytest.mark.parametrize("page", PAGES)


def flags_of(*some):
    return {"--help", *(flag for command in some for option in command.params for flag in option.opts)}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w*-])", text))


def code_spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]


def invocations(page):
    lines = [line for body in blocks(page, "sh", "console") for line in body.replace("\\\n", " ").splitlines()]
    for line in [*lines, *code_spans(page)]:
        if found := re.match(r"(?:\$ |\w+=\S+ |\.venv/bin/)*(routed(?:ctl)? [^#|>]+)", line):
            yield found[1].split()


@every_page
def test_each_command_exists_with_its_flags(page):
    for words in invocations(page):
        name = max((name for name in commands() if tuple(words[: len(name)]) == name), key=len)
        command, rest = commands()[name], words[len(name) :]
        assert not (rest and rest[0][0] != "-" and hasattr(command, "commands")), f"no such command: {words}"
        assert flags_in(" ".join(rest)) <= flags_of(command), words


@every_page
def test_each_flag_that_is_named_alone_exists(page):
    named = flags_in(" ".join(span for span in code_spans(page) if span.startswith("--")))
    negations = {flag for command in commands().values() for option in command.params for flag in option.secondary_opts}
    assert named - FOREIGN_FLAGS - negations <= flags_of(*commands().values())


def test_each_variable_exists():
    declared = {option.envvar for command in commands().values() for option in command.params}
    sources = [
        file for package in ("routed_extproc", "classifiers", "benchmarks") for file in ROOT.glob(f"{package}/**/*.py")
    ]
    read = {name for file in sources for name in re.findall(r'"(ROUTED_[A-Z_]+)"', file.read_text("utf-8"))}
    named = {name for page in PAGES for name in re.findall(r"ROUTED_[A-Z_]+", text_of(page))}
    assert named <= declared | read
    assert read - declared <= named


def test_the_manual_has_every_command():
    manual = " ".join(" ".join(map(text_of, PAGES)).split())
    leaves = [name for name, command in commands().items() if not hasattr(command, "commands")]
    assert [name for name in leaves if " ".join(name) not in manual] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_each_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in text_of("README.md")] == []
