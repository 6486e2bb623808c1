"""kubectl, the API server, the operator, a router, Envoy and two mock providers, in one line."""

import json
from datetime import UTC, datetime

from tests.support.cli import routedctl
from tests.support.service import KEYS, PERSONAL, PLAIN, Service, decision_of, eu_only_policy, eventually


def test_kubectl_apply_steers_requests_through_restarts_of_every_part(release):
    api = release.api
    with Service(release.folder / "service") as service:
        api.create_secret(release.namespace, "providers", **KEYS)
        keys = [{"name": name, "valueFrom": {"secretKeyRef": {"name": "providers", "key": name}}} for name in KEYS]
        release.install(
            {
                "snapshot": {"pollSeconds": 0.2, "degradedSeconds": 4},
                "operator": {"resignSeconds": 1, "webhook": release.local_webhook()},
                # The listener stays on loopback here, but the chart's is on every interface.
                "router": {"mode": "inline", "allowAnonymous": True, "env": keys},
            }
        )
        operator = release.operator(with_webhook=True)
        router = release.router(operator, ports={"traffic": int(service.listen.rpartition(":")[2])})

        def apply(resources):
            """Returns once `validate`, the operator and the decision show one hash."""
            for each in resources:
                each["metadata"]["namespace"] = release.namespace
            service.write(resources)
            release.apply(resources)
            expected = json.loads(routedctl("validate", service.file, "--json").stdout)["snapshotHash"]
            (revision,) = {
                s["revision"] for s in release.statuses(lambda s: s.get("compiledHash") == expected).values()
            }
            router.wait_until_ready()
            eventually(lambda: decision_of(service.ask(PLAIN))["snapshotHash"] == expected)
            assert freshness()["revision"] == revision
            return revision

        def freshness():
            return decision_of(service.ask(PLAIN))["snapshot"]

        def place_of(prompt):
            service.arrivals()
            assert service.ask(prompt).status_code == 200
            return [name for name, _ in service.arrivals()]

        assert router.get("/readyz").status_code == 503
        revisions = [apply(service.resources())]
        assert (place_of(PLAIN), place_of(PERSONAL)) == (["us"], ["eu"])

        revisions.append(apply([*service.resources(), eu_only_policy()]))
        assert place_of(PLAIN) == ["eu"]

        operator.stop()
        assert place_of(PLAIN) == ["eu"]
        restarted = datetime.now(UTC)
        operator.start().wait_until_ready()
        eventually(lambda: (signed := release.published(operator)) and signed.issued_at > restarted)
        assert release.published(operator).revision == revisions[-1]

        api.stop()
        lost = datetime.now(UTC)
        try:
            eventually(lambda: freshness()["degraded"])
            assert release.published(operator).issued_at < lost
            assert (operator.get("/readyz").status_code, place_of(PLAIN)) == (200, ["eu"])
        finally:
            api.start()
        eventually(lambda: not freshness()["degraded"])

        revisions.append(apply([*service.resources(), eu_only_policy(paths=["/v1/embeddings"])]))
        assert place_of(PLAIN) == ["us"]
        assert revisions == sorted(set(revisions))
