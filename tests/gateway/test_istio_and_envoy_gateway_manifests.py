"""`routedctl envoy-config --for envoy-gateway|istio`, and the manifests that ship."""

import json
import subprocess

import pytest

from routed_extproc.gateway.manifests import manager_of
from routed_extproc.gateway.printing import to_yaml
from tests.support.certificates import Authority, Issuer
from tests.support.cli import routedctl
from tests.support.controllers import CONTROLLERS, config_for, manifests_for, of_kind, proxy_settings, spec_of
from tests.support.envoy import ROOT, envoy_command, tier_resources

STARTER = ROOT / "routed_extproc/offline/starter"
UPSTREAM = ("--upstream", "http://llm.models.svc.cluster.local:8000")
JWT = ("--identity", "jwt", "--jwt-issuer", "i", "--jwt-audience", "a")

both = pytest.mark.parametrize("target", CONTROLLERS)


def envoy_config(target, *flags, resources=STARTER):
    return routedctl("envoy-config", "--for", target, "--resources", resources, *flags)


def assert_refused(result, code, message):
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


@pytest.fixture
def keyed(tmp_path):
    file = tmp_path / "resources.yaml"
    file.write_text(tier_resources({"eu": {"url": "https://llm.example.eu/openai/v1", "apiKeyEnv": "EU_KEY"}}))
    return file


@both
def test_the_shipped_manifests_are_current_and_load(target, tmp_path):
    shipped = ROOT / f"envoy/{target}.yaml"
    assert shipped.read_text() == envoy_config(target, *UPSTREAM).stdout, "see envoy/README.md"
    config = config_for(target, STARTER, "127.0.0.1:9002", *UPSTREAM)
    (tmp_path / "envoy.yaml").write_text(to_yaml(config))
    result = subprocess.run(envoy_command(tmp_path / "envoy.yaml", "--mode", "validate"), capture_output=True)
    assert result.returncode == 0, result.stderr[-2000:]


@both
def test_json_is_a_list_of_the_same_resources(target):
    items = manifests_for(target, STARTER, *UPSTREAM)
    printed = json.loads(envoy_config(target, *UPSTREAM, "--json").stdout)
    assert printed == {"apiVersion": "v1", "kind": "List", "items": items}


@both
def test_no_secret_and_no_path_of_this_machine_is_printed(target, keyed, tmp_path, monkeypatch):
    monkeypatch.setenv("EU_KEY", "sk-never-printed")
    tls = Authority().issue(tmp_path / "tls", with_ca=True)
    (tmp_path / "bundle.pem").write_text((tls / "tls.key").read_text() + (tls / "ca.crt").read_text(), newline="\r\n")
    (tmp_path / "keys.json").write_text(Issuer().jwks(), encoding="utf-8-sig")
    flags = (*JWT, "--jwks", tmp_path / "keys.json", "--upstream-ca", tmp_path / "bundle.pem", "--key-secret", "mine")
    result = envoy_config(target, *flags, resources=keyed)
    assert all(each in result.stdout for each in ("%ENVIRONMENT(EU_KEY)%", "name: mine", "BEGIN CERTIFICATE", "AQAB"))
    assert not any(each in result.output for each in ("sk-never-printed", "PRIVATE KEY", str(tmp_path)))


@both
@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("--jwks", '{"keys": [{"kty": "oct", "k": "hunter2"}]}', "holds a secret key"),
        ("--jwks", '{"keys": [{"kty": "RSA", "d": "hunter2"}]}', "holds a secret key"),
        ("--jwks", "hunter2", "not a key set"),
        ("--jwks", '{"keys": []}', "not a key set"),
        ("--jwks", None, "No such file"),
        ("--upstream-ca", "hunter2", "does not hold certificates"),
        ("--upstream-ca", "-----BEGIN CERTIFICATE-----\nhunter22\n-----END CERTIFICATE-----", "does not hold"),
    ],
)
def test_files_that_would_be_copied_in_are_checked(target, tmp_path, flag, content, message):
    if content:
        (tmp_path / "file").write_text(content)
    result = envoy_config(target, *UPSTREAM, *(JWT if flag == "--jwks" else ()), flag, tmp_path / "file")
    assert_refused(result, 1, message)
    assert "hunter2" not in result.output


@both
@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (("--gateway-name", "shared"), 2, "must not replace one of yours"),
        (("--gateway-namespace", "My Team", "--router-service", "a.b"), 2, "--gateway-namespace"),
        (("--key-secret", ""), 2, "--key-secret"),
        (("--router-service", "http://routed"), 2, "names no Service"),
        (("--router-service", "router.example.com"), 2, "names no Service"),
        (("--extproc-addr", "10.0.0.1:9002"), 2, "names no Service"),
        (("--listen", "unix:/run/llm"), 1, "Unix socket"),
        (("--workers", 2), 1, "more replicas"),
        (("--tls-dir", "tls"), 1, "cannot read --tls-dir"),
    ],
)
def test_mistakes_get_a_message_and_no_manifests(target, flags, code, message):
    assert_refused(envoy_config(target, *UPSTREAM, *flags), code, message)


