"""The guide to rolling out, from start to end."""

import re
import textwrap

import httpx

from tests.support.cli import routedctl
from tests.support.manual import add_to_spec
from tests.support.service import CHAT, INJECTION, PATIENCE, PERSONAL, PLAIN, chat, eventually, save


def test_rolling_out_leads_from_watching_to_enforcing_one_team(guide, reader, folder, resources):
    def ask(team, prompt):
        headers = {"authorization": f"Bearer {keys[team]}"}
        answer = client.post(f"http://{reader.listen}{CHAT}", json=chat(prompt), headers=headers)
        return answer.status_code, answer.headers.get("x-routed-observed"), reader.models_asked()

    def key_at_the_gateway():
        reader.shell(guide.step("curl"))
        (received,) = reader.gateway.take()
        return received.header("authorization")

    reader.shell(guide.step("keys add"))
    keys = {"hr": (folder / "hr.key").read_text().strip(), "sales": "the-key-that-sales-has"}
    add_to_spec(resources / "policy.yaml", guide.step("mode: observe"))
    assert [routedctl(command, resources).exit_code for command in ("prove", "test")] == [3, 3]
    with (
        reader.serving(guide.step("routed serve"), GATEWAY_KEY="the-gateways-key"),
        httpx.Client(timeout=PATIENCE, trust_env=False) as client,
    ):
        assert "x-routed-observed: would-move" in reader.shell(guide.step("curl"))
        assert [each.header("authorization") for each in reader.gateway.take()] == [None]
        assert ask("sales", PERSONAL) == (200, "would-move", ["us-small-model"])
        assert ask("hr", INJECTION)[:2] == (200, "would-block")
        eventually(lambda: "would block" in client.get(f"http://{reader.http}/decisions?would=block").text)
        assert re.findall(r"would.(block|move)", reader.routedctl(guide.step("--would"))) == ["block", "move"]

        (folder / "hr.yaml").write_text(guide.step("kind: RoutingPolicy"))
        printed = reader.routedctl(guide.step("routedctl replay"))
        assert re.search(r"\nhr +2 +1 +1 .*\nsales +1 +0 +0 ", printed)
        assert "OBSERVED" in printed
        reader.shell(guide.step("mv hr.yaml"))
        eventually(lambda: ask("hr", PERSONAL) == (200, None, ["eu-large-model"]))
        assert ask("hr", INJECTION) == (403, None, [])

        upstream = textwrap.indent(reader.moved(guide.step("apiKeyEnv")), "  ")
        save(resources / "tiers.yaml", (resources / "tiers.yaml").read_text().replace("spec:\n", f"spec:\n{upstream}"))
        eventually(lambda: key_at_the_gateway() == "Bearer the-gateways-key")

        add_to_spec(resources / "hr.yaml", guide.step("amountEUR").replace("500", "0.000001"))
        eventually(lambda: ask("hr", PLAIN) == (429, None, []))
        assert ask("sales", PERSONAL) == (200, "would-move", ["us-small-model"])
        assert re.search(r"\nhr +- +default/hr ", reader.routedctl(guide.step("routing show")))

        reader.shell(guide.step("routedctl report"))
        assert all(team in (folder / "report.html").read_text() for team in (">hr<", ">sales<"))
        assert re.search(r"erased [1-9].*intact", reader.routedctl(guide.step("records erase")), re.DOTALL)
