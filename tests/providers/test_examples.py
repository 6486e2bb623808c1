"""Each file of examples/providers/, through Envoy and the official SDKs, against its provider's strict mock."""

import json
import ssl
from dataclasses import replace

import pytest

from decision.globs import admits_place
from tests.providers.calls import CALLERS_KEY, Caller
from tests.providers.examples import EXAMPLES, copy_examples
from tests.providers.mocks import AWS, DOORS, StrictProvider
from tests.support.certificates import Authority
from tests.support.cli import routedctl
from tests.support.controllers import config_for
from tests.support.envoy import envoy
from tests.support.resources import resource, snapshot_of
from tests.support.service import PERSONAL, PLAIN, Service, as_yaml

KEYS = {
    "OPENAI_API_KEY": "dummy-openai",
    "ANTHROPIC_API_KEY": "dummy-anthropic",
    "AZURE_OPENAI_API_KEY": "dummy-azure",
    "MISTRAL_API_KEY": "dummy-mistral",
    "VLLM_API_KEY": "dummy-vllm",
}
AUTO = {"modelAliases": ["auto"]}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def give_dummy_aws_keys(config):
    """In place of Envoy's default chain, which asks metadata addresses."""
    if isinstance(config, dict) and config.get("@type", "").endswith(".AwsRequestSigning"):
        keys = {"access_key_id": AWS.access_key, "secret_access_key": AWS.secret_key, "session_token": AWS.token}
        config["credential_provider"] = {"custom_credential_provider_chain": True, "inline_credential": keys}
        return 1
    parts = config.values() if isinstance(config, dict) else config if isinstance(config, list) else ()
    return sum(map(give_dummy_aws_keys, parts))


def write_token(service, name, token):
    (service.folder / name).mkdir(exist_ok=True)
    (service.folder / name / "token").write_text(f"{token}\n")


@pytest.fixture(scope="module")
def _stack(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("providers")) as service:
        folder = Authority().issue(service.folder / "tls", with_ca=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        service.mocks = {name: service.held.enter_context(StrictProvider(name, tls)) for name in DOORS}
        copy_examples(service, {name: mock.url for name, mock in service.mocks.items()})
        alone = [
            resource("RoutingPolicy", name, priority=-1, overridable=True, match=AUTO, candidates={"include": [name]})
            for name in DOORS
        ]
        service.file.with_name("alone.yaml").write_text(as_yaml(alone))
        for name in ("entra", "vertex"):
            write_token(service, name, f"dummy-{name}")

        flags = ("--listen", service.listen, "--upstream-ca", folder / "ca.crt")
        config = config_for("envoy", service.file.parent, service.extproc, *flags)
        assert give_dummy_aws_keys(config) == 1
        service.start("--mode", "extproc")
        service.held.enter_context(envoy(config, service.folder, KEYS))
        service.caller = Caller(service.url, service.held)
        yield service


@pytest.fixture
def service(_stack):
    for mock in _stack.mocks.values():
        mock.take()
        mock.fail_with = None
    return _stack


def ask(service, name, api, stream=False, **more):
    """Of that tier alone."""
    return service.caller.ask(api, "auto", PLAIN, stream, extra_headers={"x-routed-policy": name}, **more)


def reached(service):
    return {name for name, mock in service.mocks.items() if mock.received}


def test_every_file_has_a_mock_and_compiles_with_the_policy_alone():
    assert {file.stem for file in EXAMPLES.iterdir()} == {"policy", *DOORS}
    for name in DOORS:
        assert routedctl("validate", EXAMPLES / "policy.yaml", EXAMPLES / f"{name}.yaml").exit_code == 0
    assert "warning" not in routedctl("validate", EXAMPLES).output


@both_ways
@pytest.mark.parametrize(("name", "api"), [(name, api) for name, door in DOORS.items() for api in door.apis])
def test_the_provider_answers(service, name, api, stream):
    assert ask(service, name, api, stream) == f"Hello from {name}."
    assert reached(service) == {name}
    (received,) = service.mocks[name].received
    assert CALLERS_KEY not in repr(received)


@pytest.mark.parametrize("name", DOORS)
def test_the_mock_refuses_a_request_with_one_thing_changed(service, name):
    mock = service.mocks[name]
    ask(service, name, mock.door.apis[0])
    (good,) = mock.received
    assert mock.refusal(good) is None
    spoilt = tuple(
        (key, value + "0" if key.endswith(("authorization", "api-key")) else value) for key, value in good.headers
    )
    changes = [
        ({"path": f"/v1{good.path}"}, "path"),
        ({"path": good.path.partition("?")[0] + "?api-version=1"}, "query"),
        ({"headers": spoilt}, "credentials"),
        ({"headers": (*good.headers, ("x-goog-api-key", "another"))}, "credentials"),
        # A signature covers the body.
        (
            {"body": json.dumps(good.json() | {"model": "auto"}).encode()},
            "credentials" if name == "bedrock" else "model",
        ),
    ]
    assert [mock.refusal(replace(good, **change))[1] for change, _ in changes] == [what for _, what in changes]


def test_mistral_takes_what_openai_clients_commonly_send(service):
    more = {"seed": 7, "user": "u1", "store": False, "reasoning_effort": "medium"}
    assert ask(service, "mistral", "chat", True, **more) == "Hello from mistral."
    assert service.mocks["mistral"].received[0].json().items() >= {"random_seed": 7, "max_tokens": 20}.items()


def test_a_rotated_token_is_used_at_once(service, monkeypatch):
    monkeypatch.setattr(DOORS["vertex"].credential, "secret", "rotated")
    write_token(service, "vertex", "rotated")
    try:
        assert ask(service, "vertex", "chat") == "Hello from vertex."
    finally:
        write_token(service, "vertex", "dummy-vertex")


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_personal_data_goes_only_to_the_server_of_your_own(service, api):
    service.caller.ask(api, "auto", PERSONAL)
    assert reached(service) == {"vllm"}


def test_a_glob_for_the_eu_admits_no_example_that_may_run_in_efta():
    tiers = snapshot_of("---\n".join(file.read_text() for file in EXAMPLES.iterdir())).tiers
    admitted = {name for name, tier in tiers.items() if admits_place(["eu*"], tier.data_residency)}
    assert admitted == {"azure-openai", "bedrock", "vertex", "vertex-claude", "vllm"}


@both_ways
def test_a_cloud_takes_over_claude(service, stream):
    service.mocks["anthropic"].fail_with = service.mocks["vertex-claude"].fail_with = 529
    assert service.caller.ask("messages", "claude-sonnet-5", PLAIN, stream) == "Hello from bedrock."
    assert reached(service) - {"vertex-claude"} == {"anthropic", "bedrock"}