@pytest.mark.parametrize(
    ("url", "message"), [("https://192.0.2.1/v1", "only against a DNS name"), ("http://litellm:4000", "in full")]
)
def test_upstreams_that_envoy_gateway_cannot_reach_safely_are_refused(url, message):
    assert_refused(envoy_config("envoy-gateway", "--upstream", url), 1, message)


def test_envoy_gateway_does_not_quietly_trust_other_authorities_for_the_key_set(tmp_path):
    authorities = Authority().issue(tmp_path, with_ca=True) / "ca.crt"
    flags = (*UPSTREAM, *JWT, "--jwks", "https://issuer.example/keys", "--upstream-ca", authorities)
    assert_refused(envoy_config("envoy-gateway", *flags), 1, "give --jwks the file")


def test_plain_envoy_does_not_ignore_the_flags_for_a_gateway():
    assert_refused(envoy_config("envoy", *UPSTREAM, "--gateway-namespace", "llm"), 2, "need --for")


@both
def test_an_upstream_on_loopback_is_pointed_out(target):
    assert "the gateway's own pod" in envoy_config(target, "--upstream", "http://127.0.0.1:8000").stderr


@both
def test_keys_are_not_offered_to_the_cluster_by_accident(target, keyed):
    assert_refused(envoy_config(target, resources=keyed), 1, "--allow-anonymous")
    assert "type: ClusterIP" in envoy_config(target, "--allow-anonymous", resources=keyed).stdout


@pytest.mark.parametrize(
    ("flags", "cluster"),
    [
        (("--extproc-addr", ":9100"), "outbound|9100||routed.llm.svc.cluster.local"),
        (("--extproc-addr", "a.b.svc:9100"), "outbound|9100||a.b.svc.cluster.local"),
        (("--router-service", "a"), "outbound|9002||a.llm.svc.cluster.local"),
        (("--router-service", "a.b.svc.corp.internal:1"), "outbound|1||a.b.svc.corp.internal"),
    ],
)
def test_the_routers_service(flags, cluster):
    assert f"cluster_name: {cluster}\n" in envoy_config("istio", *UPSTREAM, "--gateway-namespace", "llm", *flags).stdout


def test_everything_attaches_to_the_named_gateway_alone():
    flags = (*UPSTREAM, "--gateway-name", "routed-eu", "--gateway-namespace", "llm", "--router-service", "routed.core")
    selector = spec_of(manifests_for("istio", STARTER, *flags), "EnvoyFilter")["workloadSelector"]
    assert selector == {"labels": {"gateway.networking.k8s.io/gateway-name": "routed-eu"}}
    manifests = manifests_for("envoy-gateway", STARTER, *flags)
    specs = [each["spec"] for each in manifests]
    targets = [ref for spec in specs for ref in (*spec.get("targetRefs", ()), *spec.get("parentRefs", ()))]
    assert {each["name"] for each in targets} == set(of_kind(manifests, "Gateway")) == {"routed-eu"}
    elsewhere = {each["kind"]: each["metadata"]["namespace"] for each in manifests}
    assert {kind: where for kind, where in elsewhere.items() if where != "llm"} == {"ReferenceGrant": "core"}


def test_the_class_keeps_its_settings_except_those_that_the_gateway_needs():
    pods = {"replicas": 3, "container": {"image": "mirror.example/envoy"}, "pod": {"imagePullSecrets": [{"name": "a"}]}}
    of_the_class = {
        "provider": {"kubernetes": {"envoyDeployment": pods, "envoyService": {"type": "LoadBalancer"}}},
        "preserveRouteOrder": True,
        "telemetry": {"accessLog": {"disable": True, "settings": [{"sinks": [{"type": "File"}]}]}},
    }
    merged = proxy_settings(manifests_for("envoy-gateway", STARTER, *UPSTREAM), of_the_class)
    assert merged["provider"]["kubernetes"] == {"envoyDeployment": pods, "envoyService": {"type": "ClusterIP"}}
    log = merged["telemetry"]["accessLog"]
    assert [sink["type"] for each in log["settings"] for sink in each["sinks"]] == ["ALS"]
    assert not (log["disable"] or merged["preserveRouteOrder"])


def test_only_silence_times_an_answer_out():
    manifests = manifests_for("envoy-gateway", STARTER, *UPSTREAM)
    rules = [rule for each in of_kind(manifests, "HTTPRoute").values() for rule in each["spec"]["rules"]]
    assert {rule["timeouts"]["request"] for rule in rules if "backendRefs" in rule} == {"0s"}
    assert spec_of(manifests, "BackendTrafficPolicy")["timeout"]["http"]["streamIdleTimeout"] == "900s"
    patches = spec_of(manifests_for("istio", STARTER, *UPSTREAM), "EnvoyFilter")["configPatches"]
    [deciding] = (each["patch"]["value"] for each in patches if "filter_chains" in each["patch"].get("value", {}))
    hosts = [patches[-1]["patch"]["value"], *manager_of(deciding)["route_config"]["virtual_hosts"]]
    routes = [route for host in hosts for route in host["routes"]]
    assert {route["route"]["timeout"] for route in routes if "route" in route} == {"0s"}
