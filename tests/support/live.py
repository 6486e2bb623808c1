"""A service whose tiers are alike enough for exploration to bounce a conversation, and agents that use the SDKs."""

import itertools
import uuid
from contextlib import closing

import anthropic
import openai
from prometheus_client.parser import text_string_to_metric_families

from tests.support.resources import resource
from tests.support.service import CHAT, PATIENCE, PLAIN, Service, chat, eventually, rules, run, tier

ROUTING = "/api/org/-/routing"
CEILING = 3
BUDGET_MICRO_EUR = 500
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
_SCHEMA = {"type": "object", "properties": {}}


class LiveService(Service):
    """`auto` explores among `us`, `us2` and `eu`; `fixed` does not; `capped` has one tier with a ceiling.

    `budget` has the tier `eu`, and a small budget.
    """

    def __init__(self, folder, beside=None):
        super().__init__(folder)
        self._beside = beside

    def mock(self, name, tls=None):
        """A second router shares the first one's providers."""
        if self._beside:
            return self._beside.mocks[name]
        self.mocks = getattr(self, "mocks", {})
        self.mocks[name] = mock = super().mock(name, tls)
        mock.calls_tools = True
        return mock

    def resources(self):
        self.us2, self.small = self.mock("us2"), self.mock("small")
        tiers = [tier(each.name, each.url, eu=each is self.eu) for each in (self.eu, self.us, self.us2, self.small)]
        tiers[-1]["spec"]["capacity"] = {"maxConcurrent": CEILING}

        def policy(alias, candidates, **spec):
            tenants = {"modelAliases": [alias], "tenants": [f"{alias}-*"]}
            return resource("RoutingPolicy", alias, match=tenants, candidates={"include": candidates}, **spec)

        return [
            *tiers,
            rules()[0],
            policy("auto", ["eu", "us", "us2"], objective={"exploration": "thompson"}),
            policy("fixed", ["eu", "us"]),
            policy("capped", ["small"]),
            policy("budget", ["eu"], budget={"amountEUR": BUDGET_MICRO_EUR / 1e6, "period": "month"}),
        ]

    def start(self, *more, environment=None):
        self._environment = environment
        return super().start("--identity", "header", *more, environment=environment)

    def send(self, tenant, prompt, session=None, **headers):
        headers |= {"x-routed-tenant": tenant, **({"x-routed-session": session} if session else {})}
        return self.ask(prompt, tenant.partition("-")[0], headers)

    def live(self, tenant=None):
        return self.api.get(ROUTING, params={"tenant": tenant} if tenant else {}).json()["live"]

    def actual(self, decision_id):
        return eventually(lambda: self.api.get(f"{ROUTING}/decisions/{decision_id}").json()["actual"])

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.api.get("/metrics").text)
        samples = (each for family in families for each in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def assert_replays(self):
        self.api.get(ROUTING)
        result = run("routedctl", "replay", "--state-dir", self.state, environment=self._environment)
        assert result.returncode == 0, result.stdout + result.stderr


def tier_of(response):
    return response.headers.get("x-routed-tier")


def actual_of(service, response):
    return service.actual(response.headers["x-routed-decision-id"])


def open_stream(service, tenant):
    body = chat(PLAIN, tenant.partition("-")[0], stream=True)
    request = service.client.build_request("POST", CHAT, json=body, headers={"x-routed-tenant": tenant})
    return closing(service.client.send(request, stream=True))


def new_tenant(alias):
    """Health is kept by tenant, so tests that share a router do not meet."""
    return f"{alias}-{uuid.uuid4().hex[:8]}"


class Agent:
    """A tool loop. Turns go to the services in rotation, and every other pair of turns is streamed."""

    def __init__(self, services, tenant, headers=None, **options):
        settings = {"api_key": "unused", "max_retries": 0, "timeout": PATIENCE}
        settings["default_headers"] = {"x-routed-tenant": tenant, **(headers or {})}
        self._clients = itertools.cycle([self.connect(service.url, **settings) for service in services])
        self._streams = itertools.cycle([False, False, True, True])
        self.options = {"model": tenant.partition("-")[0], **options}
        self.history = [{"role": "user", "content": f"Tidy the folder {uuid.uuid4().hex[:6]}."}]
        self.call = None

    def connect(self, url, **settings):
        return openai.OpenAI(base_url=f"{url}/v1", **settings)

    def turn(self, tool_result="done"):
        """The name of the provider that answered."""
        text = self.ask(next(self._clients), next(self._streams), tool_result)
        return text.removeprefix("Hello from ").removesuffix(".")


class ChatAgent(Agent):
    def ask(self, client, stream, result):
        if self.call:
            self.history.append({"role": "tool", "tool_call_id": self.call, "content": result})
        tools = [{"type": "function", "function": {"name": "ls", "parameters": _SCHEMA}}]
        asked = {"messages": self.history, "tools": tools, **self.options}
        if stream:
            with client.chat.completions.stream(**asked) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**asked).choices[0].message
        self.call = message.tool_calls[0].id
        call = {"id": self.call, "type": "function", "function": {"name": "ls", "arguments": "{}"}}
        call |= {key: value for key, value in message.tool_calls[0].model_extra.items() if key == "extra_content"}
        self.history.append({"role": "assistant", "content": message.content, "tool_calls": [call]})
        return message.content


class ResponsesAgent(Agent):
    """The provider holds its history."""

    def ask(self, client, stream, result):
        asked = {"input": self.history, "tools": [{"type": "function", "name": "ls", "parameters": _SCHEMA}]}
        if self.call:
            output = {"type": "function_call_output", "call_id": self.call, "output": result}
            asked |= {"input": [output], "previous_response_id": self.response_id}
        response = client.responses.create(**asked, **self.options, stream=stream)
        if stream:
            response = list(response)[-1].response
        self.response_id, self.call = response.id, response.output[-1].call_id
        return response.output_text


class StatelessResponsesAgent(Agent):
    """It sends its whole history, with encrypted reasoning, as Codex does."""

    def ask(self, client, stream, result):
        if self.call:
            self.history.append({"type": "function_call_output", "call_id": self.call, "output": result})
        asked = {"input": self.history, "tools": [{"type": "function", "name": "ls", "parameters": _SCHEMA}]}
        asked |= {"store": False, "include": ["reasoning.encrypted_content"]}
        response = client.responses.create(**asked, **self.options, stream=stream)
        if stream:
            response = list(response)[-1].response
        self.call = response.output[-1].call_id
        self.history += [item.model_dump(exclude_none=True) for item in response.output]
        return response.output_text


class MessagesAgent(Agent):
    def connect(self, url, **settings):
        return anthropic.Anthropic(base_url=url, **settings)

    def ask(self, client, stream, result):
        if self.call:
            block = {"type": "tool_result", "tool_use_id": self.call, "content": result}
            self.history.append({"role": "user", "content": [block]})
        asked = {"messages": self.history, "tools": [{"name": "ls", "input_schema": _SCHEMA}], "max_tokens": 2048}
        if stream:
            with client.messages.stream(**asked, **self.options) as events:
                message = events.get_final_message()
        else:
            message = client.messages.create(**asked, **self.options)
        self.call = message.content[-1].id
        blocks = [block.model_dump(exclude_none=True) for block in message.content]
        self.history.append({"role": "assistant", "content": blocks})
        return message.content[-2].text
