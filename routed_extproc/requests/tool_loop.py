"""A quicker reading of the few shapes that make up nearly all of an agent's history.

Each function takes a message only if it has exactly the expected keys and types, and leaves the tally alone otherwise.
The general reader finds the same facts and text in these shapes, apart from the API's own keys. A test checks that.
"""

from classifiers.lanes import pause
from classifiers.texts import Source
from decision.vocabulary import Capability
from routed_extproc.requests.blocks import BLOCK_DEPTH
from routed_extproc.requests.parsing import Json
from routed_extproc.requests.strings import flatten
from routed_extproc.requests.tally import TOKENS_PER_MESSAGE, Tally, json_tokens, tokens_of

_ASSISTANT, _TOOLS = Source.ASSISTANT, Capability.TOOLS


def read_tool_step(message: dict[str, Json], where: str, tally: Tally) -> bool:
    """Read a message that calls tools or returns their output. False if it needs the general reader."""
    role, size = message.get("role"), len(message)
    try:
        if role == "assistant":
            if size == 2:
                return _tool_uses(message["content"], where, tally)
            return size == 3 and _tool_calls(message["content"], message["tool_calls"], where, tally)
        if role == "user":
            return size == 2 and _tool_result(message["content"], where, tally)
        if role == "tool":
            return size == 3 and _output(message["content"], message["tool_call_id"], where, tally)
        if message["type"] == "function_call":
            return size == 4 and _function_call(message, where, tally)
        is_output = size == 3 and message["type"] == "function_call_output"
        return is_output and _output(message["output"], message["call_id"], where, tally)
    except KeyError:
        return False


def _output(output: Json, call_id: Json, where: str, tally: Tally) -> bool:
    if type(output) is not str or type(call_id) is not str:
        return False
    tally.needs.add(_TOOLS)
    tally.tokens += TOKENS_PER_MESSAGE
    tally.add_output(where, output, call_id)
    return True


def _tool_result(content: Json, where: str, tally: Tally) -> bool:
    if type(content) is not list or len(content) != 1 or type(block := content[0]) is not dict:
        return False
    is_result = block["type"] == "tool_result" and len(block) == 3 + (type(block.get("is_error")) is bool)
    return is_result and _output(block["content"], block["tool_use_id"], where, tally)


def _tool_calls(content: Json, calls: Json, where: str, tally: Tally) -> bool:
    if not calls or type(calls) is not list or not (content is None or type(content) is str):
        return False
    strings = [content or ""]
    tokens = TOKENS_PER_MESSAGE + tokens_of(strings)
    for call in calls:
        pause()
        if type(call) is not dict or len(call) != 3 or call["type"] != "function":
            return False
        function = call["function"]
        if type(function) is not dict or len(function) != 2:
            return False
        call_id, name, arguments = call["id"], function["name"], function["arguments"]
        if not (type(call_id) is type(name) is type(arguments) is str):
            return False
        strings += (call_id, name, arguments)
        tokens += json_tokens(call)
    return _called(strings, tokens, where, tally)


def _tool_uses(content: Json, where: str, tally: Tally) -> bool:
    if type(content) is not list:
        return False
    said: list[str] = []
    details: list[str] = []
    tokens = TOKENS_PER_MESSAGE
    for block in content:
        pause()
        if type(block) is not dict:
            return False
        if len(block) == 2 and block["type"] == "text" and type(block["text"]) is str:
            said.append(block["text"])
        elif len(block) == 4 and block["type"] == "tool_use" and type(block["id"]) is type(block["name"]) is str:
            details += (block["id"], block["name"])
            flatten(block["input"], details, BLOCK_DEPTH + 1)
            tokens += json_tokens(block)
        else:
            return False
    return bool(details) and _called(said + details, tokens + tokens_of(said), where, tally)


def _function_call(item: dict[str, Json], where: str, tally: Tally) -> bool:
    call_id, name, arguments = item["call_id"], item["name"], item["arguments"]
    if not (type(call_id) is type(name) is type(arguments) is str):
        return False
    return _called([call_id, name, arguments], json_tokens(item), where, tally)


def _called(strings: list[str], tokens: int, where: str, tally: Tally) -> bool:
    tally.needs.add(_TOOLS)
    tally.has_assistant_turn = True
    tally.tokens += tokens
    tally.add_text(_ASSISTANT, where, strings)
    return True
