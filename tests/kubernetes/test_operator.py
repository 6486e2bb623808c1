"""The operator as the chart runs it, under the chart's RBAC, with no webhook in the way."""

from datetime import UTC, datetime

from tests.support.resources import resource
from tests.support.service import eu_only_policy, eventually, run
from tests.support.snapshots import LAX

QUICK = {"resignSeconds": 1, "webhook": {"enabled": False}}
MISSPELT = resource("DataClass", "personal", rank=3, constraints={"requireJurisdication": ["EU"]})


def ready(status):
    return status["status"] == "True"


def resigned(release, operator):
    """A signature from after now."""
    now = datetime.now(UTC)
    return eventually(lambda: (signed := release.published(operator)) and signed.issued_at > now and signed)


def test_broken_resources_leave_the_last_good_snapshot_fresh_also_after_a_restart(release):
    release.install({"operator": QUICK})
    operator = release.operator()
    assert operator.get("/snapshot").status_code == 503
    release.apply(LAX)
    release.statuses(ready)
    good = release.published(operator)

    release.apply([MISSPELT], "--validate=false")
    statuses = release.statuses(lambda status: not ready(status))
    assert {name: status["reason"] for name, status in statuses.items()} == {
        "personal": "Invalid",
        **dict.fromkeys(("eu", "us", "all"), "SetInvalid"),
    }
    for status in statuses.values():
        assert f"last good snapshot, revision {good.revision}" in status["message"]
        assert "did you mean 'requireJurisdiction'?" in status["message"]
        assert (status["compiledHash"], status["revision"]) == (good.snapshot.hash, good.revision)

    assert operator.stop() == 0
    operator.start()
    kept = resigned(release, operator)
    assert (kept.revision, kept.snapshot.hash) == (good.revision, good.snapshot.hash)

    release.apply(LAX)
    assert release.statuses(ready)["personal"]["revision"] == good.revision
    assert len(release.get("routed")["items"]) == len(LAX)
    table = release.api.kubectl("get", "-n", release.namespace, "modeltier", "eu").stdout.split()
    assert table[:13] == [
        *("NAME", "MODEL", "JURISDICTION", "READY", "REASON", "REVISION", "AGE"),
        *("eu", "eu-model", "EU", "True", "Compiled", str(good.revision)),
    ]


def test_replicas_agree_and_revisions_never_go_back(release):
    release.install({"operator": QUICK})
    replicas = [release.operator("first"), release.operator("second")]
    release.apply(LAX)
    revisions = []

    def agreed_on(policies):
        def agreement():
            found = {(s.revision, len(s.snapshot.policies)) if s else (0, 0) for s in map(release.published, replicas)}
            return len(found) == 1 and found.pop()

        revision, _ = eventually(lambda: (found := agreement()) and found[1] == policies and found)
        revisions.append(revision)

    agreed_on(1)
    release.apply([eu_only_policy()])
    agreed_on(2)
    release.api.kubectl("delete", "-n", release.namespace, "configmap", "routed-snapshot")
    assert {resigned(release, replica).revision for replica in replicas} == {revisions[-1]}

    for replica in replicas:
        replica.stop()
    release.api.kubectl("delete", "-n", release.namespace, "configmap/routed-snapshot", "routingpolicy/eu-only")
    for replica in replicas:
        replica.start()
    agreed_on(1)
    assert revisions == sorted(set(revisions))
    assert sum(len(replica.events("snapshot published")) for replica in replicas) == 3


def test_it_reads_the_namespaces_that_it_is_told_and_all_of_them_or_none(release):
    api, home, team = release.api, release.namespace, f"{release.namespace}-team"
    api.create_namespace(team)
    release.install({"operator": {**QUICK, "namespaces": [home, team], "webhook": release.local_webhook()}})
    operator = release.operator(with_webhook=True)
    api.apply("default", [resource("RoutingPolicy", "capture", namespace="default", priority=99)])
    release.apply(LAX)
    own_tier = {**LAX[0], "metadata": {"name": "theirs"}}
    api.apply(team, [own_tier, resource("RoutingPolicy", "team", priority=5)])

    def policies():
        return (signed := release.published(operator)) and set(signed.snapshot.policy_by_key)

    eventually(lambda: policies() == {f"{home}/all", f"{team}/team"})
    account = f"--as=system:serviceaccount:{home}:routed-operator"
    for denied in (
        ("list", "routingpolicies", "-n", "default"),
        ("patch", "routingpolicies", "-n", home),
        ("get", "secrets", "-n", home),
        ("create", "configmaps/other", "-n", home),
    ):
        assert api.kubectl("auth", "can-i", *denied, account, check=False).stdout.strip() == "no"

    api.kubectl("delete", "rolebinding", "-n", team, "--all")
    assert "forbidden" in eventually(lambda: operator.events("nothing is signed"))[0]["reason"]
    assert policies() == {f"{home}/all", f"{team}/team"}

    with api.controllers("namespace-controller"):
        api.kubectl("delete", "namespace", team, "--wait=false")
        eventually(lambda: policies() == {f"{home}/all"})
        # This one holds the last policy, whose deletion the webhook would otherwise refuse.
        api.kubectl("delete", "namespace", team, home, "--ignore-not-found")


def test_a_wrong_start_is_explained(release, tmp_path):
    (broken := tmp_path / "kubeconfig").write_text("users: [{token: hunter2")
    good = ["--namespace", "a", "--signing-key", release.keys.private, "--kubeconfig", release.api.kubeconfig]
    for more, code, message in [
        (["--namespace", "*"], 2, "is not a namespace"),
        (["--signing-key", release.keys.public], 1, "Ed25519 private key"),
        (["--kubeconfig", broken], 1, "not a whole kubeconfig"),
    ]:
        result = run("routed", "operator", *good, *more)
        assert (result.returncode, message in result.stderr) == (code, True), result.stderr
        assert "hunter2" not in result.stderr
