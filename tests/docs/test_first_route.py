"""The quick start, as a reader follows it."""

import re
import shlex

import httpx

from routed_extproc.demo.process import ServeProcess, free_ports
from routed_extproc.demo.providers import MockProvider
from tests.support.manual import block_with, output_of
from tests.support.service import PATIENCE, PERSONAL, PLAIN, chat


def test_the_quick_start_routes_a_request(folder):
    *preparing, serving = re.findall(r"^routed.*", block_with("README.md", "routedctl init"), re.MULTILINE)
    output_of("\n".join(preparing))
    listen, http, extproc = (f"127.0.0.1:{port}" for port in free_ports(3))
    addresses = {"ROUTED_LISTEN": listen, "ROUTED_HTTP_ADDR": http, "ROUTED_EXTPROC_ADDR": extproc}
    with MockProvider() as gateway, httpx.Client(timeout=PATIENCE, trust_env=False) as client:
        program, command, *arguments = shlex.split(serving)
        assert (program, command) == ("routed", "serve")
        arguments[arguments.index("--upstream") + 1] = gateway.url
        with ServeProcess(arguments, folder / "routed.log", addresses):
            answer = client.post(f"http://{listen}/v1/chat/completions", json=chat(PERSONAL))
            client.post(f"http://{listen}/v1/messages", json=chat(PLAIN, max_tokens=9))
            assert [request.json()["model"] for request in gateway.take()] == ["eu-large-model", "us-small-model"]
            assert answer.headers["x-routed-decision-id"] in client.get(f"http://{http}/decisions").text
