import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routed_extproc.dialects import read
from tests.support import bodies
from tests.support.bodies import MESSAGES, PNG, RESPONSES, assistant, text_block, tool_call, tool_result, tool_use, user

IBAN = "AT611904300234573201"
CARD = "5555555555554444"
EVERY_PATH = (*bodies.KNOWN_PATHS, bodies.UNKNOWN_PATH)


def stands_alone(planted, text):
    return re.search(rf"(?<![\w\\]){re.escape(planted)}(?!\w)", text) is not None


def text_of(request):
    return b"\n".join(segment.text for segment in bodies.segments_of(read(request.incoming(), 1 << 25))).decode()


@settings(max_examples=600)
@given(st.data(), st.sampled_from([IBAN, "nl02abna0123456789", "zoë@example.net", "+43 660 1234567"]))
def test_a_planted_string_is_always_scanned(data, planted):
    assert stands_alone(planted, text_of(data.draw(bodies.requests_with(planted, paths=EVERY_PATH))))


def test_every_position_is_scanned():
    assert [request for request in bodies.in_every_position(IBAN) if IBAN not in text_of(request)] == []


@given(bodies.requests_with("CHOSEN", paths=EVERY_PATH))
def test_positions_and_facts_hold_nothing_of_the_callers(sent):
    result = read(sent.incoming(), 1 << 25)
    assert all(re.fullmatch(r"[a-z_]+(\[\d+])?", part.where) for part in result.texts.parts)
    assert "CHOSEN" not in repr(result)
    assert set(result.texts.user_turns) <= {segment.text for segment in bodies.segments_of(result)}


@pytest.mark.parametrize(
    "arguments",
    [
        f'{{"to": "account\\n{IBAN}\\ttoday"}}',
        f'{{"to": "account\\n{IBAN}',
        f'{{"to": "\\u0041{IBAN[1:]}", "to": "nobody"}}',
        f'{{"to": "\\ud83d\\n{IBAN}"}}',
        json.dumps({"body": json.dumps({"to": f"account\n{IBAN}"})})[:-4],
        f"x\\u005cn{IBAN}",
        "[" * 150 + f'"\\n{IBAN}"' + "]" * 150,
        json.dumps({"padding": "x" * (1 << 20), "to": f"account\n{IBAN}"}),
    ],
    ids=["whole", "cut", "repeated key", "half emoji", "twice and cut", "escaped backslash", "deep", "long"],
)
def test_escapes_in_inner_json_hide_nothing(scanned, arguments):
    assert stands_alone(IBAN, scanned({"messages": [assistant(None, tool_calls=[tool_call(arguments)])]}))


def test_a_backslash_that_is_no_escape_takes_no_letter(scanned):
    assert "nl02abna0123456789" in scanned({"messages": [{"role": "tool", "content": "D:\\nl02abna0123456789"}]})


@pytest.mark.parametrize("number", [CARD, f"{CARD}.0", "5.555555555554444e15"])
@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (bodies.CHAT, '"metadata":{"card":%s}'),
        (bodies.CHAT, '"messages":[{"role":"user","content":%s}]'),
        (bodies.EMBEDDINGS, '"input":[12,%s]'),
        (MESSAGES, '"messages":[{"role":"assistant","content":[{"type":"tool_use","input":{"n":[%s]}}]}]'),
    ],
)
def test_a_number_is_text(scanned, path, fields, number):
    assert CARD in scanned(f'{{"model":"auto",{fields % number}}}'.encode(), path).split("\n")


