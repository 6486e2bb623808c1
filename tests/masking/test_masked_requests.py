import asyncio
import base64
import json
import re
from itertools import count
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifiers.heuristic import Heuristics
from classifiers.texts import Texts
from decision.vocabulary import Entity
from routed_extproc.dialects import parts
from routed_extproc.ground.traffic import Incoming
from routed_extproc.live.embedded import EmbeddedStore
from routed_extproc.live.signals import Signals
from routed_extproc.masking import placeholders
from routed_extproc.masking.placeholders import SHAPE
from routed_extproc.masking.values import Values
from routed_extproc.offline.inputs import post
from routed_extproc.offline.router import OfflineRouter
from routed_extproc.serving import pipeline
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.router import Router
from tests.support.resources import resource, snapshot_of

EMAIL, PASSWORD, CARD = "anna.devries@gmail.com", "Tr0ub4dor&3xq", "4539578763621486"
CHAT, COMPLETIONS, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages"
TICKET = r"TCK-\d{6}"


def tier(name, price, **sovereignty):
    spec = {
        "gatewayModel": f"{name}-model",
        "contextWindow": 9_000_000,
        "cost": {"inputPerMillion": price, "outputPerMillion": price},
        "capabilities": ["chat", "tools", "reasoning", "json"],
        "apis": ["chat", "completions", "responses", "messages"],
        "sovereignty": sovereignty,
        "parameters": {"drop": ["safety_identifier"]},
    }
    return resource("ModelTier", name, spec)


def data_class(name, rank, entities, **more):
    detection = {"piiEntities": entities, "maskable": entities + more.get("patterns", []), **more}
    return resource("DataClass", name, {"rank": rank, "detection": detection})


RESOURCES = [
    data_class(
        "personal", 1, ["EMAIL", "CREDIT_CARD", "IBAN"], patterns=[TICKET], ignore={"emailDomains": ["acme.nl"]}
    ),
    data_class("secret", 2, ["SECRET"]),
    tier("eu", 9, jurisdiction="EU", operatorControl="eu-entity", allowedDataClasses=["personal", "secret"]),
    tier("uk", 5, jurisdiction="OTHER", operatorControl="us-entity", allowedDataClasses=["personal"]),
    tier("us", 1, jurisdiction="US", operatorControl="us-entity"),
    resource("RoutingPolicy", "main", {"match": {"modelAliases": ["auto"]}, "masking": True}),
]
SNAPSHOT = snapshot_of(json.dumps(RESOURCES))


class Served:
    def __init__(self, run):
        self.run = run
        self.router = Router(Identity("header"), signals=Signals(EmbeddedStore(None), "the fleet's key"))
        run(self.router.install(SNAPSHOT))

    def send(self, body, *headers, path=CHAT, restorable=True):
        written = body if isinstance(body, bytes) else json.dumps({"model": "auto", **body}).encode()
        return self.run(self.router.handle(Incoming("POST", path, headers, written, restorable=restorable)))


@pytest.fixture(scope="module")
def routers():
    with asyncio.Runner() as runner:
        yield Served(runner.run), Served(runner.run)


@pytest.fixture(scope="module")
def send(routers):
    """Unless a session is given, each request has its own, so that it keeps no tier from another test's."""
    sessions = (("x-routed-session", str(number)) for number in count())
    return lambda body, *headers, **more: routers[0].send(body, *dict([next(sessions), *headers]).items(), **more)


def said(*texts, **more):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)], **more}


def called(arguments, text="Go on"):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"messages": [{"role": "user", "content": text}, {"role": "assistant", "tool_calls": [call]}]}


def tier_of(reply):
    return dict(reply.route)["x-routed-tier"]


def decision(reply):
    return json.loads(base64.b64decode(dict(reply.decision_headers)["x-routed-decision"]))


def texts(reply):
    return [each["content"] for each in json.loads(reply.body)["messages"]]


def restored(reply, text):
    return SHAPE.sub(lambda found: reply.restore.values.get(found[0], found[0]), text)


def strings(value):
    """Every key, string and number, at each level of JSON."""
    if isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from strings(each)
        return
    yield str(value)
    if isinstance(value, str) and value.startswith(("{", "[")):
        yield from strings(json.loads(value))


