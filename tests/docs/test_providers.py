"""The guide to providers, from start to end."""

import re
import shlex
import textwrap
from contextlib import ExitStack

from routed_extproc.demo.process import ServeProcess, free_ports
from routed_extproc.demo.providers import MockProvider
from tests.support.cli import routedctl
from tests.support.manual import output_of
from tests.support.service import eventually, save


def test_providers_leads_from_the_starter_to_a_tier_that_takes_over(guide, folder, resources, monkeypatch):
    listen, http, extproc = (f"127.0.0.1:{port}" for port in free_ports(3))
    addresses = {"ROUTED_LISTEN": listen, "ROUTED_HTTP_ADDR": http, "ROUTED_EXTPROC_ADDR": extproc}
    monkeypatch.setenv("ROUTED_SERVER", f"http://{http}")
    monkeypatch.setenv("no_proxy", "*")

    def replace_model(model, lines):
        file = resources / "tiers.yaml"
        save(file, re.sub(f"  gatewayModel: {model}.*\n", textwrap.indent(lines, "  "), file.read_text()))

    def send(command):
        answer = output_of(command.replace("127.0.0.1:4000", listen))
        return int(answer.split()[1]), re.search(r"x-routed-tier: (\S+)", answer)[1]

    with MockProvider("openai") as openai, MockProvider("spare") as spare, ExitStack() as own_server:
        own = own_server.enter_context(MockProvider("own"))
        local = guide.step("gatewayModel: local").replace("http://127.0.0.1:8000", own.url)
        replace_model("us-small-model", guide.step("api.openai.com").replace("https://api.openai.com", openai.url))
        replace_model("eu-large-model", local)
        replace_model("eu-embedding-model", local.replace("local", "eu-embedding-model"))

        prove, export, serve = map(shlex.split, guide.step("routed serve").splitlines())
        proof = routedctl(*prove[1:])
        assert proof.exit_code == 0
        assert re.search(r"\nus-small +- +- +yes", proof.stdout)
        keys = dict(each.split("=") for each in export[1:])
        with ServeProcess(serve[2:], folder / "routed.log", addresses | keys | {"ROUTED_WORKERS": "1"}) as router:
            assert send(guide.step("three rivers")) == (200, "us-small")
            (got,) = openai.take()
            assert (got.json()["model"], got.header("authorization")) == ("gpt-5.4-mini", "Bearer your-openai-key")

            own_server.close()
            request, _, listing = guide.step("three lakes").strip().rpartition("\n")
            assert (send(request), len(openai.take())) == ((200, "us-small"), 1)
            eventually(lambda: "eu-large" in routedctl(*shlex.split(listing)[1:]).stdout)
            personal = guide.step("jana@")
            assert send(personal) == (503, "eu-large")

            loads = len(router.events("snapshot installed"))
            save(resources / "spare.yaml", guide.step("eu-spare").replace("http://127.0.0.1:8001", spare.url))
            eventually(lambda: len(router.events("snapshot installed")) > loads)
            assert router.events("resource warning") == []
            assert send(personal) == (200, "eu-spare")
            assert (b"jana@" in spare.take()[0].body, openai.received) == (True, [])
