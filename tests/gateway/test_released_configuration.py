"""Today's router behind the Envoy configurations that release 0.1.0 printed.

`shipped` is its envoy/envoy.yaml. `own-upstream` is what it printed for the tiers of `resources()`.
"""

import lzma
import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from routed_extproc.demo.answers import INPUT_TOKENS, OUTPUT_TOKENS
from routed_extproc.ground.addresses import Address
from tests.support.envoy import envoy, free_address
from tests.support.service import CHAT, INJECTION, KEYS, PERSONAL, PLAIN, Service, chat, eventually, rules, tier

ADDRESS = "erika@mailbox.org"


def resources():
    own = tier("own", "http://127.0.0.1:8001/v1", eu=False, key="EU_KEY")
    own["spec"]["cost"]["inputPerMillion"] = 5
    return [tier("eu-large", eu=True), tier("us-small", eu=False), own, *rules()]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("released")) as service:
        *tiers, personal, policy = resources()
        personal["spec"]["detection"]["maskable"], policy["spec"]["masking"] = ["EMAIL"], True
        service.write([*tiers, personal, policy])
        yield service.start("--mode", "extproc", "--workers", 1, "--upstream", service.us.url)


def printed(name, service):
    """Only the ports are changed. The mock `us` is the default upstream, and `eu` is the tier `own`."""
    text = lzma.decompress(Path(__file__).with_name("printed").joinpath(f"0.1.0-{name}.yaml.xz").read_bytes()).decode()
    router = Address.parse(service.extproc).port
    ports = {"4000": free_address().port, "9002": router, "8000": service.us.port, "8001": service.eu.port}
    text = re.sub(r"(?<=port_value: )\d+", lambda port: str(ports[port[0]]), text)
    return envoy(YAML(typ="safe").load(text), service.folder, KEYS)


@pytest.fixture(scope="module")
def client(service):
    with printed("shipped", service) as client:
        yield client


def outcome_of(service, answer):
    record = f"/api/org/-/routing/decisions/{answer.headers['x-routed-decision-id']}"
    return eventually(lambda: service.api.get(record).json().get("actual"))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", [CHAT, "/v1/messages"])
@pytest.mark.parametrize(("prompt", "name"), [(PLAIN, "us-small"), (PERSONAL, "eu-large")])
def test_a_request_is_routed_and_its_usage_recorded(client, service, prompt, name, path, stream):
    answer = client.post(path, json=chat(prompt, stream=stream, max_tokens=99))
    got = service.arrival("us")
    assert (answer.status_code, answer.headers["x-routed-tier"], got.json()["model"]) == (200, name, f"{name}-model")
    assert not [header for header, _ in got.headers if header.startswith(("x-routed", "x-envoy", "proxy-"))]
    outcome = outcome_of(service, answer)
    assert (outcome["inputTokens"], outcome["outputTokens"]) == (INPUT_TOKENS, OUTPUT_TOKENS)


def test_a_block_is_not_forwarded(client, service):
    answer = client.post(CHAT, json=chat(INJECTION))
    assert (answer.status_code, answer.headers["x-routed-outcome"], service.arrivals()) == (403, "BLOCK", [])


def test_nothing_is_masked_since_no_answer_could_be_restored(client, service):
    assert client.post(CHAT, json=chat(f"Write to {ADDRESS}.")).headers["x-routed-tier"] == "eu-large"
    assert ADDRESS.encode() in service.arrival("us").body


def test_a_failure_counts_as_one_and_gets_no_second_attempt(client, service, monkeypatch):
    monkeypatch.setattr(service.us, "fail_with", 500)
    answer = client.post(CHAT, json=chat(PLAIN))
    assert (answer.status_code, len(service.arrivals()), outcome_of(service, answer)["ending"]) == (500, 1, "failed")


def test_a_tier_with_its_own_upstream_still_finds_its_route_and_key(service):
    with printed("own-upstream", service) as client:
        assert client.post(CHAT, json=chat(PLAIN, "own-model")).status_code == 200
    got = service.arrival("eu")
    assert (got.path, got.header("authorization")) == (CHAT, f"Bearer {KEYS['EU_KEY']}")
