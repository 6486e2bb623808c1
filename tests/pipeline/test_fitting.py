"""A request is changed to what its tier accepts, and in nothing else."""

import asyncio
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decision.engine import decide
from decision.facts import Facts
from routed_extproc.ground.traffic import Incoming
from routed_extproc.serving.answers import answer
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.pipeline import Pipeline
from tests.support.bodies import CHAT, MESSAGES, RESPONSES
from tests.support.resources import compiled, resource, snapshot_of
from tests.support.service import as_yaml, tier

TOOLS = [{"type": "function", "function": {"name": "f"}}]
LIMIT = {"rename": {"max_tokens": "max_completion_tokens"}}


def resources(budget=None, **spec):
    only = tier("us", eu=False)
    only["spec"] |= spec
    efforts = {"enabled": True, "map": dict.fromkeys(("low", "medium", "high"), budget)} if budget else {}
    return as_yaml([only, resource("RoutingPolicy", "all", match={"modelAliases": ["auto"]}, reasoningBudget=efforts)])


def forwarded(pipeline, path, body):
    ruling = asyncio.run(pipeline.decide(Incoming("POST", path, (), body), Identity()))
    stored = msgspec.json.decode(msgspec.json.encode(ruling.facts), type=Facts)
    assert decide(pipeline.snapshot, stored, ruling.findings).decision == ruling.decision
    return answer(ruling).body or body


def sent(path, fields, budget=None, **spec):
    text = {"input": "Hi"} if path == RESPONSES else {"messages": [{"role": "user", "content": "Hi"}]}
    body = json.dumps({"model": "auto", **text, **fields}).encode()
    arrived = json.loads(forwarded(Pipeline(snapshot_of(resources(budget, **spec))), path, body))
    return {key: value for key, value in arrived.items() if key not in ("model", *text)}


def effort(path, value):
    holder = {CHAT: None, RESPONSES: "reasoning", MESSAGES: "output_config"}[path]
    return {} if value is None else {holder: {"effort": value}} if holder else {"reasoning_effort": value}


@pytest.mark.parametrize(
    ("path", "spec", "budget", "expected"),
    [
        (CHAT, {}, "low", "low"),
        (CHAT, {}, "none", None),
        (CHAT, {"efforts": []}, "high", None),
        (CHAT, {"efforts": ["none"]}, "high", None),
        (CHAT, {"efforts": ["none", "high"]}, "none", "none"),
        (CHAT, {"efforts": ["none", "high"]}, "low", "none"),
        (CHAT, {"efforts": ["none", "high"]}, "medium", "high"),
        (CHAT, {"parameters": {"drop": ["reasoning_effort"]}}, "high", None),
        (RESPONSES, {"parameters": {"drop": ["reasoning"]}}, "high", None),
        (MESSAGES, {"efforts": ["none", "high"]}, "low", "high"),
        (MESSAGES, {"gatewayModel": "eu.anthropic.claude-haiku-4-5-20251001-v1:0"}, "low", None),
        (MESSAGES, {"gatewayModel": "claude-sonnet-4-20250514"}, "low", None),
        (MESSAGES, {"gatewayModel": "anthropic/claude-sonnet-4.6"}, "low", "low"),
        (MESSAGES, {"gatewayModel": "claude-haiku-5-5"}, "low", "low"),
        (MESSAGES, {"gatewayModel": "claude-haiku-4-5", "efforts": ["low"]}, "low", "low"),
        (CHAT, {"gatewayModel": "mistral-small-latest"}, "medium", "high"),
        (CHAT, {"gatewayModel": "magistral-medium-latest"}, "medium", "high"),
        (CHAT, {"gatewayModel": "magistral-medium-2509"}, "high", None),
        (CHAT, {"gatewayModel": "gpt-4.1-mini"}, "high", None),
        (CHAT, {"gatewayModel": "grok-4-0709"}, "high", None),
        (RESPONSES, {"gatewayModel": "gpt-5.4-pro"}, "low", "medium"),
    ],
)
def test_a_budget_becomes_an_effort_that_the_model_takes(path, spec, budget, expected):
    assert sent(path, {}, budget, **spec) == effort(path, expected)


@pytest.mark.parametrize(
    ("path", "spec", "others", "asked", "expected"),
    [
        (CHAT, {"efforts": ["none", "high"]}, {}, "low", "high"),
        (CHAT, {"efforts": ["none", "high"]}, {"model": "us-model"}, "minimal", "none"),
        (CHAT, {"efforts": ["low", "high"]}, {}, "none", "low"),
        (CHAT, {"efforts": ["low", "high"]}, {"tools": TOOLS}, "none", None),
        (CHAT, {"efforts": ["low", "high"]}, {}, "default", "default"),
        (CHAT, {"efforts": []}, {}, "default", None),
        (RESPONSES, {"efforts": ["low", "high"]}, {}, "xhigh", "high"),
        (MESSAGES, {"efforts": []}, {"model": "us-model"}, "max", None),
        (MESSAGES, {"gatewayModel": "claude-haiku-4-5"}, {}, "high", None),
        (MESSAGES, {"gatewayModel": "claude-haiku-4-5"}, {"model": "claude-haiku-4-5"}, "high", "high"),
    ],
)
def test_a_callers_effort_gives_way_to_one_that_the_model_takes(path, spec, others, asked, expected):
    kept = {key: value for key, value in others.items() if key != "model"}
    assert sent(path, others | effort(path, asked), "low", **spec) == kept | effort(path, expected)