def escaped(text):
    return "".join(f"\\u{ord(char):04x}" if char.isalnum() else char for char in json.dumps(text)[1:-1])


def positions(text):
    """A path and a body for each place where the text can stand, after whether it can be masked there."""
    arguments, block = json.dumps({"a": [{"b": text}]}), {"type": "text", "text": text}
    use = {"type": "tool_use", "id": "t1", "name": "f", "input": {"name": text}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": [block]}
    schema = {"type": "object", "properties": {"name": {"description": text}}}
    call = {"type": "function_call", "call_id": "c1", "name": "f", "arguments": arguments}
    return [
        (True, CHAT, said(text)),
        (True, CHAT, said("Hi", [block], json.dumps({"out": arguments}))),
        (True, CHAT, called(arguments)),
        (True, CHAT, called(json.dumps({"file": arguments}))),
        (True, CHAT, said("Hi", user=text, stop=[text], metadata={"user_id": text}, other={"deep": [text]})),
        (True, CHAT, said("Hi", tools=[{"type": "function", "function": {"name": "f", "parameters": schema}}])),
        (True, COMPLETIONS, {"prompt": [text, "Hi"], "suffix": text}),
        (True, RESPONSES, {"input": text, "instructions": text}),
        (True, RESPONSES, {"input": [call, {"type": "function_call_output", "call_id": "c1", "output": text}]}),
        (True, MESSAGES, said("Hi", [use], [result], system=[block])),
        (False, CHAT, said("Hi", metadata={text: "a"})),
        (False, CHAT, called(json.dumps({text: 1}))),
        (False, MESSAGES, said("Hi", [{"type": "thinking", "thinking": text, "signature": "c2ln" * 30}], "Go on")),
        (False, f"{CHAT}?token={quote(text)}", said("Hi")),
        (
            False,
            RESPONSES,
            {"input": base64.b64encode(f"Here it is, as you asked: {text} and so on".encode()).decode()},
        ),
    ]


WORDS = st.text("bcdfgh", min_size=3, max_size=6)
PLANTED = st.one_of(
    st.builds(lambda word: (f"{word}.devries@gmail.com", "Write to {}."), WORDS),
    st.builds(lambda word, sign: (f"Tr0ub{sign}4{word}", "DB_PASSWORD={}\n"), WORDS, st.sampled_from("!é#^")),
    st.sampled_from([(CARD, "Card {}"), ("TCK-123456", "See {}")]),
)
AROUND = st.text(' \n"\\é😀}', max_size=5)


@pytest.mark.parametrize("position", range(len(positions(""))))
@settings(max_examples=6, deadline=None)
@given(PLANTED, AROUND, AROUND, st.booleans())
def test_no_planted_value_reaches_a_forbidden_tier(send, position, planted, before, after, in_escapes):
    value, cue = planted
    can_be_masked, path, body = positions(f"x{before} {value} {after}")[position]
    written = json.dumps({"model": "auto", **body, "note": cue.format(value)}, ensure_ascii=in_escapes)
    written = written.replace(value, escaped(value)) if in_escapes else written
    reply = send(written.encode(), path=path)
    assert (tier_of(reply) == "us") == can_be_masked, decision(reply).get("notes")
    if can_be_masked:
        assert not any(value in each for each in strings(json.loads(reply.body)))
        assert value in reply.restore.values.values()
        assert value not in repr(reply.restore) + str(decision(reply)) + reply.tracking.ticket


@pytest.mark.parametrize(
    ("path", "body", "place"),
    [
        (RESPONSES, {"input": EMAIL, "background": False}, "us"),
        (RESPONSES, {"input": EMAIL, "background": True}, "uk"),
        (f"{RESPONSES}/compact", {"input": EMAIL}, "uk"),
        ("/openai/Responses/Compact/?api-version=1", {"input": EMAIL}, "uk"),
        (CHAT, said(EMAIL, deferred=True), "uk"),
    ],
)
def test_nothing_is_masked_if_the_answer_is_fetched_later_or_encrypted(send, path, body, place):
    reply = send(body, path=path)
    assert (tier_of(reply), EMAIL.encode() in reply.body) == (place, place == "uk")


@settings(max_examples=15, deadline=None)
@given(st.lists(st.tuples(PLANTED, AROUND), min_size=2, max_size=5), st.booleans())
def test_earlier_turns_are_masked_to_the_same_bytes_on_every_router(routers, turns, has_session):
    history, earlier = [], b""
    headers = [("x-routed-session", "one")] * has_session
    for at, ((value, cue), around) in enumerate(turns):
        history.append(f"{around} {cue.format(value)} {around}")
        reply = routers[at % 2].send(said(*history), *headers)
        assert reply.body.startswith(earlier)
        assert [restored(reply, each) for each in texts(reply)] == history
        earlier = reply.body.removesuffix(b"]}")
        history.append(f"Noted: {value}")


def test_a_placeholder_belongs_to_its_tenant_and_conversation(routers):
    others = [(), (("x-routed-session", "a"),), (("x-routed-session", "b"),), (("x-routed-tenant", "t"),)]
    assert len({texts(routers[0].send(said(EMAIL), *headers))[0] for headers in others}) == 4


def test_every_match_is_masked_but_those_that_the_class_ignores(send):
    addresses = [f"anna{at}.devries@gmail.com" for at in range(40)]
    reply = send(said(" ".join([*addresses, "bob.smit@acme.nl"])))
    assert sorted(reply.restore.values.values()) == sorted(addresses)
    assert texts(reply)[0].endswith(" bob.smit@acme.nl")
    assert decision(reply)["masked"] == {"classes": ["personal"], "counts": {"EMAIL": 40}}


@pytest.mark.parametrize(
    ("matched", "again"),
    [
        (f"DB_PASSWORD={PASSWORD}", PASSWORD.upper()),
        ("See TCK-123456", "tck_123456"),
        ("Card 4539 5787 6362 1486", CARD),
        (f"Card {CARD}", "4539.5787.\n  6362.1486"),
    ],
)
def test_a_value_in_another_case_or_with_other_separators_is_masked_and_comes_back_so(send, matched, again):
    before = "İ - é. " * 700 + "x"
    reply = send(said(matched, f"{before}{again}x"))
    assert SHAPE.sub("*", texts(reply)[1]) == f"{before}*x"
    assert restored(reply, texts(reply)[1]) == f"{before}{again}x"


@pytest.mark.parametrize("sign", "\\'\"`")
def test_a_password_with_a_quote_or_a_backslash_goes_whole(send, sign):
    line = f"DB_PASSWORD=Tr0ub4dor{sign}Zq9xw7\nPORT=1"
    reply = send(said(line, json.dumps({"out": line})))
    masked = "DB_PASSWORD=*\nPORT=1"
    assert [SHAPE.sub("*", each) for each in texts(reply)] == [masked, json.dumps({"out": masked})]


@pytest.mark.parametrize(
    "marked",
    [
        "HOST=db\nDB_PASSWORD=«Tr0ub4dor and 3 horses»\nPORT=1",
        "    12\tpassword: «Tr0ub4dor Zq9's xw7» # the old one\r\n",
        "db.password = «Tr0ub4dor'x Zq9xw7»",
        "Server=db;Password=«Tr0ub4dor Zq9xw7»;Port=1",
        "DB_PASSWORD=«Tr0ub4dor» PORT=1",
        "DB_PASSWORD=«Tr0ub4dor» make test",
        "DB_PASSWORD=«Tr0ub4dor» serve --port 1",
        "It fails with DB_PASSWORD=«Tr0ub4dor» and I wonder why",
    ],
)
def test_a_password_with_a_space_goes_whole_and_takes_nothing_else(send, marked):
    line, masked = re.sub("[«»]", "", marked), re.sub("«.*»", "*", marked)
    reply = send(said(line, json.dumps({"out": line}), "Is Tr0ub4dor right?"))
    assert [SHAPE.sub("*", each) for each in texts(reply)] == [masked, json.dumps({"out": masked}), "Is * right?"]


def test_a_name_is_not_cut_out_of_ordinary_words():
    values, text = Values([("Tim Allen", "PERSON")], b"key"), "The optimal length, says TIM  ALLEN."
    assert [text[start:end] for start, end, _ in values.marks(text)] == ["TIM  ALLEN"]


def test_a_value_that_is_repeated_in_two_pieces_forbids_the_tier(send):
    pieces = [{"type": "text", "text": each} for each in (PASSWORD[:5], PASSWORD[5:])]
    assert tier_of(send(said(f"DB_PASSWORD={PASSWORD}", pieces))) == "eu"


def test_a_tier_gets_unmasked_what_it_may_have(send):
    reply = send(said(f"DB_PASSWORD={PASSWORD}", metadata={EMAIL: "a"}))
    assert (tier_of(reply), list(reply.restore.values.values())) == ("uk", [PASSWORD])
    assert "personal cannot be masked: a match lies in a key" in decision(reply)["notes"]


def test_arguments_stay_json_and_their_values_are_decoded(send):
    password = "Tr0ub4\\dor&3q"
    reply = send(called(json.dumps({"card": int(CARD), "password": password, "to": EMAIL}).replace("@", "\\u0040")))
    arguments = json.loads(json.loads(reply.body)["messages"][1]["tool_calls"][0]["function"]["arguments"])
    assert [restored(reply, each) for each in arguments.values()] == [CARD, password, EMAIL]
    assert all(SHAPE.match(each) for each in arguments.values())


def test_a_number_is_masked_only_where_a_string_may_stand(send):
    assert SHAPE.fullmatch(json.loads(send(said("Hi", metadata={"card": int(CARD)})).body)["metadata"]["card"])
    assert tier_of(send(said(f"Card {CARD}", seed=int(CARD)))) == "uk"


@pytest.mark.parametrize("number", [int(CARD), float(CARD)])
def test_json_in_a_text_stays_json_when_a_number_is_masked(send, number):
    def output(card):
        return json.dumps({"card": card, "note": f"card {card}", "inner": json.dumps([{"card": card}, 7])})

    reply = send(said("Hi", output(number), f"Not JSON: {output(CARD)}", f"x{CARD}"))
    _, masked, prose, again = [SHAPE.sub("*", each) for each in texts(reply)]
    assert (masked, prose, again) == (output("*"), f"Not JSON: {output('*')}", "x*")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (MESSAGES, said("Hi", [{"type": "compaction", "content": EMAIL, "signature": "c2ln"}], "Go on")),
        (RESPONSES, {"input": [{"type": "program", "call_id": "c", "code": f"to('{EMAIL}')", "fingerprint": "Zg"}]}),
    ],
)
def test_what_the_provider_signed_is_not_edited(send, path, body):
    reply = send(body, path=path)
    assert "personal cannot be masked: a match lies in a signed block" in decision(reply)["notes"]
    assert EMAIL.encode() in reply.body


