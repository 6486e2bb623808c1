"""Reads the manual's pages, and runs what they show."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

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
