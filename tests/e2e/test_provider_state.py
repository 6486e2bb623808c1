"""What a provider holds under our key is each tenant's own. The mocks say what arrived."""

import uuid

import anthropic
import openai
import pytest

from tests.support.cli import routedctl
from tests.support.service import PATIENCE, PERSONAL, PLAIN, Service, decision_of, tier

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"
CODE = [{"type": "code_execution_20250825", "name": "code_execution"}]


class Site(Service):
    def resources(self):
        eu, us, *rules = super().resources()
        eu["spec"]["providerState"] = [{"id": "vs_hr", "tenants": ["hr-*"]}, {"id": "rs_*", "tenants": ["agents-*"]}]
        eu["spec"]["upstream"]["operations"] = ["GET /v1/sessions/*/events"]
        us["spec"]["providerState"] = [{"id": "vs_public"}, {"id": "pmpt_1"}]
        # A second model on the same account, and a server that takes any id.
        self.local = self.mock("local")
        others = [tier("eu2", self.eu.url, eu=True, key="EU_KEY"), tier("local", self.local.url, eu=True)]
        others[1]["spec"]["apis"] = ["embeddings"]  # so only by name
        for each in others:
            each["spec"]["cost"]["outputPerMillion"] = 50
        return [eu, us, *others, *rules]

    def send(self, tenant, path, model="auto", session=None, **fields):
        headers = {"x-routed-tenant": tenant, **({"x-routed-session": session} if session else {})}
        self.arrivals()
        return self.client.post(path, json={"model": model, **fields}, headers=headers)

    def sdk(self, kind, tenant, path=""):
        headers = {"x-routed-tenant": tenant}
        return kind(base_url=self.url + path, api_key="-", max_retries=0, timeout=PATIENCE, default_headers=headers)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site.start("--identity", "header")


