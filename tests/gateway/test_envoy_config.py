"""`routedctl envoy-config`, and the configuration that ships."""

import subprocess

import pytest

from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.destinations import Origin
from routed_extproc.gateway.options import GatewayError, GatewayOptions
from routed_extproc.gateway.printing import to_yaml
from routed_extproc.ground.addresses import Address
from tests.support.certificates import Authority, Issuer
from tests.support.cli import routedctl
from tests.support.envoy import ROOT, deciding_manager, envoy_command, tier_resources, tiers

STARTER = ROOT / "routed_extproc/offline/starter"
SHIPPED = ROOT / "envoy/envoy.yaml"
UPSTREAM = ("--upstream", "http://127.0.0.1:8000")


def envoy_config(*arguments, resources=STARTER):
    return routedctl("envoy-config", "--resources", resources, *arguments)


def assert_loads(file):
    """Validation opens no socket and looks up no name."""
    result = subprocess.run(envoy_command(file, "--mode", "validate"), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    assert "deprecated" not in result.stderr.lower()


@pytest.fixture
def keyed(tmp_path):
    file = tmp_path / "resources.yaml"
    file.write_text(tier_resources({"eu": {"url": "https://llm.example.eu/openai/v1", "apiKeyEnv": "EU_KEY"}}))
    return file


def test_the_shipped_configuration_is_current_and_loads():
    assert SHIPPED.read_text() == envoy_config(*UPSTREAM).stdout, "see envoy/README.md"
    assert_loads(SHIPPED)


@pytest.mark.parametrize("kind", ["yaml", "json"])
def test_every_option_together_loads_and_prints_no_secret(keyed, tmp_path, monkeypatch, kind):
    monkeypatch.setenv("EU_KEY", "sk-never-printed")
    (tmp_path / "keys.json").write_text(Issuer().jwks())
    tls = Authority().issue(tmp_path / "tls", with_ca=True)
    result = envoy_config(
        *("--listen", "0.0.0.0:4000", "--extproc-addr", "router.example:9002", "--workers", 3, "--tls-dir", tls),
        *("--identity", "jwt", "--jwt-issuer", "i", "--jwt-audience", "a", "--jwks", tmp_path / "keys.json"),
        *("--tenant-claim", "org", "--upstream", "https://[::1]:8443/v1", "--upstream-ca", tls / "ca.crt"),
        *("--max-body-bytes", 1, "--for", "envoy", *(["--json"] if kind == "json" else [])),
        resources=keyed,
    )
    assert result.exit_code == 0, result.output
    assert all(expected in result.stdout for expected in ("%ENVIRONMENT(EU_KEY)%", "9004", "router.example"))
    assert not any(secret in result.output for secret in ("sk-never-printed", "PRIVATE KEY"))
    assert "admin" not in result.stdout
    (tmp_path / f"envoy.{kind}").write_text(result.stdout)
    assert_loads(tmp_path / f"envoy.{kind}")


def test_tier_names_that_look_like_other_values_stay_text(tmp_path):
    snapshot = tiers(dict.fromkeys(["no", "on", "y", "true", "null", "123", "0x1f", "1e3"]))
    (tmp_path / "envoy.yaml").write_text(to_yaml(static_config(snapshot, GatewayOptions(default_upstream=UPSTREAM[1]))))
    assert_loads(tmp_path / "envoy.yaml")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ((), 1, "no upstream for tier eu-embeddings, eu-large, us-small"),
        (("--upstream", "localhost:8000"), 2, "--upstream is not an http(s) URL"),
        (("--upstream", "https://me:hunter2@host"), 2, "holds a user"),
        ((*UPSTREAM, "--listen", "example.eu:4000"), 1, "an IP address"),
        ((*UPSTREAM, "--identity", "jwt"), 2, "--jwks"),
        ((*UPSTREAM, "--tls-dir", "/nonexistent"), 1, "tls.crt does not exist"),
    ],
)
def test_mistakes_get_a_message_and_no_configuration(arguments, code, message):
    result = envoy_config(*arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr
    assert "hunter2" not in result.stderr


def test_keys_are_not_offered_to_the_network_by_accident(keyed):
    assert "--allow-anonymous" in envoy_config("--listen", "0.0.0.0:4000", resources=keyed).stderr
    assert envoy_config("--listen", "0.0.0.0:4000", "--allow-anonymous", resources=keyed).exit_code == 0


def test_only_silence_times_an_answer_out():
    config = static_config(tiers({"eu": {"url": "https://llm.example.eu/v1"}}), GatewayOptions())
    manager = deciding_manager(config)
    routes = manager["route_config"]["virtual_hosts"][0]["routes"]
    assert {route["route"]["timeout"] for route in routes if "route" in route} == {"0s"}
    assert manager["stream_idle_timeout"] == "900s"


@pytest.mark.parametrize(
    ("text", "second_worker"),
    [
        ("127.0.0.1:9002", "127.0.0.1:9003"),
        (":9002", "0.0.0.0:9003"),
        ("[::1]:9002", "[::1]:9003"),
        ("unix:/run/r.sock", "unix:/run/r.sock.1"),
        ("unix:///run/r.sock", "unix:/run/r.sock.1"),
    ],
)
def test_addresses(text, second_worker):
    assert str(Address.parse(text).for_worker(1)) == second_worker


@pytest.mark.parametrize("text", ["", "9002", "host", "host:0", "host:70000", "http://host:1", "::1:9002", "unix:"])
def test_what_is_no_address(text):
    with pytest.raises(ValueError, match="HOST:PORT"):
        Address.parse(text)


@pytest.mark.parametrize(
    ("url", "authority", "path"),
    [
        ("https://API.Example.eu/v1/", "api.example.eu", "/v1"),
        ("https://example.eu:8443", "example.eu:8443", ""),
        ("https://example.eu:80", "example.eu:80", ""),
        ("http://[::1]/a b", "[::1]", "/a%20b"),
        ("https://bücher.example", "xn--bcher-kva.example", ""),
    ],
)
def test_urls(url, authority, path):
    origin = Origin.parse(url, "it")
    assert (origin.authority, origin.path) == (authority, path)


@pytest.mark.parametrize("url", ["ftp://host:21", "https://", "https://host:x", "https://host/v1?key=k", "https://a b"])
def test_what_is_no_base_url(url):
    with pytest.raises(GatewayError):
        Origin.parse(url, "it")
