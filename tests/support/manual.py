"""Reads the manual's pages, and runs what they show."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

from routed_extproc.demo.process import ServeProcess, free_ports
from tests.support.cli import routedctl
from tests.support.service import PATIENCE, save

ROOT = Path(__file__).parents[2]
PAGES = [
    *("README.md", "CHANGELOG.md", "envoy/README.md", "examples/README.md"),
    *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")),
]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def prose_of(page):
    return FENCE.sub("", text_of(page))


def blocks(page, *languages):
    return [body for language, body in FENCE.findall(text_of(page)) if language in languages]


def block_with(page, words):
    (found,) = [body for _, body in FENCE.findall(text_of(page)) if words in body]
    return found


def shell(script):
    """Runs in the working directory, with the programs of this environment first on PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE * 2, env=os.environ | {"PATH": path}
    )


def output_of(script):
    done = shell(script)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def add_to_spec(file, lines, under="spec:\n"):
    indent = "  " + under[: -len(under.lstrip())]
    save(file, file.read_text().replace(under, under + textwrap.indent(lines, indent), 1))


class Guide:
    """Hands out a guide's blocks, and knows which of its commands nobody asked for."""

    def __init__(self, name):
        self.page = f"docs/guides/{name}.md"
        self.not_run = set(blocks(self.page, "sh", "console"))

    def step(self, words):
        found = block_with(self.page, words)
        self.not_run.discard(found)
        return found


class Reader:
    """Runs the manual's commands, with free ports for the usual ones and a mock for the gateway."""

    def __init__(self, folder, gateway):
        self.folder, self.gateway = folder, gateway
        self.listen, self.http, self.extproc = (f"127.0.0.1:{port}" for port in free_ports(3))

    def moved(self, text):
        return text.replace("127.0.0.1:4000", self.listen).replace("http://127.0.0.1:8000", self.gateway.url)

    def serving(self, command, **variables):
        program, verb, *arguments = shlex.split(self.moved(command).replace("\\\n", ""))
        assert (program, verb) == ("routed", "serve")
        addresses = {"ROUTED_LISTEN": self.listen, "ROUTED_HTTP_ADDR": self.http, "ROUTED_EXTPROC_ADDR": self.extproc}
        return ServeProcess(arguments, self.folder / "routed.log", addresses | variables)

    def shell(self, script):
        return output_of(self.moved(script))

    def routedctl(self, lines):
        """What lines that need no shell print. They run in this process, which is much quicker."""
        results = [routedctl(*shlex.split(line, comments=True)[1:]) for line in lines.splitlines()]
        assert [each.output for each in results if each.exit_code] == []
        return "".join(each.stdout for each in results)

    def models_asked(self):
        return [each.json()["model"] for each in self.gateway.take()]
