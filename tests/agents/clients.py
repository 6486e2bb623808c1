"""How each client is started, and how a model calls its tools."""

import json
import os
import shlex
import subprocess
from pathlib import Path

from routed_extproc.demo.answers import ToolCall
from tests.support.agents import COMMANDS, DONE, TASK, make_repository
from tests.support.manual import block_with
from tests.support.service import PATIENCE


class Desk:
    """A repository and an empty home."""

    def __init__(self, folder):
        self.repository = make_repository(folder / "repository")
        # Codex keeps no helpers in a home that is inside the temporary folder.
        self.home, self._temporary = folder / "home", folder / "tmp"
        self.home.mkdir()
        self._temporary.mkdir()

    def run(self, program, *arguments, **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": self.home, "TMPDIR": self._temporary, **variables}
        return subprocess.run(
            [Path(os.environ["AGENTS"], program), *arguments],
            cwd=self.repository,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE * 3,
        )


class ClaudeCode:
    @staticmethod
    def run(desk, url, model=None, *, resume=False, writes=False):
        allowed = ["Read", *(f"Bash({command})" for command in COMMANDS), *(["Write"] if writes else [])]
        options = [*(["--model", model] if model else []), *(["--continue"] if resume else [])]
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
        return desk.run("node/node_modules/.bin/claude", "-p", TASK, *options, "--allowedTools", *allowed, **variables)

    @staticmethod
    def shell(command):
        return lambda _: ToolCall("Bash", {"command": command})

    @staticmethod
    def read(file):
        return lambda _: ToolCall("Read", {"file_path": str(file)})

    @staticmethod
    def write(file, text):
        return lambda _: ToolCall("Write", {"file_path": str(file), "content": text})


class Codex:
    """With the guide's settings. Its sandbox stays read-only, unless it `writes` in the repository."""

    settings = block_with("docs/guides/coding-agents.md", "model_provider")
    key = "OPENAI_API_KEY"

    @classmethod
    def run(cls, desk, url, model=None, *, resume=False, writes=False):
        (desk.home / ".codex").mkdir(exist_ok=True)
        (desk.home / ".codex" / "config.toml").write_text(cls.settings.replace("http://127.0.0.1:4000", url))
        options = [*(["--model", model] if model else []), *(["--sandbox", "workspace-write"] if writes else [])]
        arguments = ["exec", *options, *(["resume", "--last"] if resume else []), TASK]
        return desk.run("node/node_modules/.bin/codex", *arguments, **{cls.key: "dummy"})

    @staticmethod
    def shell(command):
        def call(request):
            arguments = {"cmd": command, "login": False}
            if any(tool.get("name") == "exec_command" for tool in request.get("tools", [])):
                return ToolCall("exec_command", arguments)
            # The models that Codex knows reach their tools through JavaScript.
            return ToolCall("exec", f"text(await tools.exec_command({json.dumps(arguments)}))")

        return call

    @classmethod
    def write(cls, file, text):
        return cls.shell(f"printf %s {shlex.quote(text)} > {file.name}")


class CodexAsOpenAI(Codex):
    """Its built-in provider at our address, which tries a WebSocket first."""

    settings = 'openai_base_url = "http://127.0.0.1:4000/v1"'
    key = "CODEX_API_KEY"


class Framework:
    """A program in `programs/`, in the environment that has the frameworks."""

    def __init__(self, program, variant):
        self._program, self._variant = Path(__file__).with_name("programs") / f"{program}.py", variant

    def run(self, desk, url, model=None):
        variables = {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        keys = {"OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy"}
        return desk.run(
            "python/bin/python", self._program, self._variant, model or "", TASK, *COMMANDS, **variables, **keys
        )

    @staticmethod
    def shell(command):
        return lambda _: ToolCall("shell", {"command": command})


def assert_finished(done):
    assert done.returncode == 0, done.stdout + done.stderr
    assert DONE in done.stdout