def test_a_match_that_runs_through_strings_or_overlaps_another_goes_whole(send):
    lines = ["-----BEGIN PRIVATE KEY-----", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2, "Qk9PS1Mx9w0BAQEFAASCBKcwggSj"]
    reply = send(said([{"type": "text", "text": each} for each in [*lines, "-----END PRIVATE KEY-----"]]))
    assert all(SHAPE.fullmatch(each["text"]) for each in texts(reply)[0])
    assert SHAPE.fullmatch(texts(send(said("TCK-123456.devries@gmail.com")))[0])


def test_masks_combine_with_the_edits_to_parameters(send):
    reply = send(said(EMAIL, suffix=EMAIL, safety_identifier=EMAIL))
    assert json.loads(reply.body) == said(*texts(reply), suffix=texts(reply)[0], model="us-model")


def test_a_search_that_takes_too_long_leaves_the_tiers_that_need_no_masks(send, monkeypatch):
    monkeypatch.setattr(pipeline, "_MASKING_SECONDS", 0)
    reply = send(said(f"{EMAIL} " + "And so on. " * 9000))
    assert (tier_of(reply), reply.restore) == ("uk", None)


def test_the_way_back_knows_whether_the_answer_is_json(send):
    assert send(said(EMAIL, response_format={"type": "json_object"})).restore.says_json
    assert not send(said(EMAIL)).restore.says_json


