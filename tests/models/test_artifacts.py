import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from classifiers import artifacts
from classifiers.interface import SetupError
from routed_extproc.offline.router import OfflineRouter
from tests.support.cli import routedctl
from tests.support.resources import compiled
from tests.support.service import as_yaml, run
from tests.support.tiny_models import LABELS, TABLES, linear_router, onnx_classifier, saved, with_profile

CONTENT = b"weights " * 40_000
PIN = "@sha256:" + hashlib.sha256(CONTENT).hexdigest()


def test_a_download_reports_progress_and_is_kept(hub, cache):
    hub.script, steps = lambda request: request.reply(CONTENT), []
    assert artifacts.read(f"{hub.url}/m{PIN}", lambda *step: steps.append(step)) == CONTENT
    assert steps[-1] == (len(CONTENT), len(CONTENT))
    assert [artifacts.fetch(f"{hub.url}/elsewhere{PIN}")] == cache()
    assert len(hub.seen) == 1


def test_concurrent_fetches_download_once(hub):
    hub.script = lambda request: request.reply(CONTENT)
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(artifacts.read, [f"{hub.url}/m{PIN}"] * 4)) == {CONTENT}
    assert len(hub.seen) == 1


def test_a_damaged_entry_is_replaced_or_else_removed(hub, cache):
    hub.script, uri = lambda request: request.reply(CONTENT), f"{hub.url}/m{PIN}"
    artifacts.fetch(uri).write_bytes(b"damaged")
    assert artifacts.read(uri) == CONTENT
    artifacts.fetch(uri).write_bytes(b"damaged")
    hub.script = lambda request: request.reply(b"", 404)
    with pytest.raises(SetupError, match="404"):
        artifacts.read(uri)
    assert cache() == []


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda request: request.reply(b"other"), "wrong digest"),
        (lambda request: (request.reply(b"we", content_length=9), request.hang_up()), "cut after 2 of 9 bytes"),
        (lambda request: request.reply(CONTENT), "larger than the limit"),
        (lambda request: (request.reply(CONTENT, content_length=None), request.hang_up()), "larger than the limit"),
        (lambda request: request.reply(b"", 302, location=request.path), "download failed"),
        (lambda request: request.hang_up(), "download failed"),
    ],
)
def test_a_bad_download_is_named_and_leaves_nothing(hub, cache, monkeypatch, script, message):
    monkeypatch.setattr(artifacts.store, "MAX_BYTES", 1000)
    hub.script = script
    with pytest.raises(SetupError, match=message) as error:
        artifacts.fetch(f"{hub.url}/m?signature=hush{PIN}")
    assert "hush" not in str(error.value)
    assert cache() == []


def hosted(hub, folder, settings):
    hub.script = lambda request: request.reply((folder / request.path[1:]).read_bytes())
    files = {field: uri for field, uri in settings.items() if field in ("uri", "tokenizerUri")}
    return settings | {field: f"{hub.url}/{uri.rpartition('/')[2]}" for field, uri in files.items()}


def start(**profile):
    with OfflineRouter(compiled(as_yaml(with_profile(**profile))).snapshot):
        pass


@pytest.mark.parametrize("pulled", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [({"labels": LABELS | {"task": ["a"]}}, "lists 1"), ({"tables": TABLES | {"risk": [[0, 1]] * 5}}, "the shape")],
)
def test_a_download_that_does_not_fit_leaves_nothing(tmp_path, hub, cache, change, message, pulled):
    classifier = hosted(hub, tmp_path, onnx_classifier(tmp_path, **change))
    if pulled:
        artifacts.fetch(classifier["uri"])
    with pytest.raises(SetupError, match=message):
        start(classifier=classifier)
    assert cache() == []


def test_a_router_of_the_wrong_width_leaves_nothing(tmp_path, hub, cache):
    router = hosted(hub, tmp_path, linear_router(tmp_path, [1.0]))
    with pytest.raises(SetupError, match="takes `features`"):
        start(learnedRouter=router, policy={"learnedRouter": {"enabled": True}})
    assert cache() == []


def test_a_model_that_has_served_outlasts_a_profile_with_wrong_labels(tmp_path, hub, cache):
    classifier = hosted(hub, tmp_path, onnx_classifier(tmp_path))
    start(classifier=classifier)
    with pytest.raises(SetupError, match="lists 1"):
        start(classifier=classifier | {"labels": LABELS | {"task": ["a"]}})
    assert len(cache()) == 2


