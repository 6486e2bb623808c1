"""Real kubectl against the real webhook."""

import json
import ssl
from importlib.resources import files

import httpx
import pytest

from routed_extproc.snapshots.files import compile_resources, read_documents
from tests.support.release import Release
from tests.support.resources import resource
from tests.support.service import eventually, tier

STARTER = files("routed_extproc.offline") / "starter"
POLICY, TIERS, CLASSES = ((STARTER / f"{name}.yaml").read_text() for name in ("policy", "tiers", "data-classes"))


@pytest.fixture(scope="module")
def guarded(api, tmp_path_factory):
    """A first install in the worst order: each resource comes before those that it refers to."""
    with Release(api, "guarded", tmp_path_factory.mktemp("r")) as release:
        # Rounds are rare, so only a watch can bring the statuses in time.
        release.install({"operator": {"webhook": release.local_webhook(), "resignSeconds": 190}})
        release.pod = release.operator(with_webhook=True)
        policy, profile = POLICY.split("---\n")
        release.first = release.apply("---\n".join((policy, TIERS, CLASSES, profile)))
        yield release


def test_a_first_install_passes_in_any_order_and_has_the_hash_of_the_files(guarded):
    assert "Warning: nothing new is published until the resources compile" in guarded.first.stderr
    documents, _ = read_documents([STARTER])
    for document in documents:
        document.data["metadata"]["namespace"] = "guarded"
    statuses = guarded.statuses(lambda status: status["status"] == "True")
    assert {status["compiledHash"] for status in statuses.values()} == {compile_resources(documents).snapshot.hash}


@pytest.mark.parametrize("flags", [["--validate=strict"], ["--validate=false"], ["--server-side", "--force-conflicts"]])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLASSES.replace("requireJurisdiction", "requireJurisdication"), "did you mean 'requireJurisdiction'?"),
        (CLASSES.replace("requireJurisdiction: [EU]", "requireJurisdiction:"), "requireJurisdiction: has no value"),
        (CLASSES.replace("  constraints:\n", "constraints:\n"), "it belongs at spec.constraints"),
    ],
    ids=["misspelt", "blank", "misplaced"],
)
def test_a_mistake_is_never_pruned_into_a_weaker_rule(guarded, text, message, flags):
    for edit_or_creation in (text, text.replace("name: personal", "name: fresh").replace("personal, pii", "fresh")):
        result = guarded.apply(edit_or_creation, *flags, check=False)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert guarded.get("dataclass", "personal")["spec"]["constraints"]["requireJurisdiction"] == ["EU"]


def test_an_edit_or_a_deletion_that_breaks_the_set_is_refused_in_the_compilers_words(guarded):
    refused = guarded.apply(POLICY.replace("tier: eu-large", "tier: eu-larg"), check=False).stderr
    assert "RoutingPolicy guarded/default: spec.fallbackDecision.tier: there is no ModelTier 'eu-larg'" in refused
    assert "did you mean 'eu-large'?" in refused
    for what, message in [
        ("modeltier/eu-large", "there is no ModelTier 'eu-large'"),
        ("dataclass/personal", "there is no DataClass 'personal'"),
        ("routingpolicy/default", "there is no RoutingPolicy"),
    ]:
        assert message in guarded.api.kubectl("delete", "-n", "guarded", what, check=False).stderr


def test_a_creation_that_no_other_resource_could_mend_is_refused(guarded):
    for spec, message in [
        ({"patterns": ["(?=a)"]}, "not an RE2 pattern"),
        ({"headerValues": ["pii"]}, "also declares"),
    ]:
        assert message in guarded.apply([resource("DataClass", "new", rank=9, detection=spec)], check=False).stderr


def test_a_new_set_joins_a_working_one_in_file_order_and_leaves_again(guarded):
    late_tier = tier("late", eu=True)
    late_tier["spec"]["sovereignty"]["allowedDataClasses"] = ["late-class"]
    policy = resource("RoutingPolicy", "late-policy", priority=7, candidates={"include": ["late"]})
    guarded.apply([policy, late_tier, resource("DataClass", "late-class", rank=8)])
    assert "late-policy" in guarded.statuses(lambda status: status["status"] == "True")
    guarded.api.kubectl(
        "delete", "-n", "guarded", "routingpolicy/late-policy", "modeltier/late", "dataclass/late-class"
    )


def test_a_renewed_certificate_is_taken_up_and_a_bad_review_is_only_refused(guarded):
    folder = guarded.api.authority.issue(guarded.pod.mounts["/etc/routed/webhook"])
    address = ("127.0.0.1", guarded.webhook_port)
    eventually(lambda: ssl.get_server_certificate(address) == (folder / "tls.crt").read_text())
    url, verify = f"https://127.0.0.1:{guarded.webhook_port}/validate", guarded.api.authority.client_context()
    for body in ("", "[]", json.dumps({"request": {"uid": "1", "namespace": "guarded"}})):
        assert httpx.post(url, content=body, verify=verify, trust_env=False).status_code == 400
    guarded.api.kubectl("label", "-n", "guarded", "modeltier/eu-large", "team=platform")
