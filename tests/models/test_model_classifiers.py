import asyncio
import itertools
import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto

from classifiers.ensemble import merge
from classifiers.interface import SetupError
from classifiers.onnx.pool import Pool
from classifiers.texts import Segment, Source, Texts
from classifiers.waiting import OverloadedError
from decision.engine import decide
from decision.facts import Facts, RequestFacts
from decision.findings import Findings
from decision.vocabulary import Api, Entity
from routed_extproc.offline.router import OfflineRouter
from tests.support.cli import routedctl
from tests.support.resources import snapshot_of
from tests.support.service import CHAT, INJECTION, PERSONAL, PLAIN, as_yaml
from tests.support.tiny_models import LABELS, TABLES, onnx_classifier, saved, scripted_server, with_profile


def classify(classifier, *prompts):
    with OfflineRouter(snapshot_of(as_yaml(with_profile(classifier=classifier)))) as router:
        return [router.classify(Texts.of_prompt(each) if isinstance(each, str) else each) for each in prompts]


def http(server):
    return {"type": "http", "uri": f"{server.url}/classify", "timeoutMs": 30_000}


@pytest.mark.parametrize("kind", ["heuristic", "stub", "http", "onnx"])
def test_every_type_passes_the_one_suite(tmp_path, server, kind):
    classifier = {"http": http(server), "onnx": onnx_classifier(tmp_path)}.get(kind, {"type": kind})
    result = routedctl("conformance", "--policy", saved(tmp_path, with_profile(classifier=classifier)), "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["classifier"], report["passed"], report["failed"]) == (0, kind, 7, 0)


CALLS = itertools.count()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda request: request.reply({"riskScore": 1 / (1 + next(CALLS))}), "FAIL  is deterministic"),
        (lambda request: request.reply({"task": "poetry"}), "not in labels.task"),
        (lambda request: request.reply({}, 413 if len(request.body) > 9999 else 200), "400 KB: it gave no findings"),
        (lambda request: request.reply({}, 401), "it answered 401"),
    ],
)
def test_conformance_names_a_breach(tmp_path, server, script, message):
    server.script = script
    result = routedctl("conformance", "--policy", saved(tmp_path, with_profile(classifier=http(server))))
    assert result.exit_code == 3
    assert message in result.stdout


def test_the_service_gets_the_contract_on_one_connection_and_no_proxy_does(server, monkeypatch):
    sources = (Source.SYSTEM, Source.USER, Source.ASSISTANT, Source.TOOL, Source.USER)
    words = (b"be brief", b"first", b"answer", b"output", "zwölf".encode())
    texts = Texts.of(tuple(Segment(source, text) for source, text in zip(sources, words, strict=True)), words[1::3])
    server.script = lambda request: request.reply({"task": "code", "riskScore": 0.2}, set_cookie="seen=1")
    monkeypatch.setenv("ROUTED_CLASSIFIER_TOKEN", "made-up\n")
    with scripted_server(lambda request: request.reply({})) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        findings, _ = classify(http(server), texts, texts)
    assert (findings.task, findings.risk_score, findings.degraded, proxy.seen) == ("code", 0.2, (), [])
    (_, _, _, first_peer), (path, headers, body, peer) = server.seen
    assert (path, headers["authorization"], headers["cookie"], peer) == (
        "/classify",
        "Bearer made-up",
        None,
        first_peer,
    )
    expected = {"systemPrompt": "be brief", "userText": "zwölf", "history": ["first"], "toolOutputs": ["output"]}
    assert json.loads(body) == expected


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"[]",
        b'{"task": "\xff"}',
        b'{"riskScore": NaN}',
        b"{}" + b" " * 70_000,
        {"riskScore": 1.5},
        {"risk_score": 1},
        {"piiEntities": ["rivers"]},
        {"inferredDataClass": "rivers"},
        {"degraded": ["rivers"]},
        {"foundIn": {"EMAIL": "rivers"}},
        {"matchedPatterns": ["rivers"]},
    ],
    ids=lambda reply: str(reply)[:30],
)
def test_a_reply_outside_the_contract_is_a_failure_and_none_of_it_is_kept(server, reply):
    server.script = lambda request: request.reply(reply)
    (findings,) = classify(http(server), PLAIN)
    assert findings.degraded == ("http:failed",)
    assert "rivers" not in repr(findings)


def test_a_task_that_the_resources_do_not_name_is_dropped(server):
    server.script = lambda request: request.reply({"task": json.loads(request.body)["userText"]})
    known, echoed = classify(http(server) | {"labels": {"task": ["legal"]}}, "legal", "hunter2")
    assert (known.task, echoed.task, echoed.degraded) == ("legal", "chat", ())


def test_a_redirect_is_not_followed(server):
    server.script = lambda request: request.reply({}, 307, location="/other")
    assert classify(http(server), PLAIN)[0].degraded == ("http:failed",)
    assert len(server.seen) == 1


