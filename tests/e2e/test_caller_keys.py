import json
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import anthropic
import openai
import pytest

from routed_extproc.serving.caller_keys import editing
from routed_extproc.serving.caller_keys.file import new_key
from tests.support.cli import routedctl
from tests.support.service import CHAT, KEYS, PLAIN, Service, chat, eu_only_policy, eventually, save

OLD = "summer+2024/sales"
DUMMY = "sk-placeholder-not-used"


def keys(command, file, *more, stdin=None):
    return routedctl("keys", command, "--file", file, *more, stdin=stdin)


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("keys")) as service:
        service.keys = service.folder / "callers.keys"
        service.key = keys("add", service.keys, "--tenant", "hr", "--agent", "payroll").stdout.removesuffix("\n")
        keys("add", service.keys, "--tenant", "sales", "--stdin", stdin=OLD)
        service.write([*service.resources(), eu_only_policy(tenants=["hr"])])
        flags = ("--identity", "key", "--caller-keys-file", service.keys, "--upstream", service.us.url)
        yield service.start(*flags, environment={"ROUTED_API_TOKEN": "operator-token"})


@pytest.fixture
def service(running):
    running.arrivals()
    return running


PLACES = [
    ("", {"authorization": "Bearer KEY"}),
    ("", {"authorization": "bearer  KEY", "x-api-key": DUMMY}),
    ("", {"x-api-key": "KEY", "authorization": f"Bearer {DUMMY}"}),
    ("", [("authorization", f"Bearer {DUMMY}"), ("authorization", "Bearer KEY")]),
    ("", {"api-key": "KEY", "x-litellm-api-key": "Bearer KEY", "cookie": "a=KEY"}),
    ("", {"x-goog-api-key": "KEY"}),
    ("", {"sec-websocket-protocol": "realtime, openai-insecure-api-key.KEY"}),
    ("?key=KEY", {}),
    ("?alt=sse&api-key=KEY&copy=KEY", {}),
]


@pytest.mark.parametrize(("query", "headers"), PLACES)
def test_a_key_is_read_from_any_place_and_reaches_no_upstream(service, query, headers):
    for key, place in ((service.key, "eu"), (OLD, "us")):
        sent = [(name, value.replace("KEY", key)) for name, value in getattr(headers, "items", lambda: headers)()]
        sent.append(("x-routed-tenant", "sales" if place == "eu" else "hr"))
        suffix = query.replace("KEY", key)
        assert service.client.post(CHAT + suffix, json=chat(PLAIN), headers=sent).status_code == 200
        routed = service.arrival(place)
        assert routed.header("authorization") == f"Bearer {KEYS[f'{place.upper()}_KEY']}"
        service.client.get("/v1/models" + suffix, headers=sent)
        passed = service.arrival("us")
        assert not [each for each in (key, DUMMY) if each in repr((routed, passed))]
        assert ("alt=sse" in passed.path) == ("alt=sse" in query)
        assert passed.header("sec-websocket-protocol") == ("realtime" if "sec-websocket-protocol" in headers else None)


def test_sdks_take_a_wrong_key_for_one(service):
    settings = {"api_key": new_key(), "max_retries": 0}
    with openai.OpenAI(base_url=f"{service.url}/v1", **settings) as client, pytest.raises(openai.AuthenticationError):
        client.models.list()
    with anthropic.Anthropic(base_url=service.url, **settings) as client, pytest.raises(anthropic.AuthenticationError):
        client.messages.create(**chat(PLAIN, max_tokens=5))
    assert service.arrivals() == []


def test_without_one_callers_key_the_body_is_not_read(service):
    for headers in ({"x-routed-tenant": "hr"}, bearer(DUMMY), bearer(OLD) | {"x-api-key": service.key}):
        answer = service.client.post(CHAT, content=b"{broken", headers=headers)
        assert (answer.status_code, answer.json()["error"]["type"]) == (401, "authentication_error")
    assert service.arrivals() == []


