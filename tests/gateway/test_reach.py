"""A tier's query, headers and credentials, as its upstream receives them through each gateway."""

import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.support.cli import routedctl
from tests.support.controllers import CONTROLLERS, config_for
from tests.support.envoy import ROOT, envoy, free_address, tier_resources
from tests.support.service import CHAT, KEYS, PLAIN, Service, chat, rules, save, tier

MESSAGES = "/v1/messages"
VERTEX = "/v1/projects/p/locations/eu/publishers/anthropic"
CALLERS = dict.fromkeys(("authorization", "x-api-key", "api-key", "x-pin", "x_pin", "x-amz-date"), "callers")
AWS = {"AWS_ACCESS_KEY_ID": "AKIDDUMMY", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": "dummy-session"}
# Envoy's own credential chain runs only in a new network namespace. `run_isolated` sets this variable in there.
ISOLATED = "IN_NETWORK_NAMESPACE"


def write(service, upstreams):
    resources = [tier(name, eu=True) for name in upstreams]
    for each, upstream in zip(resources, upstreams.values(), strict=True):
        each["spec"]["upstream"] = upstream
    service.write([*resources, *rules()])


def gateway(target, service, environment, **controller):
    flags = ("--listen", free_address(), "--allow-anonymous")
    config = config_for(target, service.file, service.extproc, *flags, **controller)
    return envoy(config, service.folder, environment)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("reach")) as service:
        url, folder = service.eu.url, service.folder
        settings = {
            "query": {"api-version": "2024-10-21", "a b": "x&y=é%", "debug": ""},
            "headers": {"OpenAI-Project": "100% %REQ(x-pin)%", "x-title": "ours", "anthropic-beta": ""},
        }
        upstreams = {
            "azure": {"url": f"{url}/openai/deployments/d", "apiKeyEnv": "EU_KEY", "keyHeader": "X-Pin", **settings},
            "vllm": {"url": url, "apiKeyEnv": "EU_KEY", "keyHeader": "Authorization"},
            "entra": {"url": url, "tokenFile": f'{folder}/é "1"'},
            "other": {"url": url, "tokenFile": f"{folder}/2", "keyHeader": "api-key"},
            "vertex": {"url": url + VERTEX, "tokenFile": f"{folder}/2"},
            "keyless": {"url": url},
            **{target: {"url": url, "tokenFile": f"{folder}/{target}"} for target in ("inline", "envoy", *CONTROLLERS)},
        }
        write(service, upstreams)
        (folder / "2").write_text("second\n")
        yield service.start()


@pytest.fixture(scope="module", params=["inline", "envoy", *CONTROLLERS])
def target(request):
    return request.param


@pytest.fixture(scope="module")
def client(target, service):
    with ExitStack() as held:
        yield service.client if target == "inline" else held.enter_context(gateway(target, service, KEYS))


def sent(client, service, name, path=CHAT, headers=None, **fields):
    service.arrivals()
    answer = client.post(path, json=chat(PLAIN, f"{name}-model", **fields), headers=CALLERS | (headers or {}))
    assert answer.status_code == 200, answer.text
    return service.arrival("eu")


def credentials(got):
    return [
        each for each in got.headers if each[0] in CALLERS and each not in (("x-pin", "callers"), ("x_pin", "callers"))
    ]


def test_the_tiers_query_and_headers_replace_the_callers(client, service):
    query = "?api-version=1&keep=a%20b+c&API%2Dversion=2&x=1;api_version=3&debug=1&key=mine"
    theirs = {"x-title": "theirs", "x_title": "theirs", "anthropic-beta": "theirs", "openai-project": "theirs"}
    got = sent(client, service, "azure", CHAT + query, theirs)
    assert (
        got.path == "/openai/deployments/d/chat/completions?keep=a%20b+c&a%20b=x%26y%3D%C3%A9%25&api-version=2024-10-21"
    )
    assert (got.header("openai-project"), got.header("x-title")) == ("100% %REQ(x-pin)%", "ours")
    assert not {"theirs", "callers"} & {value for _, value in got.headers}
    assert credentials(got) == [("x-pin", KEYS["EU_KEY"])]


def test_key_header_sends_a_bearer_key_on_messages(client, service):
    assert credentials(sent(client, service, "vllm", MESSAGES)) == [("authorization", f"Bearer {KEYS['EU_KEY']}")]


def test_a_token_rotates_and_stays_with_its_tier(client, service):
    file = service.folder / 'é "1"'
    for write_token, text in ((save, "a.1\n"), (type(file).write_text, "\ufeffa.2\r\n"), (save, "Bearer a.3")):
        write_token(file, text)
        token = text.strip()[-3:]
        assert credentials(sent(client, service, "entra", MESSAGES)) == [("authorization", f"Bearer {token}")]
    assert credentials(sent(client, service, "other")) == [("api-key", "second")]
    keyless = sent(client, service, "keyless")
    assert credentials(keyless) == [each for each in keyless.headers if "routed" in each[0]] == []