def tenant(prefix="t"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def said(*content):
    return [{"role": "user", "content": list(content) or PLAIN}]


def not_found(site, response):
    assert (response.status_code, site.arrivals()) == (404, [])
    assert response.json()["error"]["code"] == "routed_state_not_found"


def test_a_response_is_continued_read_and_deleted_by_its_own_tenant_alone(site):
    a, b = (site.sdk(openai.OpenAI, tenant(), "/v1") for _ in range(2))
    first = a.responses.create(model="auto", input=PERSONAL)
    site.arrivals()
    for attempt in (
        lambda: b.responses.create(model="auto", input=PLAIN, previous_response_id=first.id),
        lambda: b.responses.create(model="eu-model", input=PLAIN, previous_response_id=first.id),
        lambda: b.responses.retrieve(first.id),
        lambda: b.responses.cancel(first.id),
        lambda: b.responses.delete(first.id, extra_body={"model": "eu-model"}),
    ):
        with pytest.raises(openai.NotFoundError):
            attempt()
    assert site.arrivals() == []
    a.responses.create(model="eu2-model", input=PLAIN, previous_response_id=first.id)
    a.responses.retrieve(first.id)
    a.responses.delete(first.id)
    arrived = [(name, each.method, each.path) for name, each in site.arrivals()]
    stored = f"{RESPONSES}/{first.id}"
    assert arrived == [("eu", "POST", RESPONSES), ("eu", "GET", stored), ("eu", "DELETE", stored)]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (RESPONSES, {"conversation": {"id": "conv_1"}}),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]}),
        (RESPONSES, {"input": [{"type": "code_interpreter_call", "id": "ci_1", "container_id": "cntr_1"}]}),
        (RESPONSES, {"input": said({"type": "input_file", "file_id": "file-1"})}),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_1", "encrypted_content": ""}]}),
        (RESPONSES, {"input": [{"type": "image_generation_call", "id": "ig_1"}]}),
        (RESPONSES, {"fallbacks": [{"model": "eu-model", "conversation": "conv_1"}]}),
        (RESPONSES, {"prompt": {"id": "pmpt_2"}}),
        ("/v1/chat/completions", {"messages": said({"type": "image_url", "image_url": {"url": "gs://a/b.png"}})}),
        ("/v1/chat/completions", {"data_sources": [{"type": "azure_search", "parameters": {"index_name": "hr"}}]}),
        ("/v1beta/models/eu-model:generateContent", {"tools": [{"fileSearch": {"fileSearchStoreNames": ["s"]}}]}),
        (RESPONSES, {"tools": [{"type": "file_search", "vector_store_ids": ["vs_hr"]}]}),
        (RESPONSES, {"tools": [{"type": "code_interpreter", "container": "cntr_1"}]}),
        (RESPONSES, {"tools": [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": ["file-1"]}}]}),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"container_id": "cntr_1"}}]}),
        (MESSAGES, {"container": "container_1"}),
        (MESSAGES, {"Container": {"id": "container_1"}}),
        (MESSAGES, {"container": {"skills": [{"type": "custom", "skill_id": "skill_1"}]}}),
        (MESSAGES, {"resumption": {"type": "enabled", "token": "resume_1"}}),
        (MESSAGES, {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
        (MESSAGES, {"messages": said({"type": "document", "source": {"type": "file", "file_id": "file_1"}})}),
        ("/v1/chat/completions", {"messages": said({"type": "file", "file": {"file_id": "file-1"}})}),
        ("/v1/chat/completions", {"messages": [{"role": "assistant", "audio": {"id": "audio_1"}}]}),
        ("/v1/chat/completions", {"extra_body": {"google": {"cached_content": "cachedContents/1"}}}),
        ("/v1/images/edits", {"images": [{"file_id": "file-1"}]}),
        ("/v1beta/models/eu-model:generateContent", {"cachedContent": "cachedContents/1"}),
    ],
)
def test_no_id_that_the_tenant_was_not_issued_is_tried_with_our_key(site, path, fields):
    not_found(site, site.send(tenant(), path, "eu-model", **fields))


def test_nor_is_one_in_the_path_of_a_listed_operation(site):
    site.arrivals()
    not_found(site, site.client.get("/v1/sessions/sesn_1/events", headers={"x-routed-tenant": tenant()}))


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (MESSAGES, {"container": {"skills": [{"type": "anthropic", "skill_id": "xlsx"}]}}),
        (MESSAGES, {"resumption": {"type": "enabled"}, "metadata": {"container": "web-1", "file_id": "7"}}),
        (MESSAGES, {"tools": [{"name": "f", "input_schema": {"examples": [{"file_id": "1"}]}}]}),
        (MESSAGES, {"messages": [{"role": "assistant", "content": [{"type": "tool_use", "input": {"file_id": "1"}}]}]}),
        (RESPONSES, {"tools": [{"type": "code_interpreter", "container": {"type": "auto"}}]}),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"}]}),
        (RESPONSES, {"prompt": {"id": "pmpt_1", "variables": {"file_id": "7"}}}),
    ],
)
def test_what_only_looks_like_an_id_or_is_everyones_passes(site, path, fields):
    site.send(tenant(), path, **fields)
    site.arrival("us")


def test_an_id_does_not_become_ones_own_by_being_sent_as_a_signature(site):
    stolen, thief = site.send(tenant(), RESPONSES, input=PERSONAL).json()["id"], tenant()
    site.send(thief, RESPONSES, session="s", input=PERSONAL)
    sealed = [*said(), {"type": "reasoning", "encrypted_content": stolen}]
    assert site.send(thief, RESPONSES, session="s", input=sealed).headers["x-routed-tier"] == "eu"
    not_found(site, site.send(thief, RESPONSES, session="s", input=PLAIN, previous_response_id=stolen))


def test_nor_by_being_issued_by_another_server(site):
    thief = tenant()
    # Some servers, like this mock, answer with whatever id the caller chose.
    assert site.send(thief, MESSAGES, "local-model", messages=said(), container="container_theirs").status_code == 200
    not_found(site, site.send(thief, MESSAGES, "eu-model", messages=said(), container="container_theirs"))


def test_ones_own_conversation_that_meets_personal_data_is_told_to_start_anew(site):
    issued = site.send(name := tenant(), RESPONSES, input=PLAIN).json()["id"]
    response = site.send(name, RESPONSES, input=PERSONAL, previous_response_id=issued)
    assert (response.status_code, site.arrivals()) == (403, [])
    assert "Start a new conversation" in response.text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("prompt", "at"), [(PLAIN, "us"), (PERSONAL, "eu")])