def test_a_value_in_a_header_that_is_not_scanned_forbids_the_tier(send):
    assert tier_of(send(said(f"DB_PASSWORD={PASSWORD}"), ("x-db-password", PASSWORD))) == "eu"


def test_a_callers_text_that_equals_a_placeholder_comes_back_as_it_was(send):
    session, text = ("x-routed-session", "alike"), EMAIL
    for _ in range(3):
        reply = send(said(text), session)
        assert restored(reply, texts(reply)[0]) == text
        text += f" {texts(reply)[0].split()[-1]}"


def test_our_placeholders_stay_in_signed_blocks(send):
    session, first = ("x-routed-session", "signed"), f"DB_PASSWORD={PASSWORD}"
    masked = texts(send(said(first), session, path=MESSAGES))[0]
    thinking = [{"type": "thinking", "thinking": masked, "signature": "b3Vycw" * 20}, {"type": "text", "text": "Ok"}]
    reply = send(said(first, thinking, "Go on"), session, path=MESSAGES)
    assert texts(reply) == [masked, thinking, "Go on"]


def test_a_signed_block_that_a_move_removes_is_no_obstacle(send):
    session, first = ("x-routed-session", "moved"), f"DB_PASSWORD={PASSWORD}"
    assert tier_of(send(said(first), session, path=MESSAGES, restorable=False)) == "eu"
    thinking = [{"type": "thinking", "thinking": first, "signature": "bW92ZWQ" * 20}, {"type": "text", "text": first}]
    reply = send(said(first, thinking, "Go on", model="us-model"), session, path=MESSAGES)
    masked = texts(reply)[0]
    assert (tier_of(reply), texts(reply)[1]) == ("us", [{"type": "text", "text": masked}])
    assert PASSWORD not in masked


