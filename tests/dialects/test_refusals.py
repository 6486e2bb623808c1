import gzip
import json
import tracemalloc

import pytest
import zstandard

from routed_extproc.dialects import inflates
from routed_extproc.dialects.limits import MAX_VALUES
from routed_extproc.ground.traffic import Incoming
from tests.support.bodies import CHAT, EMBEDDINGS, MESSAGES, RESPONSES, assistant, tool_use, user

BODY = b'{"model":"auto","messages":[{"role":"user","content":"Hello there"}]}'
CODINGS = pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])


def peak_memory(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"model":"auto","messages":"PRIVATE', "cut off"),
        (b'{"model":"auto"} PRIVATE', "not valid JSON"),
        (b'{"model":"auto","a":"PRIVATE\xff"}', "UTF-8"),
        (b'{"model":"auto","a":"PRIVATE\\ud8zz"}', "not valid JSON"),
        ('{"model":"PRIVATE"}'.encode("utf-16"), "UTF-8"),
        (b'{"model":"auto","a":[{"PRIVATE":1,"PRIVAT\\u0045":2}]}', "repeats a key"),
        (b'{"model":"auto","a":"\\ud83d","PRIVATE":1,"PRIVATE":2}', "repeats a key"),
        (b'{"model":"auto","Model":"PRIVATE"}', "letter case"),
        (b'{"model":"auto","messages":[{"role":"system","ROLE":"PRIVATE"}]}', "letter case"),
        (b'{"model":"auto","PRIVATE":NaN}', "NaN"),
        (b'{"model":"auto","PRIVATE":-Infinity}', "Infinity"),
        (b'{"model":"auto","a":' + b"9" * 1001 + b"}", "digits"),
        (b'{"model":"auto","a":' + b"9" * 5000 + b"}", "digits"),
        (b'["PRIVATE"]', "not an object"),
        (b'{"messages":"PRIVATE"}', "names no model"),
        (b'{"model":["PRIVATE"]}', "names no model"),
        (b'{"model":"PRIVATE\\r\\n"}', "control character"),
        (b'{"model":"' + b"PRIVATE" * 40 + b'"}', "longer than 256"),
        (json.dumps({"model": "auto", "models": [f"PRIVATE{n}" for n in range(33)]}).encode(), "more than 32"),
        (b"[" * 100_000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_without_quoting_it(refusal, body, cause):
    refused = refusal(body)
    assert refused.problem.status == 400
    assert cause in refused.message
    assert "PRIVAT" not in f"{refused.response().body} {refused.__context__} {refused.__cause__}"


@pytest.mark.parametrize("body", [b'{"a":1,"a":2}', b'{"a":NaN}', b'{"MODEL":"a"}', b"[" * 129 + b"]" * 129])
def test_ambiguous_json_is_refused_on_any_path(refusal, body):
    assert refusal(body, "/v1/other").problem.status == 400


@pytest.mark.parametrize("path", ["/v1/a%0D%0Ab", "/" + "a" * 2048, f"/deployments/{'m' * 257}/embeddings"])
def test_a_path_that_cannot_be_recorded_is_refused(refusal, path):
    assert refusal(BODY, path).problem.status == 400


def depth_of(value):
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if members is None else 1 + max(map(depth_of, members), default=0)


@pytest.mark.parametrize("wrap", [lambda value: [value], lambda value: {"content": value}])
@pytest.mark.parametrize("core", [[], {}])
@pytest.mark.parametrize(
    ("path", "place"),
    [
        (CHAT, lambda value: {"vendor": value}),
        (CHAT, lambda value: {"messages": value}),
        (CHAT, lambda value: {"messages": [user([{"type": "image_url", "image_url": {"url": value}}])]}),
        (CHAT, lambda value: {"messages": [assistant(None, tool_calls=value)]}),
        (MESSAGES, lambda value: {"messages": [assistant([tool_use(value)])]}),
        (MESSAGES, lambda value: {"system": [{"type": "document", "source": {"type": "content", "content": value}}]}),
        (RESPONSES, lambda value: {"prompt": {"variables": {"a": value}}}),
        (RESPONSES, lambda value: {"conversation": {"id": "conv_1", "a": value}}),
        (EMBEDDINGS, lambda value: {"input": value}),
    ],
)
def test_nesting_ends_at_128_levels(reading, refusal, path, place, core, wrap):
    while depth_of(place(core)) < 128:
        core = wrap(core)
    assert reading(place(core), path).facts.model == "auto"
    assert "128 levels" in refusal(place(wrap(core)), path).message


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        (r"a\ud83d", "a\ufffd"),
        (r"\uDE00\ud83d\ude00\ud83d\ud83d\ude00", "\ufffd😀\ufffd😀"),
        (r"\\ud83d\ude00\\\ud83d", "\\ud83d\ufffd\\\ufffd"),
    ],
)
def test_half_an_emoji_is_accepted(reading, sent, text):
    assert tuple(reading(BODY.replace(b"Hello there", sent.encode())).texts.user_turns) == (text.encode(),)


