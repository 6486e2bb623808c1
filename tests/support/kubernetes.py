"""A real kube-apiserver and etcd on loopback. There are no nodes, so nothing that is stored there runs."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from routed_extproc.demo.process import free_ports
from routed_extproc.ground.kubernetes_names import GROUP, PLURALS, VERSION
from tests.support.certificates import Authority
from tests.support.programs import skip_unless_in_ci
from tests.support.service import PATIENCE, as_yaml, eventually

CHART = Path(__file__).parents[2] / "charts" / "routed"
TOOLS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm")
# What tests read most. Starting kubectl costs many times more than the request.
_GROUPS = {"secret": "api/v1", "configmap": "api/v1", "deployment": "apis/apps/v1", "statefulset": "apis/apps/v1"}


class ApiServer:
    """Runs while it is entered. Every tool is given its kubeconfig, so no other cluster can be reached."""

    def __init__(self, folder):
        if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
            skip_unless_in_ci(f"not on PATH: {', '.join(missing)}")
        self.folder = folder
        self.authority = Authority()
        self._tls = self.authority.issue(folder / "tls", with_ca=True)
        self._token = secrets.token_hex(16)
        self._port, self._etcd_port, self._peer_port = free_ports(3)
        self.url = f"https://127.0.0.1:{self._port}"
        self.kubeconfig = self._write_kubeconfig("admin", self._token, "default")

    def __enter__(self):
        with ExitStack() as held:
            headers, verify = {"authorization": f"Bearer {self._token}"}, self.authority.client_context()
            self._client = held.enter_context(
                httpx.Client(base_url=self.url, headers=headers, verify=verify, timeout=PATIENCE, trust_env=False)
            )
            client, peer = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
            etcd = [f"--data-dir={self.folder / 'etcd'}", f"--initial-cluster=default={peer}"]
            etcd += [f"--{flag}-client-urls={client}" for flag in ("listen", "advertise")]
            etcd += [f"--{flag}-peer-urls={peer}" for flag in ("listen", "initial-advertise")]
            held.enter_context(self._running("etcd", *etcd))
            self._serving = held.enter_context(ExitStack())
            self.start()
            self._held = held.pop_all()
        return self

    def __exit__(self, *_):
        self._held.close()

    def start(self):
        (self.folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        flags = {
            "etcd-servers": f"http://127.0.0.1:{self._etcd_port}",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self._port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self._tls / "tls.crt",
            "tls-private-key-file": self._tls / "tls.key",
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": self._tls / "tls.crt",
            "service-account-signing-key-file": self._tls / "tls.key",
            "service-cluster-ip-range": "10.96.0.0/24",
            "enable-priority-and-fairness": "false",
        }
        server = self._running("kube-apiserver", *(f"--{flag}={value}" for flag, value in flags.items()))
        process = self._serving.enter_context(server)
        eventually(lambda: self._is_ready(process))

    def stop(self):
        """As in a crash. etcd keeps what was stored."""
        self._serving.close()

    def controllers(self, *names):
        """These of kube-controller-manager's controllers run while it is entered."""
        flags = [f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
        flags += ["--kube-api-qps=1000", "--kube-api-burst=1000"]
        return self._running("kube-controller-manager", *flags, f"--controllers={','.join(names)}")

    def kubectl(self, *arguments, input=None, check=True):
        return self._run("kubectl", arguments, input, check)

    def helm(self, *arguments, values=None, check=True):
        more = () if values is None else ("--values", "-")
        return self._run("helm", (*arguments, *more), json.dumps(values), check)

    def apply(self, namespace, resources, *flags, check=True):
        """`resources` is YAML, or a list of objects."""
        text = resources if isinstance(resources, str) else "# YAML\n" + as_yaml(resources)
        return self.kubectl("apply", "-n", namespace, "-f", "-", *flags, input=text, check=check)

    def get(self, namespace, *what):
        if len(what) == 2 and what[0] in _GROUPS:
            return self._call("GET", f"/{_GROUPS[what[0]]}/namespaces/{namespace}/{what[0]}s/{what[1]}")
        return json.loads(self.kubectl("get", "-n", namespace, *what, "-o", "json").stdout)

    def resources(self, namespace):
        """Of our four kinds."""
        paths = (f"/apis/{GROUP}/{VERSION}/namespaces/{namespace}/{plural}" for plural in PLURALS.values())
        return [each for path in paths for each in self._call("GET", path)["items"]]

    def create_namespace(self, name, labels=None):
        self._call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def create_secret(self, namespace, name, **texts):
        self._call("POST", f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"name": name}, "stringData": texts})

    def kubeconfig_of(self, namespace, service_account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        token = self._call("POST", path, {"spec": {}})["status"]["token"]
        return self._write_kubeconfig(f"{namespace}.{service_account}", token, namespace)

    def _call(self, method, path, body=None):
        answer = self._client.request(method, path, json=body)
        assert answer.is_success, answer.text
        return answer.json()

    def _write_kubeconfig(self, name, token, namespace):
        cluster = {"server": self.url, "certificate-authority": str(self._tls / "ca.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    @property
    def _environment(self):
        # GOGC trades memory for CPU.
        return {"PATH": os.environ["PATH"], "HOME": str(self.folder), "GOGC": "400"}

    def _run(self, tool, arguments, input, check):
        command = [tool, f"--kubeconfig={self.kubeconfig}", *map(str, arguments)]
        result = subprocess.run(
            command, input=input, capture_output=True, text=True, timeout=2 * PATIENCE, env=self._environment
        )
        assert not (check and result.returncode), result.stderr
        return result

    @contextmanager
    def _running(self, tool, *arguments):
        with (self.folder / f"{tool}.log").open("ab") as log:
            process = subprocess.Popen([tool, *arguments], stdout=log, stderr=log, env=self._environment)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def _is_ready(self, process):
        assert process.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-4000:]
        with suppress(httpx.TransportError):
            return self._client.get("/readyz").status_code == 200
