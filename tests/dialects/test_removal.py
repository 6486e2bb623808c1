"""What is left of a history once another tier's reasoning has gone, in each form that providers and gateways use."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers.memory import TenantMemory
from routed_extproc.dialects import read
from routed_extproc.ground.traffic import Incoming
from tests.support.bodies import CHAT, MESSAGES, RESPONSES, assistant, text_block, user

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2/n"}
REDACTED = {"type": "redacted_thinking", "data": "c2ln"}
TEXT, USE = text_block("Look."), {"type": "tool_use", "id": "t", "name": "f", "input": {"thought_signature": "mine"}}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
GOOGLE = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
LITELLM = {"provider_specific_fields": {"thought_signature": "c2ln"}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gA"}
FUNCTION = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "id": "fco_1", "call_id": "c", "output": "done"}
SAID = {"type": "message", **assistant([text_block("Look.", "output_text")])}


def moved(path, history, foreign=(True,), model="m", memory=None, indent=None):
    field = "input" if path == RESPONSES else "messages"
    body = json.dumps({"model": "auto", field: history}, indent=indent).encode()
    reading = read(Incoming("POST", path, (), body), 2**20, memory)
    return json.loads(reading.edited(reading.moved_to(model, list(foreign))))[field]


def calling(*calls, **fields):
    return assistant(None, tool_calls=list(calls), **fields)


def result(call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": "a__thought__b"}


@pytest.mark.parametrize(
    ("path", "sent", "left"),
    [
        (MESSAGES, [assistant([THINKING, REDACTED, TEXT, THINKING, USE])], [assistant([TEXT, USE])]),
        (MESSAGES, [assistant([{**THINKING, "signature": ""}, USE])], [assistant([USE])]),
        (MESSAGES, [assistant([THINKING]), user("Go on.")], [user("Go on.")]),
        (MESSAGES, [assistant([REDACTED, text_block("\n")])], []),
        (MESSAGES, [assistant([{**USE, "provider_specific_fields": {"signature": "c2ln"}}])], [assistant([USE])]),
        (CHAT, [calling(CALL | GOOGLE, CALL)], [calling(CALL, CALL)]),
        (CHAT, [assistant("Look.", **GOOGLE)], [assistant("Look.")]),
        (CHAT, [assistant(None, **GOOGLE)], []),
        (CHAT, [calling({**CALL, "function": CALL["function"] | LITELLM, **LITELLM})], [calling(CALL)]),
        (CHAT, [calling(CALL, thinking_blocks=[THINKING], reasoning_items=[REASONING])], [calling(CALL)]),
        (CHAT, [calling(CALL, reasoning_details=[{"type": "reasoning.encrypted", "data": "gA"}])], [calling(CALL)]),
        (CHAT, [calling(CALL, provider_specific_fields={"thought_signatures": ["a"], "b": None})], [calling(CALL)]),
        (
            CHAT,
            [calling(CALL, provider_specific_fields={"thinking_blocks": [THINKING], "b": 1})],
            [calling(CALL, provider_specific_fields={"b": 1})],
        ),
        (CHAT, [assistant([THINKING], tool_calls=[CALL])], [{"role": "assistant", "tool_calls": [CALL]}]),
        (CHAT, [calling({**CALL, "id": "c__thought__c2/n"}), result("c__thought__c2/n")], [calling(CALL), result("c")]),
        (RESPONSES, [REASONING, SAID | {"id": "m"}, FUNCTION | {"id": "f"}, OUTPUT], [SAID, FUNCTION, OUTPUT]),
        (RESPONSES, [SAID | {"id": "m"}, {"type": "reasoning", "id": "rs_1", "summary": []}], [SAID]),
        (RESPONSES, [REASONING, {"type": "web_search_call", "id": "ws_1", "status": "completed"}, SAID], [SAID]),
    ],
)
def test_the_state_goes_and_all_else_stays(path, sent, left):
    assert moved(path, [user("Tidy up."), *sent]) == [user("Tidy up."), *left]


def test_gemini_gets_its_placeholder_for_a_call_that_another_tier_signed():
    waived = CALL | {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
    history = [calling(waived), result("c"), calling(CALL | GOOGLE, **GOOGLE)]
    assert moved(CHAT, history, model="gemini-3-pro") == [calling(waived), result("c"), calling(waived)]


@given(st.lists(st.sampled_from([True, False, None]), min_size=1, max_size=6), st.sampled_from([None, 2]))
def test_only_the_foreign_answers_change_with_any_memory(answers, indent):
    sent, left, memory = [], [], TenantMemory()
    for is_foreign in answers:
        items = [*([] if is_foreign is None else [REASONING]), {"id": "f", **FUNCTION}, OUTPUT]
        sent += items
        left += [FUNCTION, OUTPUT] if is_foreign else items
    foreign = [each for each in answers if each is not None]
    for _ in range(2):
        assert moved(RESPONSES, sent, foreign, memory=memory, indent=indent) == left