def test_no_key_is_kept(service):
    for key in (service.key, OLD):
        assert service.ask(PLAIN, headers=bearer(key) | {"x-routed-session": key}).status_code == 400
        assert service.ask(PLAIN, model=key, headers=bearer(key)).status_code == 400
        assert service.client.get(f"/v1/models/{key}", headers=bearer(key)).status_code == 400
        assert service.client.post(f"{CHAT}?key={key}", json=chat(PLAIN)).status_code == 200
        files = [service.keys, service.serve.log, *(each for each in service.state.rglob("*") if each.is_file())]
        assert not [each for each in files if key.encode() in each.read_bytes()]


def test_a_key_opens_decide_and_feedback_and_no_records(service):
    headers = {"x-api-key": service.key, "x-routed-tenant": "sales", "x-routed-agent": "other"}
    decision = service.api.post("/v1/decide", json=chat(PLAIN), headers=headers).json()
    record = f"/api/org/hr/routing/decisions/{decision['id']}"
    eventually(lambda: "payroll" in service.api.get(record, headers=bearer("operator-token")).text)
    feedback = {"decisionId": decision["id"], "outcome": {"success": True}}
    answers = [service.api.post("/v1/feedback", json=feedback, headers=bearer(k)) for k in (service.key, OLD, DUMMY)]
    assert [each.status_code for each in answers] == [202, 404, 401]
    assert service.api.get(record, headers=bearer(service.key)).status_code == 401


def test_the_file_is_followed_and_a_broken_one_admits_nobody(service):
    def becomes(status):
        eventually(lambda: service.ask(PLAIN, headers=bearer(key)).status_code == status)

    # As the kubelet does it: the file is a link through a linked folder, and that link is swapped.
    def publish(text):
        (folder := service.folder / f"..{time.monotonic_ns()}").mkdir()
        (folder / "keys").write_text(text)
        (service.folder / "..next").symlink_to(folder)
        (service.folder / "..next").replace(service.folder / "..data")

    publish(service.keys.read_text())
    (service.folder / "link").symlink_to("..data/keys")
    (service.folder / "link").replace(service.keys)
    key = keys("add", service.keys, "--tenant", "new").stdout.strip()
    becomes(200)
    save(draft := service.folder / "draft", service.keys.read_text())
    assert keys("revoke", draft, "--stdin", stdin=key).exit_code == 0
    with service.logging("caller keys unusable, so all traffic gets 503") as entry:
        publish(draft.read_text() + key)
        becomes(503)
    assert ("callers.keys:5" in entry["cause"], key in entry["cause"]) == (True, False)
    assert service.api.get("/readyz").status_code == 503
    publish(draft.read_text())
    becomes(401)
    assert service.ask(PLAIN, headers=bearer(OLD)).status_code == 200


@pytest.fixture
def file(tmp_path):
    return tmp_path / "keys"


def listed(file):
    return [SimpleNamespace(**each) for each in json.loads(keys("list", file, "--json").stdout)]


def test_an_existing_key_is_one_key_however_it_was_saved(file):
    for text in (OLD, f"{OLD}\n", f"\ufeff{OLD}\r\n"):
        result = keys("add", file, "--tenant", "sales", "--stdin", stdin=text.encode())
        assert (result.exit_code, result.stdout) == (0, "")
    for text in (OLD, "", "sk-1234", f"{OLD}1\n{OLD}2", f"Bearer {OLD}", f'"{OLD}"', OLD.encode("utf-16")):
        result = keys("add", file, "--tenant", "hr", "--stdin", stdin=text)
        assert (result.exit_code, "error:" in result.stderr, OLD in result.output) == (1, True, False)
    assert [each.tenant for each in listed(file)] == ["sales"]


def test_a_revoked_key_does_not_come_back(file):
    keys("add", file, "--tenant", "sales", "--stdin", stdin=OLD)
    before = file.read_text()
    assert keys("revoke", file, listed(file)[0].id).exit_code == 0
    file.write_text(before + file.read_text() + before)
    assert listed(file) == []
    assert "was revoked" in keys("add", file, "--tenant", "sales", "--stdin", stdin=OLD).stderr


def test_concurrent_additions_lose_nothing_and_keep_the_mode(file):
    keys("add", file, "--tenant", "first")
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o640)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: editing.add(file, new_key(), f"t{number}", ""), range(16)))
    assert (len(listed(file)), file.stat().st_mode & 0o777, list(file.parent.iterdir())) == (17, 0o640, [file])