def test_two_values_with_one_hash_are_not_masked(send, monkeypatch):
    monkeypatch.setattr(placeholders, "_HASH_BYTES", 1)
    reply = send(said(" ".join(f"anna{at}.devries@gmail.com" for at in range(257))))
    assert "personal cannot be masked: two values have one placeholder" in decision(reply)["notes"]


def test_no_detector_matches_a_placeholder():
    cues = [
        "DB_PASSWORD={}",
        'api_key = "{}"',
        "Authorization: Bearer {}",
        "postgres://app:{}@db.acme.nl/x",
        "Dear {},",
    ]
    cues += ["name: {}", "My name is {}.", "mysql -p{}", "kind: Secret\nstringData:\n  token: {}", "Author: {0} <{0}>"]
    heuristics = Heuristics()
    for at, kind in enumerate([*Entity, "PATTERN", "TEXT"]):
        for cue in cues:
            text = cue.format(placeholders.placeholder(b"key", kind, f"{at}{cue}"))
            assert not heuristics.scan(Texts.of_prompt(text)).pii_confidence, text


def test_the_next_turn_parses_its_new_messages_and_no_value_is_remembered(routers, monkeypatch):
    history = [f"Turn {at} is about {EMAIL}. " + "And so on. " * 400 for at in range(41)]
    routers[1].send(said(*history))
    parsed = []
    for module in ("dialects.parts", "masking.request"):
        monkeypatch.setattr(
            f"routed_extproc.{module}.load", lambda data, load=parts.load: parsed.append(data) or load(data)
        )
    assert tier_of(routers[1].send(said(*history, "Yes", f"Again {EMAIL}"))) == "us"
    assert not any(b"Turn 20 " in each for each in parsed)
    assert "devries" not in repr([each.entries for each in routers[1].router._pipeline._memory._tenants.values()])


def test_who_sends_a_request_itself_is_never_told_of_a_masked_tier(routers):
    incoming = post(CHAT, (), json.dumps(said(EMAIL, model="auto")).encode())
    with OfflineRouter(SNAPSHOT) as offline:
        assert offline.decide(incoming).decision.masked
    assert json.loads(routers[0].run(routers[0].router.decide(incoming)).body)["selectedTier"] == "uk"