def test_a_key_stands_right_before_its_value(scanned):
    record = {"name": "Ida Berg", "phone": 6601234567}
    for message in (assistant([tool_use(record)]), user([tool_result(record)])):
        assert "name\nIda Berg\nphone\n6601234567" in scanned({"messages": [message]}, MESSAGES)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (MESSAGES, user([{"type": "redacted_thinking", "data": IBAN}])),
        (MESSAGES, user([tool_result([{"type": "web_search_result", "encrypted_content": IBAN}])])),
        (MESSAGES, assistant([{"type": "text", "text": "", "signature": IBAN}])),
        (MESSAGES, assistant([{"type": "thinking", "thinking": "", "signature": "c2ln", "Signature": IBAN}])),
        (MESSAGES, assistant([{"type": "thinking", "signature": [IBAN]}])),
        (MESSAGES, assistant([{"type": "redacted_thinking", "data": f"pay {IBAN}"}])),
        (MESSAGES, assistant([tool_use({"type": "image", "source": {"type": "base64", "data": IBAN}})])),
        (MESSAGES, user([{"type": "image", "source": {"type": "text", "data": IBAN}}])),
        (MESSAGES, user([{"type": "text", "source": {"type": "base64", "data": IBAN}}])),
        (MESSAGES, user([{"type": "document", "Source": {"Type": "text", "DATA": IBAN}}])),
        (bodies.CHAT, assistant([{"type": "redacted_thinking", "data": IBAN}])),
        (bodies.CHAT, user([{"type": "image_url", "text": IBAN}])),
        (bodies.CHAT, user([{"type": "image_url", "image_url": {"url": f"data:text/plain,{IBAN}"}}])),
        (bodies.CHAT, user([{"type": "image_url", "image_url": f"data:image/png;name={IBAN};base64,{PNG}"}])),
        (bodies.CHAT, user([{"type": IBAN}])),
        (bodies.CHAT, user([{"type": [IBAN], "text": "hi"}])),
        (bodies.CHAT, {"role": IBAN, "content": "hi"}),
        (bodies.CHAT, {"role": "user", "content": "hi", "Content": IBAN}),
        (RESPONSES, user([{"type": "reasoning", "encrypted_content": IBAN}])),
        (RESPONSES, {"type": "reasoning", "role": "user", "encrypted_content": IBAN}),
        (RESPONSES, {"type": "item_reference", "id": "msg_1", "content": IBAN}),
    ],
)
def test_a_false_type_or_position_hides_nothing(scanned, path, message):
    assert IBAN in scanned({"input" if path == RESPONSES else "messages": [message]}, path)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (RESPONSES, {"input": [{"type": "reasoning", "summary": [], "encrypted_content": f"gA-{CARD}-=="}]}),
        (RESPONSES, {"input": [{"type": "compaction", "encrypted_content": CARD}, {"id": f"msg_{CARD}"}]}),
        (RESPONSES, {"previous_response_id": f"resp_{CARD}", "conversation": {"id": f"conv_{CARD}"}}),
        (MESSAGES, {"messages": [assistant([{"type": "thinking", "thinking": "", "signature": CARD}])]}),
        (MESSAGES, {"messages": [assistant([{"type": "redacted_thinking", "data": CARD}])]}),
        (
            MESSAGES,
            {
                "messages": [
                    assistant(
                        [
                            {
                                "type": "web_search_tool_result",
                                "content": [{"type": "web_search_result", "encrypted_content": CARD}],
                            }
                        ]
                    )
                ]
            },
        ),
    ],
)
def test_what_the_provider_issued_is_neither_scanned_nor_uninspected(reading, scanned, path, fields):
    assert CARD not in scanned(fields, path)
    assert reading(fields, path).facts.uninspected == ()


def test_a_remote_url_is_scanned_decoded(scanned):
    image = {"type": "image", "source": {"type": "url", "url": "https://example.net/ida%40example.net.png"}}
    assert "ida@example.net" in scanned({"messages": [user([image])]}, MESSAGES)


def test_text_is_sorted_by_who_wrote_it(reading, scanned):
    document = {"type": "document", "source": {"type": "text", "data": "<document>"}}
    fields = {
        "system": "<operator>",
        "tools": [{"name": "note", "description": "<definition>"}],
        "messages": [
            user([text_block("<system-reminder>No tasks.</system-reminder>"), text_block("First."), document]),
            assistant([text_block("<answer>"), tool_use({"a": "<argument>"})]),
            user([tool_result([text_block("<result>")])]),
            {**user("Second."), "name": "<name>"},
        ],
    }
    expected = {
        "system": ["<operator>"],
        "other": ["<definition>"],
        "user": ["<system-reminder>", "<name>"],
        "assistant": ["<answer>", "<argument>"],
        "tool": ["<document>", "<result>"],
    }
    assert {s: re.findall(r"<[a-z-]+>", scanned(fields, MESSAGES, source=s)) for s in expected} == expected
    assert tuple(reading(fields, MESSAGES).texts.user_turns) == (b"First.", b"Second.")


def test_the_result_of_a_hosted_tool_is_tool_output(scanned):
    call = {"type": "mcp_call", "arguments": "<argument>", "output": "<result>"}
    assert scanned({"input": [call]}, RESPONSES, source="tool") == "<result>"


def test_keys_in_another_case_are_read_as_go_reads_them(reading):
    result = reading({"MEſſAGES": [{"Role": "user", "Content": [{"Type": "image_url"}, {"TEXT": "Hello."}]}]})
    assert tuple(result.texts.user_turns) == (b"Hello.",)
    assert result.facts.uninspected == ("image",)


def test_the_keys_of_a_tool_call_are_no_cue(scanned):
    call = tool_call("{}") | {"index": 0}
    assert scanned({"messages": [assistant(None, tool_calls=[call])]}, source="assistant").split("\n") == [
        *(call["id"], call["function"]["name"], "{}", "index", "0")
    ]


@pytest.mark.parametrize("written", [repr, ascii, lambda text: repr(text.encode()), lambda text: repr(repr(text))])
def test_pythons_escapes_hide_nothing(scanned, written):
    text = "Müller: NL91\xa0ABNA\xa00417\xa01643\xa000"
    assert text in scanned({"messages": [{"role": "tool", "tool_call_id": "1", "content": written(text)}]})
