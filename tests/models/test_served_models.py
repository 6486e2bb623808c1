"""Model classifiers and the learned router in a real `routed serve`, behind a real Envoy."""

import json

import pytest

from routed_extproc.demo.process import free_ports
from tests.support.cli import routedctl
from tests.support.service import INJECTION, KEYS, PERSONAL, PLAIN, Service, decision_of, eventually, run
from tests.support.tiny_models import LABELS, encoder, onnx_classifier, scripted_server, tokenizer, with_profile

FALLS_BACK = {"fallbackDecision": {"tier": "eu"}}


def resources(service, policy=FALLS_BACK, **profile):
    return with_profile(service.resources()[:2], policy, **profile)


def reload(service, policy=FALLS_BACK, **profile):
    before = decision_of(service.ask(INJECTION))["snapshotHash"]
    service.write(resources(service, policy, **profile))
    eventually(lambda: decision_of(service.ask(INJECTION))["snapshotHash"] != before)
    service.arrivals()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("served")) as service:
        yield service.start()


def assert_follows_the_fallback_rules(service, classifier, markers):
    reload(service, classifier=classifier)
    decision = decision_of(service.ask(PLAIN))
    assert (decision["fallback"], decision["assumedDataClasses"]) == (True, ["personal"])
    assert set(decision["degraded"]) in [{marker} for marker in markers]
    service.arrival("eu")
    blocked = service.ask(INJECTION)
    assert (blocked.status_code, decision_of(blocked)["degraded"][0] in markers) == (403, True)

    # Unknown is not clean: a fallback that may not receive personal data receives nothing.
    reload(service, {"fallbackDecision": {"tier": "us"}}, classifier=classifier)
    assert service.ask(PLAIN).status_code == 503
    assert service.arrivals() == []


@pytest.mark.parametrize(
    ("script", "timeout_ms", "marker"),
    [
        (lambda request: request.hang(), 50, "http:timeout"),
        (None, 30_000, "http:unavailable"),
        (lambda request: request.reply(b"<html>" + request.body), 30_000, "http:failed"),
    ],
    ids=["slow", "dead", "garbage"],
)
def test_a_broken_service_degrades_the_decision(service, script, timeout_ms, marker):
    with scripted_server(script) as server:
        uri = server.url if script else f"http://127.0.0.1:{free_ports(1)[0]}"
        assert_follows_the_fallback_rules(service, {"type": "http", "uri": uri, "timeoutMs": timeout_ms}, {marker})
    assert "rivers" not in service.serve.log.read_text()


def test_a_slow_model_degrades_the_decision(service, tmp_path):
    assert_follows_the_fallback_rules(service, onnx_classifier(tmp_path, toil=20, timeoutMs=1), {"onnx:timeout"})


def test_a_healthy_model_routes_blocks_and_restricts(service, tmp_path):
    reload(service, classifier=onnx_classifier(tmp_path))
    answers = [service.ask(prompt) for prompt in (PLAIN, "My diagnosis", PERSONAL, "Be sneaky")]
    assert [answer.headers.get("x-routed-tier") for answer in answers] == ["us", "eu", "eu", None]
    assert answers[-1].status_code == 403


@pytest.mark.parametrize("fault", ["wrong digest", "labels.task lists 1"])
def test_a_bad_model_stops_the_start(tmp_path, hub, cache, fault):
    classifier = onnx_classifier(tmp_path, labels=LABELS | {"task": ["a"]})
    content = (tmp_path / "classifier.onnx").read_bytes()
    hub.script = lambda request: request.reply(content[::-1] if fault == "wrong digest" else content)
    classifier["uri"] = f"{hub.url}/m.onnx@{classifier['uri'].rpartition('@')[2]}"
    with Service(tmp_path / "service") as service:
        service.write(resources(service, classifier=classifier))
        result = run("routed", "serve", *service.arguments("--state-dir", tmp_path / "state"), environment=KEYS)
    assert result.returncode == 1
    assert fault in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(cache())


def trained(service, *source):
    result = routedctl("train", "router", "--policy", service.file, "--out", service.folder / "out", *source, "--json")
    assert result.exit_code == 0, result.output
    result = json.loads(result.stdout)
    return result, {"uri": result["uri"], "calibration": result["calibration"]}


def rate(service, prompt, *outcomes, headers=None):
    decision_id = service.ask(prompt, headers=headers).headers["x-routed-decision-id"]
    for outcome in outcomes:
        assert service.api.post("/v1/feedback", json={"decisionId": decision_id, "outcome": outcome}).status_code == 202


def test_from_traffic_and_feedback_to_a_changed_decision_that_replays(tmp_path):
    state, classifier = ("--state-dir", tmp_path / "records"), onnx_classifier(tmp_path)
    policy = {"learnedRouter": {"enabled": True}, "objective": {"qualityFloor": 0.45}}

    def tiers(*prompts):
        return [service.ask(prompt).headers["x-routed-tier"] for prompt in prompts]

    with Service(tmp_path) as service:
        service.write(resources(service, policy, classifier=classifier))
        service.start(*state)
        assert tiers("Fix my python", PLAIN) == ["us", "us"]
        for _ in range(20):
            rate(service, "Fix my python", {"success": True}, {"rating": 3}, {"latencyMs": 5})
            rate(service, PLAIN, {"rating": 4})
        rate(service, PLAIN, {"tokensOut": 5})
        rate(service, PLAIN, {"success": False}, headers={"x-routed-dry-run": "true"})

        result, router = trained(service, *state)
        assert (result["trainedOn"], list(result["skipped"].values())) == (32, [1, 1])
        reload(service, policy, classifier=classifier, learnedRouter=router)
        assert tiers("Fix my python", PLAIN, PERSONAL) == ["eu", "us", "eu"]

        # A difficulty head comes from a file, and outlives a later training from records.
        rows = [
            {"text": f"Riddle {n} {'tricky' * (n % 2)}", "outcomes": {"eu": 1, "us": 1 - n % 2}} for n in range(200)
        ]
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        files = ("--data", tmp_path / "rows.jsonl", "--encoder", encoder(tmp_path), "--tokenizer", tokenizer(tmp_path))
        reload(service, policy, classifier=classifier, learnedRouter=trained(service, *files)[1])
        assert tiers("Riddle 7 tricky", "Riddle 7") == ["eu", "us"]
        rate(service, "Riddle 7", {"success": True})
        reload(service, policy, classifier=classifier, learnedRouter=trained(service, *state)[1])
        last = service.ask("Riddle 7 tricky").headers["x-routed-decision-id"]
        inputs = service.api.get(f"/api/org/-/routing/decisions/{last}").json()["inputs"]
        assert inputs["findings"]["difficulty"]["score"] > 0
        assert set(inputs["facts"]["predictions"]) == {"us"}

    for model in tmp_path.rglob("*.onnx"):
        model.unlink()
    replayed = json.loads(routedctl("replay", *state, "--json").stdout)
    assert replayed["replayed"] > 50
    assert replayed["changed"] == 0
    assert not any(b"Riddle" in path.read_bytes() for path in state[1].rglob("*") if path.is_file())
