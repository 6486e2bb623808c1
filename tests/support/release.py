"""The chart, installed in a namespace of its own."""

import secrets
from contextlib import ExitStack

from routed_extproc.demo.process import free_ports
from tests.support.kubernetes import CHART
from tests.support.pods import Pod
from tests.support.service import eventually
from tests.support.snapshots import KeyPair


class Release:
    """Has the Secrets that the default values name. What `operator` and `router` start stops on exit."""

    def __init__(self, api, namespace, folder):
        self.api, self.namespace, self.folder = api, namespace, folder
        self.keys = KeyPair(folder / "keys")
        self.held = ExitStack()
        (self.webhook_port,) = free_ports(1)
        # The API server then warns of a workload that breaks the strictest Pod Security Standard.
        api.create_namespace(namespace, {"pod-security.kubernetes.io/warn": "restricted"})
        self.store_files("routed-signing-key", folder / "keys")
        api.create_secret(namespace, "routed-record-key", key=secrets.token_hex(32))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.held.close()

    def store_files(self, secret, folder):
        self.api.create_secret(self.namespace, secret, **{file.name: file.read_text() for file in folder.iterdir()})

    def local_webhook(self):
        """Values for a webhook that the API server reaches on loopback, and cannot pass by."""
        self.store_files("webhook", self.api.authority.issue(self.folder / "webhook"))
        url = f"https://127.0.0.1:{self.webhook_port}/validate"
        return {
            "url": url,
            "tlsSecret": "webhook",
            "caBundle": self.api.authority.pem.decode(),
            "failurePolicy": "Fail",
        }

    def install(self, values=None, verb="install"):
        result = self.api.helm(verb, "routed", CHART, "-n", self.namespace, values=values)
        assert "PodSecurity" not in result.stderr
        return result

    def operator(self, name="operator", *, with_webhook=False):
        ports = {"webhook": self.webhook_port} if with_webhook else None
        pod = Pod(self.api, self.get("deployment", "routed-operator"), self.folder / name, ports=ports)
        return self.held.enter_context(pod).wait_until_ready()

    def router(self, operator=None, name="router", **more):
        services = {f"http://routed-operator.{self.namespace}.svc:8090": operator.url} if operator else None
        pod = Pod(self.api, self.get("statefulset", "routed"), self.folder / name, services=services, **more)
        return self.held.enter_context(pod)

    def get(self, *what):
        return self.api.get(self.namespace, *what)

    def apply(self, resources, *flags, check=True):
        return self.api.apply(self.namespace, resources, *flags, check=check)

    def published(self, operator):
        answer = operator.get("/snapshot")
        return self.keys.verify(answer.content, f"{self.namespace}/routed") if answer.status_code == 200 else None

    def statuses(self, until):
        """Each status with its Ready condition, by name; once all are current and satisfy `until`."""

        def current():
            found = {}
            for each in self.api.resources(self.namespace):
                status = each.get("status", {})
                if status.get("observedGeneration") != each["metadata"]["generation"]:
                    return None
                found[each["metadata"]["name"]] = status | status["conditions"][0]
            return all(map(until, found.values())) and found

        return eventually(current)