def test_envoy_gateway_without_its_patch_sends_nothing_that_needs_a_token(service):
    with gateway("envoy-gateway", service, KEYS, patched=False) as client:
        assert credentials(sent(client, service, "vllm")) == [("authorization", f"Bearer {KEYS['EU_KEY']}")]
        for headers in ({}, {"x-envoy-routed-patched": "1"}):
            answer = client.post(CHAT, json=chat(PLAIN, "other-model"), headers=headers)
            assert (answer.status_code, service.arrivals()) == (503, [])


def test_nothing_is_forwarded_without_a_token(client, service, target):
    service.arrivals()
    for text in (None, " \n", '{"private_key":"hush"}'):
        if text:
            save(service.folder / target, text)
        answer = client.post(CHAT, json=chat(PLAIN, f"{target}-model"), headers=CALLERS)
        assert (answer.status_code, service.arrivals()) == (503, [])
        assert "upstream.tokenFile is missing" in answer.json()["error"]["message"]
    assert "hush" not in service.serve.log.read_text()


@pytest.mark.parametrize(
    ("stream", "method", "asked", "version"),
    [
        (False, "rawPredict", "2023-06-01", "vertex-2023-10-16"),
        (False, "rawPredict", '2026-10-21","model":"other', "vertex-2023-10-16"),
        (True, "streamRawPredict", "2026-10-21", "2026-10-21"),
    ],
)
def test_claude_on_vertex_gets_its_model_in_the_path(client, service, stream, method, asked, version):
    got = sent(client, service, "vertex", f"{MESSAGES}?beta=true", {"anthropic-version": asked}, stream=stream)
    assert got.path == f"{VERTEX}/models/vertex-model:{method}"
    assert got.json() == {
        "anthropic_version": version,
        "messages": chat(PLAIN)["messages"],
        "stream": stream,
    }
    got = sent(client, service, "vertex", f"{MESSAGES}/count_tokens")
    assert (got.path, got.json()["model"]) == (f"{VERTEX}/models/count-tokens:rawPredict", "vertex-model")


def test_istio_refuses_to_print_what_it_cannot_sign(tmp_path):
    (tmp_path / "all.yaml").write_text(
        tier_resources({"b": {"url": "https://b.example", "aws": {"region": "eu-west-1"}}})
    )
    result = routedctl("envoy-config", "--for", "istio", "--resources", tmp_path, "--allow-anonymous")
    assert (result.exit_code, result.stdout, "spec.upstream.aws" in result.stderr) == (1, "", True)


def test_requests_for_aws_are_signed_as_they_leave(tmp_path, request):
    if ISOLATED not in os.environ:
        run_isolated(request.node.nodeid)
        return
    with Service(tmp_path) as service:
        url = service.eu.url
        write(service, {"keyless": {"url": url}})
        service.start(environment=AWS)
        regions = {"paris": "eu-west-3", "zurich": "eu-central-2"}
        signed = {
            name: {"url": f"{url}/anthropic", "aws": {"region": each}, "query": {"z": "a b/c"}}
            for name, each in regions.items()
        }
        with service.logging("snapshot installed"):
            write(service, {"keyless": {"url": url}, **signed})
        with gateway("envoy-gateway", service, AWS) as in_a_cluster:
            for client in (service.client, in_a_cluster):
                for name, size in (("paris", 1), ("zurich", 5_000_000)):
                    got = sent(
                        client, service, name, f"{MESSAGES}?a=b+%2a&X-Amz-Signature=0", system="a " * (size // 2)
                    )
                    assert got.path == "/anthropic/v1/messages?a=b%20%2A&z=a%20b%2Fc"
                    assert got.header("authorization").endswith(f"Signature={signature(got, regions[name])}")
                assert credentials(sent(client, service, "keyless")) == []
        with gateway("envoy", service, {}) as without_keys:
            answer = without_keys.post(MESSAGES, json=chat(PLAIN, "paris-model"), headers=CALLERS)
        assert (answer.status_code, "no AWS credentials" in answer.text, service.arrivals()) == (503, True, [])


def signature(got, region):
    signed = {
        name: value for name, value in got.headers if name in ("host", "content-type") or name.startswith("x-amz-")
    }
    assert signed["x-amz-content-sha256"] == hashlib.sha256(got.body).hexdigest()
    request = AWSRequest(got.method, f"http://{signed['host']}{got.path}", signed, got.body)
    request.context["timestamp"] = signed["x-amz-date"]
    signer = SigV4Auth(Credentials(*AWS.values()), "bedrock", region)
    return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)


def run_isolated(test):
    namespace = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "PYTHONPATH": os.pathsep.join(sys.path), ISOLATED: "1"}
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"], env=environment).returncode:
        pytest.skip("needs a network namespace")
    assert (
        subprocess.run([*namespace, sys.executable, "-m", "pytest", "-q", test], env=environment, cwd=ROOT).returncode
        == 0
    )