@pytest.mark.parametrize("value", [b"0,", b"[],", b'"",', b'{"\\"":"\\\\"},'])
def test_too_many_values_are_refused_before_they_are_parsed(refusal, value):
    body = b'{"model":"auto","a":[' + value * (8_000_000 // len(value)) + b"0]}"
    refused, memory = peak_memory(lambda: refusal(body))
    assert refused.problem.status == 413
    assert memory < len(body)


def test_commas_in_text_and_a_full_batch_of_token_ids_are_within_the_limit(reading):
    table = '"a",\\[{' * MAX_VALUES
    assert tuple(reading({"messages": [user(table)]}).texts.user_turns) == (table.encode(),)
    assert reading({"input": [[1234] * 3000] * 100}, EMBEDDINGS).facts.input_tokens == 300_000


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"messages": [{}] * 100_001}, "messages"),
        ({"messages": [user("\\" * 1_000_001)]}, "backslashes"),
        ({"messages": [user("\ud83d" * 10_001)]}, "surrogate"),
    ],
)
def test_other_limits(refusal, body, cause):
    refused = refusal(body)
    assert refused.problem.status == 413
    assert cause in refused.message


def test_a_large_image_is_copied_only_for_the_parser_and_by_it(reading):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 2_000_000}}
    body = json.dumps({"model": "auto", "messages": [user([image])]}).encode()
    result, memory = peak_memory(lambda: reading(body))
    assert result.body is body
    assert memory < 2.2 * len(body)


@CODINGS
def test_a_compressed_body_reads_like_a_plain_one(reading, coding, compress):
    headers = [("content-encoding", f"identity, {coding.upper()}")]
    assert reading(compress(BODY), headers=headers, limit=200).body == BODY
    assert reading(compress(BODY[:20]) + compress(BODY[20:]), headers=headers).facts == reading(BODY).facts
    large = BODY.replace(b"there", json.dumps(list(range(400_000))).encode())
    assert reading(compress(large) + compress(b" "), headers=headers, limit=len(large) + 1).body == large + b" "


@CODINGS
def test_a_damaged_compressed_body_is_refused(refusal, coding, compress):
    for body in (BODY, compress(BODY)[:-1], compress(BODY) + b"garbage", compress(BODY) + b"\0"):
        assert refusal(body, headers=[("content-encoding", coding)]).problem.status == 400


@CODINGS
def test_a_bomb_is_refused_near_the_limit(refusal, coding, compress):
    bomb, headers = compress(bytes(64 << 20)), [("content-encoding", coding)]
    refused, memory = peak_memory(lambda: refusal(bomb, headers=headers, limit=1 << 20))
    assert refused.problem.status == 413
    assert memory < 20 << 20
    assert refusal(compress(b"") * 2000, headers=headers).problem.status == 413


def test_the_size_limit_is_exact(reading, refusal):
    assert reading(BODY, limit=len(BODY)).body == BODY
    assert refusal(BODY, limit=len(BODY) - 1).problem.status == 413


@pytest.mark.parametrize("codings", [["br"], ["gzip, gzip"], ["gzip", "zstd"]])
def test_other_encodings_are_refused(refusal, codings):
    assert refusal(BODY, headers=[("content-encoding", coding) for coding in codings]).problem.status == 415


def test_inflates():
    assert inflates(Incoming("POST", CHAT, (("content-encoding", "zstd"),)))
    assert not inflates(Incoming("POST", CHAT, (("content-encoding", "identity"),)))


def test_a_prompt_passed_as_the_model_is_refused_and_so_never_recorded(reading, refusal):
    refused = refusal({"model": "Write to Anna about her overdue rent"})
    assert (refused.problem.status, refused.param) == (400, "model")
    assert "Anna" not in refused.message
    assert reading({"model": "Llama 3 70B (EU)"}).facts.model == "Llama 3 70B (EU)"