def test_a_container_and_a_resumption_token_bind_and_keep_their_classes(site, stream, prompt, at):
    name = tenant()
    messages = site.sdk(anthropic.Anthropic, name).beta.messages
    asked = {"model": "auto", "max_tokens": 1, "tools": CODE, "resumption": {"type": "enabled"}}
    asked["messages"] = [{"role": "user", "content": prompt}]
    if stream:
        with messages.stream(**asked) as events:
            first = events.get_final_message()
    else:
        first = messages.create(**asked)
    token = first.stop_details.resumption.token
    for fields in ({"container": first.container.id}, {"resumption": {"type": "enabled", "token": token}}):
        decision = decision_of(site.send(name, MESSAGES, messages=said(), **fields))
        site.arrival(at)
        assert decision.get("dataClass") == ("personal" if at == "eu" else None)
        assert "uninspected" not in decision["request"]
        not_found(site, site.send(tenant(), MESSAGES, messages=said(), **fields))


def test_what_the_operator_declared_is_used_by_its_tenants_at_its_tier(site):
    def search(name, store, prompt=PLAIN, model="auto"):
        return site.send(
            name, RESPONSES, model, input=prompt, tools=[{"type": "file_search", "vector_store_ids": store}]
        )

    search(tenant("hr"), ["vs_hr"])
    site.arrival("eu")
    search(tenant(), ["vs_public"])
    site.arrival("us")
    not_found(site, search(tenant(), ["vs_hr"]))
    not_found(site, search(tenant("hr"), ["vs_hr", "vs_other"]))
    assert (search(tenant(), ["vs_public"], PERSONAL).status_code, site.arrivals()) == (403, [])
    assert search(tenant("hr"), ["vs_hr"], model="local-model").status_code == 403
    assert not any(b"vs_hr" in each.body for each in site.local.received)


def test_a_glob_permits_ids_that_no_answer_shows(site):
    site.send(tenant("agents"), RESPONSES, "eu-model", input=[{"type": "reasoning", "id": "rs_1", "summary": []}])
    site.arrival("eu")


def test_these_decisions_replay_and_record_no_id(site):
    issued = site.send(name := tenant(), RESPONSES, input=PLAIN).json()["id"]
    site.client.get(f"{RESPONSES}/{issued}", headers={"x-routed-tenant": name})
    site.api.get("/api/org/-/routing")
    result = routedctl("replay", "--state-dir", site.state)
    assert result.exit_code == 0, result.output
    assert not any(issued.encode() in each.read_bytes() for each in site.state.rglob("*") if each.is_file())


@pytest.mark.parametrize(
    "fields",
    [
        {"container": "container_1"},
        {"resumption": {"type": "enabled", "token": "resume_1"}},
        {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]},
    ],
)
def test_without_identities_unknown_state_counts_as_unread(service, fields):
    response = service.client.post(MESSAGES, json={"model": "auto", "messages": said(), **fields})
    service.arrival("eu")
    assert decision_of(response)["request"]["uninspected"] == ["serverHistory"]


def test_a_known_response_does_not_vouch_for_an_unknown_store(service):
    first = service.client.post(RESPONSES, json={"model": "auto", "input": PLAIN}).json()["id"]
    service.arrival("us")
    tools = [{"type": "file_search", "vector_store_ids": ["vs_1"]}]
    response = service.client.post(RESPONSES, json={"model": "auto", "previous_response_id": first, "tools": tools})
    assert (response.status_code, service.arrivals()) == (403, [])