@pytest.mark.parametrize(
    ("path", "rules", "before", "after"),
    [
        (CHAT, LIMIT, {"max_tokens": 9000}, {"max_completion_tokens": 500}),
        (CHAT, LIMIT, {"max_tokens": 9000, "max_completion_tokens": 7}, {"max_completion_tokens": 7}),
        (CHAT, LIMIT, {"max_completion_tokens": None, "max_tokens": 9}, {"max_completion_tokens": 9}),
        (CHAT, LIMIT, {"max_tokens": 9, "max_completion_tokens": -1}, {"max_completion_tokens": 9}),
        (MESSAGES, LIMIT, {"max_tokens": 9}, {"max_tokens": 9}),
        ("/v1/completions", LIMIT, {"max_tokens": 9}, {"max_tokens": 9}),
        (CHAT, {"byApi": {"chat": {"rename": {"seed": "random_seed"}}}}, {"seed": 1}, {"random_seed": 1}),
        (MESSAGES, {"byApi": {"chat": {"drop": ["top_k"]}}}, {"top_k": 1}, {"top_k": 1}),
        (RESPONSES, {"drop": ["text.verbosity"]}, {"text": {"verbosity": "low"}}, {}),
    ],
)
def test_parameters_are_dropped_and_renamed(path, rules, before, after):
    assert sent(path, before, parameters=rules, maxOutputTokens=500) == after


@pytest.fixture(scope="module")
def strict():
    rules = {"drop": ["top_k", "thinking", "reasoning.summary"], "rename": {"max_tokens": "max_output_tokens"}}
    spec = {"parameters": rules, "maxOutputTokens": 500, "efforts": ["low"]}
    return Pipeline(snapshot_of(resources("high", **spec)))


_MEMBERS = (
    ['"top_k" : 1'],
    ['"max_\\u0074okens"\t: 9000'],
    ['"max_output_tokens":null', '"max_output_tokens": 8000'],
    ['"thinking":{"budget_tokens":4000}'],
    [
        '"reasoning":{ "summary":"auto" }',
        '"reasoning":{"summary":1, "effort":"max"}',
        '"reasoning":{"a":1,"summary":1}',
    ],
)
_KEPT = ('"model":"auto"', '"input" :"\\ud83d top_k"', '"x": 1.0E+2')


@given(st.tuples(*(st.sampled_from([None, *each]) for each in _MEMBERS)), st.randoms())
def test_edits_never_collide_and_leave_other_bytes_alone(strict, chosen, random):
    members = [*_KEPT, *filter(None, chosen)]
    random.shuffle(members)
    arrived = forwarded(strict, RESPONSES, ("{ " + " ,\n".join(members) + " }").encode()).decode()
    fields = json.loads(arrived)
    assert all(each in arrived for each in _KEPT[1:])
    assert fields.keys() <= {"model", "input", "x", "reasoning", "max_output_tokens"}
    assert "summary" not in fields.get("reasoning", {})
    assert fields.get("reasoning", {}).get("effort", "low") == "low"
    assert not chosen[1] or fields["max_output_tokens"] == 500


_RELIED_ON = "model messages input tools tool_choice stream store previous_response_id api_base provider fallbacks"


@pytest.mark.parametrize("name", [*_RELIED_ON.split(), "max_tokens", "extra_body", "Store", "text.format", "tools.x"])
def test_what_a_check_relies_on_cannot_be_touched(name):
    for rules in ({"drop": [name]}, {"rename": {name: "other"}}, {"byApi": {"chat": {"rename": {"other": name}}}}):
        assert compiled(resources(parameters=rules)).snapshot is None


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"parameters": {"rename": {"max_tokens": "n_predict"}}}, "renamed only to"),
        ({"parameters": {"byApi": {"messages": LIMIT}}}, "use max_tokens"),
        ({"parameters": {"byApi": {"chat": {"dorp": ["a"]}}}}, "did you mean 'drop'"),
        ({"parameters": {"rename": {"a": "b", "b": "c"}}}, "contradict"),
        ({"parameters": {"byApi": {"responses": {"drop": ["store"]}}}}, "Responses keeps"),
        ({"parameters": {"rename": {"a": "n"}}}, "the router reads it"),
        ({"parameters": {"drop": ["a"], "rename": {"b": "a"}}}, "contradict"),
        ({"efforts": ["High"]}, "did you mean 'high'"),
        ({"efforts": ["high"], "capabilities": ["chat"]}, "add it to spec.capabilities"),
    ],
)
def test_slips_are_explained(spec, words):
    assert words in "\n".join(map(str, compiled(resources(**spec)).diagnostics))