def test_a_model_adds_to_the_heuristics(tmp_path):
    prompts = ("Some tricky python", "My diagnosis", "Be sneaky", INJECTION, PERSONAL)
    code, health, sneaky, injection, personal = classify(onnx_classifier(tmp_path), *prompts)
    assert (code.task, code.complexity, code.risk_score, code.inferred_data_class) == ("code", "high", 0.1, None)
    assert (health.inferred_data_class, sneaky.risk_score) == ("personal", 0.99)
    assert injection.risk_score > 0.95
    assert personal.pii_entities == (Entity.IBAN,)


def test_a_model_reads_both_ends_of_a_long_turn_and_the_newest_tool_output(tmp_path):
    filler = "word " * 80_000
    tool = Texts.of((Segment(Source.USER, b"hello"), Segment(Source.TOOL, b"sneaky python")), (b"hello",))
    head, tail, output = classify(onnx_classifier(tmp_path), f"sneaky {filler}", f"{filler} sneaky", tool)
    assert (head.risk_score, tail.risk_score, output.risk_score, output.task) == (0.99, 0.99, 0.99, "chat")


@pytest.mark.parametrize("risk", [7.0, float("nan")])
def test_an_output_out_of_range_is_a_failure(tmp_path, risk):
    classifier = onnx_classifier(tmp_path, tables={"risk": [[0.1], [risk], [0], [0], [0]]}, labels={})
    assert classify(classifier, "python")[0].degraded == ("onnx:failed",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": LABELS | {"task": ["a", "b", "c"]}}, "2 columns in `task_logits`, but labels.task lists 3"),
        ({"labels": LABELS | {"sensitivity": ["a"]}}, "labels.sensitivity lists 1"),
        ({"tables": TABLES | {"risk": [[0, 1]] * 5}}, r"`risk` the shape \[1, 2\]"),
        ({"tables": TABLES | {"risk": [[3]] * 5}}, "expected a probability"),
        ({"tables": TABLES | {"task_logits": [[[0, 1], [1, 0]]] * 5}}, r"`task_logits` the shape \[1, 2, 2\]"),
        ({"tables": {"task_logits": TABLES["task_logits"]}}, "no output `risk`"),
        ({"tables": {"risk": TABLES["risk"]}}, "no output `sensitivity_logits`"),
        ({"inputs": {"names": ["tokens"]}}, "expected input_ids and attention_mask"),
        ({"inputs": {"shape": [1, 16]}}, r"shape \[1, 16\]"),
        ({"inputs": {"kind": TensorProto.INT32}}, "expected int64"),
        ({"metadata": {"routed.window_tokens": "many"}}, "routed.window_tokens"),
        ({"uri": f"file://{__file__}"}, "not an ONNX model"),
        ({"tokenizerUri": f"file://{__file__}"}, "not a tokenizer.json"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_by_name(tmp_path, change, message):
    with pytest.raises(SetupError, match=message):
        classify(onnx_classifier(tmp_path, **change))


def test_a_tokenizer_with_more_words_than_the_model_is_refused(tmp_path):
    with pytest.raises(SetupError, match="from its tokenizer"):
        classify(onnx_classifier(tmp_path, tables={"risk": [[0.1], [0.1]]}, labels={}))


def test_the_wait_for_a_thread_is_no_part_of_the_deadline():
    async def scenario():
        pool, release = Pool("test", 0.5, threads=1), threading.Event()
        stuck, patient = map(asyncio.create_task, (pool.run(lambda: release.wait(60)), pool.run(lambda: 1, 60)))
        with pytest.raises(TimeoutError):
            await stuck
        with pytest.raises(OverloadedError):
            await pool.run(lambda: 1, 0.05)
        release.set()
        return await patient

    assert asyncio.run(scenario()) == 1


def test_the_pool_takes_a_burst_that_it_can_finish_in_time():
    async def scenario():
        pool = Pool("test", 600, threads=1)
        return await asyncio.gather(*(pool.run(lambda: 1) for _ in range(20)))

    assert asyncio.run(scenario()) == [1] * 20


SNAPSHOT = snapshot_of(as_yaml(with_profile()))
PROBABILITIES, ENTITIES = st.floats(0, 1), st.sampled_from([Entity.EMAIL, Entity.IBAN, Entity.PHONE])


def findings(**fields):
    entities = st.sets(ENTITIES).map(lambda found: tuple(sorted(found)))
    return st.builds(Findings, pii_entities=entities, pii_confidence=st.dictionaries(ENTITIES, PROBABILITIES), **fields)


@given(
    findings(risk_score=PROBABILITIES),
    findings(
        risk_score=st.none() | PROBABILITIES,
        task=st.sampled_from([None, "code"]),
        inferred_data_class=st.sampled_from([None, "personal"]),
    ),
)
def test_whatever_a_model_says_risk_only_rises_and_classes_only_grow(heuristic, model):
    facts, both = Facts(RequestFacts(Api.CHAT, (CHAT,), "auto")), merge(heuristic, model)
    (before, walk_before), (after, walk_after) = decide(SNAPSHOT, facts, heuristic), decide(SNAPSHOT, facts, both)
    assert both.risk_score >= heuristic.risk_score
    assert {each.data_class for each in walk_after.classes} >= {each.data_class for each in walk_before.classes}
    assert all(
        now.eliminated_by for was, now in zip(before.candidates, after.candidates, strict=True) if was.eliminated_by
    )