def test_a_model_outlasts_a_failed_download_of_its_tokenizer(tmp_path, hub, cache):
    classifier = hosted(hub, tmp_path, onnx_classifier(tmp_path))
    model = artifacts.fetch(classifier["uri"])
    hub.script = lambda request: request.reply(b"", 503)
    with pytest.raises(SetupError, match="503"):
        start(classifier=classifier)
    assert cache() == [model]


def test_an_untrusted_certificate_is_refused(hub, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(SetupError, match="CERTIFICATE_VERIFY_FAILED"):
        artifacts.fetch(f"{hub.url}/m{PIN}")


def test_a_local_file_is_checked_on_each_load(tmp_path):
    path = tmp_path / "my model é.onnx"
    path.write_bytes(CONTENT)
    uri = artifacts.pinned_uri(path)
    assert artifacts.read(uri) == artifacts.read(f"file://{path}") == CONTENT
    path.write_bytes(b"other")
    with pytest.raises(SetupError, match="wrong digest"):
        artifacts.read(uri)
    with pytest.raises(SetupError, match="no such file"):
        artifacts.read(f"file://{tmp_path}")


def test_pull_fetches_from_the_hub_and_keeps_the_token_from_its_storage(tmp_path, hub, server, cache):
    classifier = onnx_classifier(tmp_path)
    for field, name in (("uri", "@v2/onnx/classifier.onnx"), ("tokenizerUri", "/tokenizer.json")):
        classifier[field] = f"hf://acme/tiny{name}@{classifier[field].rpartition('@')[2]}"
    hub.script = lambda request: request.reply(b"", 302, location=server.url + request.path)
    server.script = lambda request: request.reply((tmp_path / request.path.rpartition("/")[2]).read_bytes())
    policy = saved(tmp_path, with_profile(classifier=classifier))
    program = "from routed_extproc.cli.ctl import main; main()"
    environment = {"HF_ENDPOINT": hub.url, "HF_TOKEN": "made-up"}
    pulled = run("python", "-c", program, "models", "pull", "--policy", policy, "--json", environment=environment)
    assert sorted(file["path"] for file in json.loads(pulled.stdout)["files"]) == list(map(str, cache()))
    assert [(path, headers["authorization"]) for path, headers, *_ in hub.seen] == [
        ("/acme/tiny/resolve/v2/onnx/classifier.onnx", "Bearer made-up"),
        ("/acme/tiny/resolve/main/tokenizer.json", "Bearer made-up"),
    ]
    assert [headers["authorization"] for _, headers, *_ in server.seen] == [None, None]
    assert routedctl("conformance", "--policy", policy).exit_code == 0
    assert len(hub.seen) == 2


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"classifier": {"uri": "https://models.example/m.onnx"}}, "must end in @sha256:"),
        ({"classifier": {"uri": "file:///m", "tokenizerUri": "hf://a/b/t.json"}}, "must end in @sha256:"),
        ({"classifier": {"uri": f"http://models.example/m{PIN}"}}, "starts with file://"),
        ({"classifier": {"uri": "file:///m@sha256:abc"}}, "64 hexadecimal"),
        ({"classifier": {"uri": "file:///m.onnx"}}, "tokenizerUri"),
        ({"classifier": {"uri": "file://m.onnx"}}, "absolute path"),
        ({"classifier": {"uri": f"hf://only/two{PIN}"}}, "OWNER/REPOSITORY"),
        ({"classifier": {"type": "http", "uri": "localhost:80"}}, "not an http://"),
        ({"classifier": {"type": "http", "uri": "http://me:hush@localhost/"}}, "ROUTED_CLASSIFIER_TOKEN"),
        ({"classifier": {"labels": {"task": ["a", "a"]}}}, "a label twice"),
        ({"learnedRouter": {"uri": "https://models.example/r.onnx"}}, "must end in @sha256:"),
        ({"learnedRouter": {"uri": "file:///r", "calibration": {"slope": -1}}}, "slope must be above 0"),
    ],
)
def test_the_compiler_refuses_a_profile_that_cannot_work(profile, message):
    result = compiled(as_yaml(with_profile(**profile)))
    said = "\n".join(map(str, result.diagnostics))
    assert result.snapshot is None
    assert message in said
    assert "hush" not in said
