"""Sessions go through the real router behind a real Envoy. Simulating their capture must give the same decisions."""

import gzip
import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from routed_extproc.testing import Resources, captured
from tests.support.cli import routedctl
from tests.support.envoy import envoy
from tests.support.resources import resource
from tests.support.service import CHAT, KEYS, PERSONAL, PLAIN, Service, decision_of, eventually

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"
MANUAL = Path(__file__).parents[2] / "docs" / "assurance.md"
FUNCTION = {"name": "shell", "parameters": {"type": "object"}}


def user(text):
    return {"role": "user", "content": text}


class Site(Service):
    def resources(self):
        eu, us, personal, _ = super().resources()
        us["spec"]["capacity"] = {"maxConcurrent": 3}
        us["spec"]["capabilities"].remove("json")
        policy = resource("RoutingPolicy", "all", match={"modelAliases": ["auto"]}, affinity=True)
        return [eu, us, personal, policy]

    @contextmanager
    def tapped(self, *flags, **output):
        """Serves with the manual's tap filter. `self.live` gets the decisions, in order."""
        self.captures, self.live = self.folder / "captures", []
        self.captures.mkdir()
        self.eu.calls_tools = self.us.calls_tools = True
        flags = ("--workers", 1, "--extproc-addr", self.extproc, *flags)
        self.start("--mode", "extproc", *flags)
        yaml = YAML(typ="safe")
        config = yaml.load(routedctl("envoy-config", "--resources", self.file, "--listen", self.listen, *flags).stdout)
        (tap,) = yaml.load(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
        settings = tap["typed_config"]["common_config"]["static_config"]["output_config"]
        settings["sinks"][0]["file_per_tap"]["path_prefix"] = str(self.captures / "tap")
        settings.update(output)
        listener = config["static_resources"]["listeners"][0]
        listener["filter_chains"][0]["filters"][0]["typed_config"]["http_filters"].insert(0, tap)
        with envoy(config, self.folder, KEYS):
            yield
            eventually(
                lambda: sum(f.read_bytes().endswith(b"\n}\n") for f in self.captures.iterdir()) == len(self.live)
            )
        # As a copy does, this leaves no trace of the order but in the files' content.
        for file in self.captures.iterdir():
            os.utime(file, (0, 0))

    def send(self, path, headers=None, method="POST", packed=False, **fields):
        body = json.dumps({"model": "auto", **fields}).encode() if method == "POST" else None
        headers = {"content-type": "application/json", **(headers or {})}
        if packed:
            body, headers = gzip.compress(body), headers | {"content-encoding": "gzip"}
        response = self.client.request(method, path, content=body, headers=headers)
        self.live.append(decision_of(response))
        if fields.get("stream") and response.is_success:
            return [json.loads(data) for data in re.findall(r"^data: (\{.*)", response.text, re.MULTILINE)]
        return response.json()

    def simulate(self, *flags):
        result = routedctl("simulate", "--json-lines", "--policy", self.file, "--requests", self.captures, *flags)
        return [json.loads(line) for line in result.stdout.splitlines()], result.stderr

    def tiers(self, last):
        return [each.get("selectedTier") for each in self.live[-last:]]


def comparable(decisions):
    return [
        {key: value for key, value in each.items() if key not in ("id", "latencyMs", "source")} for each in decisions
    ]


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


def sticky_classes(site, header):
    for text in (PLAIN, PERSONAL, "A summary of the above."):
        site.send(CHAT, {header: "sticky"}, messages=[user(text)])
    site.send(CHAT, {header: "sticky"}, messages=[user(PLAIN)], model="us-model")
    site.send(CHAT, {header: "another"}, messages=[user(PLAIN)])
    assert site.tiers(5)[:3] == ["us", "eu", "eu"]


def affinity(site):
    history = [user("Name three lakes.")]
    first = site.send(CHAT, messages=history, response_format={"type": "json_object"})
    site.send(CHAT, messages=[*history, first["choices"][0]["message"], user("More.")])
    assert site.tiers(2) == ["eu", "eu"]


def held_history(site, stream):
    def turn(text, previous):
        answer = site.send(RESPONSES, input=text, previous_response_id=previous, stream=stream)
        return answer[-1]["response"]["id"] if isinstance(answer, list) else answer.get("id")

    abroad, at_home = turn(PLAIN, None), turn(PERSONAL, None)
    abroad = turn("More.", abroad)
    turn("More.", at_home)
    turn(PERSONAL, abroad)
    site.send(f"{RESPONSES}/{abroad}", method="GET")
    assert site.tiers(6) == ["us", "eu", "us", "eu", None, "us"]


def handles(site):
    tools = [{"type": "code_execution_20250825", "name": "code_execution"}]
    made = site.send(MESSAGES, messages=[user(PLAIN)], max_tokens=99, tools=tools, stream=True)
    site.send(MESSAGES, messages=[user("More.")], max_tokens=99, container=made[-2]["delta"]["container"]["id"])
    cut = site.send(MESSAGES, messages=[user(PLAIN)], max_tokens=1, resumption={"type": "enabled"})
    resumption = {"type": "enabled", "token": cut["stop_details"]["resumption"]["token"]}
    site.send(MESSAGES, messages=[user("More.")], max_tokens=99, resumption=resumption)
    assert site.tiers(4) == ["us"] * 4


def tool_loops(site, headers, model="auto"):
    """The second result of each is personal, so the conversation moves. Mocks refuse each other's reasoning."""
    results, opening = ("README.md", PERSONAL, "done", "done", None), user(f"Look around, {len(site.live)}.")
    history = [opening]
    for result in results:
        options = {"max_tokens": 2048, "thinking": {"type": "enabled", "budget_tokens": 1024}}
        answer = site.send(
            MESSAGES, headers("messages"), model=model, messages=history, tools=[{"name": "shell"}], **options
        )
        block = {"type": "tool_result", "tool_use_id": answer["content"][-1]["id"], "content": result}
        history += [{"role": "assistant", "content": answer["content"]}, user([block])]
    history = [user(f"Look again, {len(site.live)}.")]
    for result in results:
        options = {"store": False, "include": ["reasoning.encrypted_content"], "packed": True}
        tools = [{"type": "function", **FUNCTION}]
        answer = site.send(RESPONSES, headers("responses"), model=model, input=history, tools=tools, **options)
        output = {"type": "function_call_output", "call_id": answer["output"][-1]["call_id"], "output": result}
        history += [*answer["output"], output]
    assert site.tiers(10)[2:5] == site.tiers(3) == ["eu"] * 3


def test_a_capture_gives_the_decisions_that_the_router_gave(site):
    with site.tapped():
        sticky_classes(site, "x-routed-session")
        affinity(site)
        held_history(site, stream=False)
        held_history(site, stream=True)
        handles(site)
        tool_loops(site, lambda name: {"session_id": name})
        tool_loops(site, lambda _: {})
    simulated, warnings = site.simulate()
    assert (comparable(simulated), warnings) == (comparable(site.live), "")
    with Resources(site.file) as resources:
        followed = resources.follow(captured(site.captures))
    assert [str(each) for each in followed.requests] == [each["source"] for each in simulated]
    tiers = [followed.decision_for(each).selected_tier for each in followed.requests]
    assert tiers == site.tiers(len(site.live))

    whole = b"".join(file.read_bytes() for file in site.captures.iterdir())
    shutil.rmtree(site.captures)
    site.captures.write_bytes(whole)
    assert comparable(site.simulate()[0]) == comparable(site.live)


@pytest.mark.parametrize("streaming", [True, False])
def test_ids_are_learnt_from_answers_that_were_cut_short(site, streaming):
    with site.tapped(streaming=streaming, max_buffered_tx_bytes=200):
        sticky_classes(site, "session-id")
        held_history(site, stream=False)
        held_history(site, stream=True)
    simulated, warnings = site.simulate()
    assert comparable(simulated) == comparable(site.live)
    assert ("streaming: true" in warnings) is not streaming


@pytest.mark.parametrize("has_upstream", [False, True])
def test_named_models_go_where_the_router_sent_them(site, has_upstream):
    eu, us, personal, policy = site.resources()
    eu["spec"]["answersTo"] = us["spec"]["answersTo"] = ["claude-*"]
    policy["spec"]["hardConstraints"] = {"namedModels": "reroute"}
    site.write([eu, us, personal, policy])
    gateway = site.mock("gateway")
    gateway.calls_tools = True
    flags = ("--upstream", gateway.url) if has_upstream else ()
    with site.tapped(*flags):
        for model in ("claude-sonnet", "us-model", "undeclared"):
            tool_loops(site, lambda name, model=model: {"session-id": name + model}, model)
    assert site.tiers(5)[0] == (None if has_upstream else "us")
    assert comparable(site.simulate(*flags)[0]) == comparable(site.live)


def test_tenants_are_kept_apart_as_the_router_kept_them(site):
    ours, theirs = ({"x-routed-tenant": name, "x-routed-session": "same"} for name in "ab")
    with site.tapped("--identity", "header"):
        first = site.send(RESPONSES, ours, input=PERSONAL)
        site.send(RESPONSES, theirs, input=PLAIN)
        site.send(RESPONSES, theirs, input=PLAIN, previous_response_id=first["id"])
        site.send(RESPONSES, ours, input=PLAIN, previous_response_id=first["id"])
    assert site.tiers(4) == ["eu", "us", None, "eu"]
    assert comparable(site.simulate("--identity", "header")[0]) == comparable(site.live)
