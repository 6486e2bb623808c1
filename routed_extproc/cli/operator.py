"""`routed operator`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from classifiers.interface import how_to_install
from routed_extproc.cli import options
from routed_extproc.cli.console import Exit, fail, failing_on
from routed_extproc.cli.options import flag
from routed_extproc.cli.publishing import Audience, EarlierKeys, ResignSeconds
from routed_extproc.ground.kubernetes_names import LABEL, SUBDOMAIN
from routed_extproc.snapshots import defaults
from routed_extproc.snapshots.errors import SnapshotError

app = typer.Typer()


@app.command()
def operator(
    namespace: Annotated[list[str], flag("namespace", "A namespace whose resources count. Repeatable.")],
    signing_key: Annotated[Path, flag("signing-key", "The signing.key of `routedctl snapshot keygen`.")],
    earlier_key: EarlierKeys = None,
    audience: Audience = defaults.AUDIENCE,
    resign_seconds: ResignSeconds = defaults.RESIGN_SECONDS,
    store: Annotated[
        str,
        flag("store", "The ConfigMap, in the operator's own namespace, that keeps what is published.", metavar="NAME"),
    ] = "routed-snapshot",
    kubeconfig: Annotated[Path | None, flag("kubeconfig", "In place of the pod's service account.")] = None,
    http_addr: Annotated[str, flag("http-addr", "The snapshot and health checks.")] = defaults.PUBLISHER_ADDRESS,
    webhook_addr: Annotated[str, flag("webhook-addr", "The validating webhook.")] = "127.0.0.1:9443",
    webhook_tls_dir: Annotated[
        Path | None, flag("webhook-tls-dir", "Holds tls.crt and tls.key. Turns the webhook on.")
    ] = None,
) -> None:
    """Publish the resources of a Kubernetes cluster to the routers. They get them as a signed snapshot."""
    namespaces = sorted({name.strip() for each in namespace for name in each.split(",")})
    for name in namespaces:
        if not re.fullmatch(LABEL, name):
            fail(f"--namespace: {name!r} is not a namespace; name each one, since any can capture traffic", Exit.USAGE)
    if not re.fullmatch(SUBDOMAIN, store):
        fail(f"--store: {store!r} cannot be the name of a ConfigMap", Exit.USAGE)
    http, webhook = options.address(http_addr, "--http-addr"), options.address(webhook_addr, "--webhook-addr")

    try:
        from routed_extproc.kubernetes.cluster import Cluster, ClusterError, load_config
    except ModuleNotFoundError:
        fail(f"the operator needs the Kubernetes client: {how_to_install('kubernetes')}")
    from routed_extproc.ground.addresses import ServeError
    from routed_extproc.kubernetes.operator import Addresses, operate
    from routed_extproc.publisher.publishing import Signer
    from routed_extproc.runtime.running import run_until_signal
    from routed_extproc.telemetry import logs

    logs.configure("operator")
    with failing_on(SnapshotError, ClusterError, ServeError):
        signer = Signer.load(signing_key, earlier_key or (), audience)
        cluster = Cluster(load_config(kubeconfig), namespaces, store)
        addresses = Addresses(http, webhook, webhook_tls_dir)
        run_until_signal(operate(cluster, signer, resign_seconds, addresses), SnapshotError)
