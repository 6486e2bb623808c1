"""The guide to rolling out, from start to end."""

import re
import shlex
import textwrap
from datetime import UTC, datetime

import httpx

from routed_extproc.demo.process import ServeProcess, free_ports
from routed_extproc.demo.providers import MockProvider
from tests.support.cli import routedctl
from tests.support.manual import add_to_spec, block_with, output_of
from tests.support.service import CHAT, INJECTION, PATIENCE, PERSONAL, PLAIN, chat, eventually, save


def test_rolling_out_leads_from_watching_to_enforcing_one_team(folder, resources, monkeypatch):
    listen, http, extproc = (f"127.0.0.1:{port}" for port in free_ports(3))
    addresses = {"ROUTED_LISTEN": listen, "ROUTED_HTTP_ADDR": http, "ROUTED_EXTPROC_ADDR": extproc}
    monkeypatch.setenv("ROUTED_SERVER", f"http://{http}")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))

    def step(words):
        return block_with("docs/guides/rolling-out.md", words)

    def printed_by(words):
        """In this process, which is much quicker than a shell."""
        results = [routedctl(*shlex.split(line)[1:]) for line in step(words).splitlines()]
        assert [each.output for each in results if each.exit_code] == []
        return "".join(each.stdout for each in results)

    def ask(team, prompt):
        key = {"authorization": f"Bearer {(folder / f'{team}.key').read_text().strip()}"}
        answer = client.post(f"http://{listen}{CHAT}", json=chat(prompt), headers=key)
        received = gateway.take()
        assert {each.header("authorization") for each in received} <= {"Bearer the-gateways-key"}
        return answer.status_code, answer.headers.get("x-routed-observed"), [each.json()["model"] for each in received]

    (folder / "sales.key").write_text("the-key-that-sales-had\n")
    output_of(step("keys add"))
    add_to_spec(resources / "policy.yaml", step("mode: observe"))
    with MockProvider() as gateway, httpx.Client(timeout=PATIENCE, trust_env=False) as client:
        upstream = textwrap.indent(step("apiKeyEnv").replace("http://127.0.0.1:8000", gateway.url), "  ")
        save(resources / "tiers.yaml", (resources / "tiers.yaml").read_text().replace("spec:\n", f"spec:\n{upstream}"))
        environment = addresses | {"GATEWAY_KEY": "the-gateways-key", "ROUTED_WORKERS": "1"}
        with ServeProcess(shlex.split(step("routed serve"))[2:], folder / "routed.log", environment):
            assert ask("hr", PERSONAL) == ask("sales", PERSONAL) == (200, "would-move", ["us-small-model"])
            assert ask("hr", INJECTION)[:2] == (200, "would-block")
            eventually(lambda: "would block" in client.get(f"http://{http}/decisions?would=block").text)
            assert re.findall(r"would.(block|move)", printed_by("--would"), re.IGNORECASE) == ["block", "move"]

            (folder / "hr.yaml").write_text(step("kind: RoutingPolicy"))
            printed = printed_by("replay --policy")
            assert re.search(r"\nhr +2 +1 +1 .*\nsales +1 +0 +0 ", printed)
            assert "Left out, and not protected" in printed
            output_of(step("mv hr.yaml"))
            eventually(lambda: ask("hr", PERSONAL) == (200, None, ["eu-large-model"]))
            assert ask("hr", INJECTION) == (403, None, [])

            add_to_spec(resources / "hr.yaml", step("amountEUR").replace("500", "0.000001"))
            eventually(lambda: ask("hr", PLAIN) == (429, None, []))
            assert ask("sales", PERSONAL) == (200, "would-move", ["us-small-model"])
            assert re.search(r"\nhr +- +default/hr ", printed_by("routing show"))

            output_of(step("routedctl report").replace("2026-12", f"{datetime.now(UTC):%Y-%m}"))
            assert all(team in (folder / "report.html").read_text() for team in (">hr<", ">sales<"))
            assert re.search(r"erased [1-9].*intact", printed_by("records erase"), re.DOTALL)
