"""The guide to coding agents, with the plain SDKs in the agents' place. `make test-agents` runs the real ones."""

import shlex
import tomllib

import anthropic
import openai

from routed_extproc.demo.process import ServeProcess, free_ports
from routed_extproc.demo.providers import MockProvider
from tests.support.agents import ADDRESS, AUTHOR
from tests.support.cli import routedctl
from tests.support.manual import add_to_spec
from tests.support.service import eventually

LISTING = "README.md\nrivers.txt\n"
GIT_LOG = f"commit {'4f1c' * 10}\nAuthor: {AUTHOR} <{ADDRESS}>\nDate:   Mon Mar 2 10:00:00 2026 +0100\n"


def as_claude_code(task, output, model="auto"):
    messages = [
        {"role": "user", "content": task},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": output}]},
    ]
    with anthropic.Anthropic() as client:
        client.messages.create(model=model, max_tokens=100, messages=messages)


def test_the_settings_lead_each_client_through_the_router(guide, folder, resources, monkeypatch):
    listen, http, extproc = (f"127.0.0.1:{port}" for port in free_ports(3))
    addresses = {"ROUTED_LISTEN": listen, "ROUTED_HTTP_ADDR": http, "ROUTED_EXTPROC_ADDR": extproc}
    monkeypatch.setenv("ROUTED_SERVER", f"http://{http}")
    monkeypatch.setenv("no_proxy", "*")
    exports = guide.step("export").replace("127.0.0.1:4000", listen)
    variables = dict(each.split("=") for each in exports.split() if each != "export")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    # Put at the top of a reader's file, the block must not swallow the keys that follow it.
    own = 'model = "mine"\n[model_providers.other]\nname = "other"\n'
    settings = tomllib.loads(guide.step("model_provider").replace("127.0.0.1:4000", listen) + own)
    assert settings["model"] == "mine"
    codex = settings["model_providers"][settings["model_provider"]]

    with MockProvider() as gateway:
        arguments = shlex.split(guide.step("routed serve").replace("http://127.0.0.1:8000", gateway.url))[2:]
        with ServeProcess(arguments, folder / "routed.log", addresses | {"ROUTED_WORKERS": "1"}):

            def models():
                return [each.json()["model"] for each in gateway.take()]

            for options in ({}, {"base_url": codex["base_url"], "api_key": variables[codex["env_key"]]}):
                with openai.OpenAI(**options) as client:
                    client.responses.create(model="auto", input="List the files.")
            assert [each.header("authorization") for each in gateway.take()] == ["Bearer your-key"] * 2

            as_claude_code("Look around.", LISTING)
            as_claude_code("Look around.", GIT_LOG)
            as_claude_code("Look again.", LISTING, "claude-opus-5-6")
            assert models() == ["us-small-model", "eu-large-model", "claude-opus-5-6"]
            listing = guide.step("decisions list").split()[1:]
            eventually(lambda: all(tier in routedctl(*listing).stdout for tier in ("us-small", "eu-large")))

            tiers = resources / "tiers.yaml"
            tiers.write_text(tiers.read_text().replace("spec:\n", f"spec:\n  {guide.step('answersTo')}", 2))
            add_to_spec(resources / "data-classes.yaml", guide.step("authorship"), under="  detection:\n")
            sessions = (f"Look at the log, take {number}." for number in range(10_000))
            eventually(
                lambda: as_claude_code(next(sessions), GIT_LOG, "claude-opus-5-6") or models() == ["us-small-model"]
            )
