"""How many `git log` and package.json texts are personal, with and without `ignore.authorship`.

The manifests are those of this machine's npm. The logs come from real git, on repositories whose authors and messages
are model-written.
"""

import json
import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy.figures import Figure
from classifiers.heuristic import Heuristics
from decision.findings import DEFAULT_MIN_CONFIDENCE
from decision.ignores import Ignore
from decision.vocabulary import Entity
from routed_extproc.dialects import read
from routed_extproc.ground.contract import DEFAULT_MAX_BODY_BYTES
from routed_extproc.ground.traffic import Incoming

TARGET = 0.05

_IGNORE = Ignore(authorship=True)
_AUTHORS = (
    "Katarzyna Wiśniewska <k.wisniewska@poczta.example.pl>",
    "Jean-Luc Moreau <jl.moreau@example.fr>",
    "Pieter van der Berg <pieter@vanderberg.example.nl>",
    "María José García López <mjgarcia@example.es>",
    "Jürgen Müller <juergen.mueller@example.de>",
    "Siobhan O'Neill <siobhan+git@example.ie>",
    "Giulia Esposito <giulia.esposito@example.it>",
    "Robert T. Hall Jr. <rhall@example.com>",
    "Priya Raman <48213+praman@users.noreply.github.com>",
    "tomasz <tomasz@laptop.example.org>",
    "王小明 <xiaoming@example.cn>",
    "Ольга Смирнова <olga@example.ru>",
    "Chidi Okafor (Platform) <chidi.okafor@example.com>",
    "dependabot[bot] <support@github.com>",
)
_SUBJECTS = """Fix a race in the connection pool
Add retries to the S3 uploader
feat(api): paginate the orders endpoint
chore: bump lodash from 4.17.20 to 4.17.21
Merge pull request #482 from acme/fix-login
Revert "Cache the parsed templates"
docs: explain how to run Postgres locally
Use Jackson for the webhook payloads
Drop support for Python 3.8
Tippfehler in der Anleitung behoben
Corrige le calcul de la TVA
Añade pruebas para el carrito
WIP
Move the Jenkins jobs to GitHub Actions
refactor: split UserService into two classes
Handle an empty Content-Length header
Release 2.14.0
Speed up the Levenshtein distance
fix(ui): keep the focus in the dialog on Safari
Remove the unused Kafka consumer
Update README.md
Poprawka walidacji formularza
ci: cache Cargo's registry
Don't log the request body""".splitlines()
_BODIES = (
    "",
    "",
    "The old code held the lock while it waited for the socket, so one slow peer stalled all others.",
    "Fixes #1204. See the Django release notes for why the default changed.",
    "- add a migration\n- update the fixtures\n- remove the old flag",
    "Measured on a laptop: 310 ms before, 42 ms after.",
)
_TRAILERS = ("Signed-off-by", "Co-authored-by", "Reviewed-by")
_VIEWS = (
    "log -5",
    "log -12",
    "log -3 --stat",
    "log -2 -p",
    "log -6 --graph --decorate",
    "log -4 --color=always",
    "log -3 --format=fuller",
    "log -3 --format=full",
    "log -3 --format=raw",
    "log -4 --date=iso",
    "show",
    "shortlog main",
    "shortlog -sne main",
    "format-patch -2 --stdout",
    "blame main -- notes.txt",
    "blame -e main -- notes.txt",
    "blame --line-porcelain main -- notes.txt",
)
_COMMITS = 14


class Share(NamedTuple):
    """Of the texts, the share that is personal."""

    texts: int
    plain: float
    with_authorship: float


def figures() -> Iterator[Figure]:
    for name, texts in collect().items():
        share = measure(texts)
        yield Figure(f"{name}: personal", share.plain, str(share.texts))
        yield Figure(f"{name}: personal with authorship", share.with_authorship, str(share.texts), at_most=TARGET)


def collect(repositories: int = 12) -> dict[str, list[str]]:
    """A kind is left out if this machine lacks git or npm."""
    kinds = {"git log": list(_git_texts(repositories)), "package.json": list(_manifests())}
    return {kind: texts for kind, texts in kinds.items() if texts}


def measure(texts: Sequence[str]) -> Share:
    heuristics, plain, left = Heuristics(ignores=[_IGNORE]), 0, 0
    for text in texts:
        findings = heuristics.scan(read(as_tool_output(text), DEFAULT_MAX_BODY_BYTES).texts)
        everything = findings.everything()
        plain += _is_personal(everything.pii_confidence)
        left += _is_personal(findings.unignored.get(_IGNORE.digest, everything).pii_confidence)
    return Share(len(texts), plain / len(texts), left / len(texts))


def as_tool_output(text: str) -> Incoming:
    body = {"model": "auto", "messages": [{"role": "tool", "tool_call_id": "call_1", "content": text}]}
    return Incoming("POST", "/v1/chat/completions", (), json.dumps(body).encode())


def _is_personal(confidences: dict[Entity, float]) -> bool:
    return any(sure >= DEFAULT_MIN_CONFIDENCE for entity, sure in confidences.items() if entity is not Entity.SECRET)


def _manifests() -> Iterator[str]:
    if npm := shutil.which("npm"):
        for path in sorted(Path(npm).resolve().parents[1].rglob("package.json")):
            # Many only set the type of a folder's modules.
            if '"version"' in (text := path.read_text(errors="replace")):
                yield text


def _git_texts(repositories: int) -> Iterator[str]:
    for seed in range(repositories if shutil.which("git") else 0):
        with tempfile.TemporaryDirectory() as folder:
            _git(folder, "init --quiet --initial-branch main")
            _git(folder, "fast-import --quiet", "".join(_history(random.Random(seed))))
            yield from (_git(folder, view) for view in _VIEWS)


def _history(chance: random.Random) -> Iterator[str]:
    team, notes = chance.sample(_AUTHORS, chance.randint(1, 6)), ""
    for number in range(_COMMITS):
        when = f"{1_700_000_000 + number * 90_000 + chance.randrange(80_000)} +0100"
        trailers = "\n".join(f"{each}: {chance.choice(team)}" for each in _TRAILERS if chance.random() < 0.25)
        message = "\n\n".join(filter(None, (chance.choice(_SUBJECTS), chance.choice(_BODIES), trailers)))
        notes += f"step_{number} = run({chance.randrange(100)})\n"
        yield f"commit refs/heads/main\nauthor {chance.choice(team)} {when}\ncommitter {chance.choice(team)} {when}\n"
        yield f"data <<END\n{message}\nEND\nM 644 inline notes.txt\ndata <<END\n{notes}END\n"


def _git(folder: str, arguments: str, given: str = "") -> str:
    command = [str(shutil.which("git")), "-C", folder, *arguments.split()]
    environment = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(
        command, input=given, env=environment, capture_output=True, encoding="utf-8", check=True
    ).stdout
