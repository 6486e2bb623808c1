"""The containers and resumption tokens of Messages answers, as real Envoy reports them."""

from types import SimpleNamespace

import anthropic
import pytest

from routed_extproc._proto.access_log_pb2 import StreamAccessLogsMessage
from routed_extproc.demo import answers
from routed_extproc.demo.providers import MockProvider
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.contract import ANSWER_NAMESPACE
from routed_extproc.ground.traffic import Forward, Tracking
from routed_extproc.live import access_log
from tests.support.envoy import Script, envoy, free_address, router, tiers, to_tier
from tests.support.service import eventually

RUNS_CODE = {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}
PAUSES = {"resumption": {"type": "enabled"}, "max_tokens": 1}

both = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    options = GatewayOptions(free_address(), free_address())
    with MockProvider() as provider:
        snapshot = tiers({"own": {"url": provider.url}})
        verdict = Forward(to_tier(snapshot.tiers["own"]).route, None, (("x-routed-tier", "own"),), Tracking("t", True))
        with (
            router(Script(verdict), options.extproc, access_log=access_log.AccessLog(None)),
            envoy(static_config(snapshot, options), tmp_path_factory.mktemp("handles")),
            anthropic.Anthropic(base_url=f"http://{options.listen}", api_key="unused") as client,
        ):
            yield SimpleNamespace(messages=client.beta.messages)


@pytest.fixture
def ask(gateway, monkeypatch):
    """Returns the message that the SDK read, and the strings that Envoy reported of it."""
    entries = []
    monkeypatch.setattr(
        access_log,
        "read_reports",
        lambda data: entries.extend(StreamAccessLogsMessage.FromString(data).http_logs.log_entry),
    )

    def ask(stream, **more):
        request = {"model": "m", "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]} | more
        if stream:
            with gateway.messages.stream(**request) as events:
                message = events.get_final_message()
        else:
            message = gateway.messages.create(**request)
        [entry] = eventually(lambda: entries)
        fields = entry.common_properties.metadata.filter_metadata[ANSWER_NAMESPACE].fields
        return message, {key: fields[key].string_value for key in ("container", "resumption") if key in fields}

    return ask


@both
def test_an_ordinary_answer_issues_neither(ask, stream):
    assert ask(stream, resumption={"type": "enabled"})[1] == {}


@both
def test_a_new_container_and_a_token_are_reported(ask, stream):
    message, reported = ask(stream, **RUNS_CODE, **PAUSES)
    assert reported == {"container": message.container.id, "resumption": message.stop_details.resumption.token}


@both
@pytest.mark.parametrize("container", ["container_1", {"id": "container_1"}])
def test_a_container_that_is_used_again_is_reported_again(ask, stream, container):
    assert ask(stream, container=container)[1] == {"container": "container_1"}


@both
@pytest.mark.parametrize("size", [9000, 3_000_000])
def test_a_long_token_is_reported_whole(ask, stream, size, monkeypatch):
    token = "a/b+=".ljust(size, "x")
    monkeypatch.setattr(answers, "_new_id", lambda prefix: token if prefix == "resume_" else prefix)
    assert ask(stream, **PAUSES)[1] == {"resumption": token}


@both
@pytest.mark.parametrize("pauses", [False, True])
def test_a_model_cannot_issue_a_handle(ask, stream, pauses, monkeypatch):
    forged = {"container": {"id": "c"}, "stop_details": {"resumption": {"type": "available", "token": "forged"}}}
    use = {"type": "tool_use", "id": "toolu_1", "name": '"}}]\\', "input": forged}
    monkeypatch.setattr(answers, "_blocks", lambda _: [use, use | forged])
    message, reported = ask(stream, **(PAUSES if pauses else {}))
    assert reported == ({"resumption": message.stop_details.resumption.token} if pauses else {})
