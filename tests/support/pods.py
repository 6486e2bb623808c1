"""Runs the container of a workload from the API server as a local process, with its own arguments and environment."""

import base64
import re

from routed_extproc.demo.process import free_ports
from tests.support.snapshots import Daemon


class Pod(Daemon):
    """Unlike in a pod, ports move to loopback, mounts into `folder`, and Service addresses as `services` says."""

    def __init__(self, api, workload, folder, *, ports=None, services=None, tls=None):
        self._api, self._namespace = api, workload["metadata"]["namespace"]
        spec = workload["spec"]["template"]["spec"]
        (container,) = spec["containers"]
        named = {port["name"]: port["containerPort"] for port in container["ports"]}
        local = dict(zip(named, free_ports(len(named)), strict=True)) | (ports or {})
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in local.items()}
        self.mounts = {each["mountPath"]: folder / each["name"] for each in container["volumeMounts"]}
        for path in self.mounts.values():
            path.mkdir(parents=True, exist_ok=True)
        for volume in spec["volumes"]:
            for name, content in self._files(volume).items():
                (folder / volume["name"] / name).write_bytes(content)

        moves = {f"=:{named[name]}": f"={address}" for name, address in self.addresses.items()}
        moves |= {**self.mounts, **(services or {})}

        def moved(text):
            return re.sub("|".join(map(re.escape, moves)), lambda found: str(moves[found[0]]), text)

        arguments = [moved(each) for each in container["args"]]
        assert not [each for each in arguments if "=:" in each or ".svc" in each], "it would leave loopback"
        if spec.get("automountServiceAccountToken", True):
            arguments.append(f"--kubeconfig={api.kubeconfig_of(self._namespace, spec['serviceAccountName'])}")
        environment = {
            each["name"]: moved(each["value"]) if "value" in each else self._secret(**each["valueFrom"]["secretKeyRef"])
            for each in container.get("env", ())
        }
        assert container["readinessProbe"]["httpGet"]["scheme"] == ("HTTPS" if tls else "HTTP")
        (program,) = container["command"]
        super().__init__(program, arguments, self.addresses["http"], folder / "log", environment, tls)

    def _files(self, volume):
        files = {}
        for source in volume.get("projected", {}).get("sources", [volume]):
            if secret := source.get("secret"):
                data = self._data(secret.get("name") or secret["secretName"])
                files |= {item["path"]: data[item["key"]] for item in secret["items"]} if "items" in secret else data
            elif config_map := source.get("configMap"):
                data = self._api.get(self._namespace, "configmap", config_map["name"])["data"]
                files |= {name: text.encode() for name, text in data.items()}
        return files

    def _secret(self, name, key):
        return self._data(name)[key].decode()

    def _data(self, secret):
        data = self._api.get(self._namespace, "secret", secret)["data"]
        return {key: base64.b64decode(value) for key, value in data.items()}
