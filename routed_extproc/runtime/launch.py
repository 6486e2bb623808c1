"""Turns the settings of `routed serve` into a running supervisor."""

from collections.abc import Sequence
from pathlib import Path

from routed_extproc.ground.addresses import ServeError
from routed_extproc.live.store import StoreError
from routed_extproc.records.errors import RecordsError
from routed_extproc.runtime.rollout import REFUSALS
from routed_extproc.runtime.running import run_until_signal
from routed_extproc.runtime.secrets import Secrets, SecretSources
from routed_extproc.runtime.settings import Settings
from routed_extproc.runtime.supervisor import Supervisor
from routed_extproc.serving import observer
from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.source import SnapshotSource, Subscription
from routed_extproc.telemetry import logs
from routed_extproc.telemetry.environment import TelemetryError
from routed_extproc.web.tokens import TokenError


def launch(settings: Settings, rules: Sequence[Path] | Subscription, secret_sources: SecretSources) -> None:
    """Serves until SIGTERM or SIGINT. Raises `ServeError`."""
    try:
        observer.check(settings.log_prompt_hashes)
        source = _source(rules, settings)
        secrets = Secrets.load(secret_sources, settings.state)
    except (SnapshotError, TokenError, RecordsError, TelemetryError, StoreError) as error:
        raise ServeError(str(error)) from None
    logs.configure("supervisor")
    serving = Supervisor(settings, source, secrets).serve()
    run_until_signal(
        serving, *REFUSALS, RecordsError, SnapshotError, TelemetryError, StoreError, grace=settings.grace_seconds
    )


def _source(rules: Sequence[Path] | Subscription, settings: Settings) -> SnapshotSource:
    """Imports late, since a router needs either the compiler or cryptography, and never both."""
    if isinstance(rules, Subscription):
        from routed_extproc.snapshots.published import PublishedSnapshots

        return PublishedSnapshots(rules, settings.state.path)
    from routed_extproc.snapshots.watch import WatchedFiles

    return WatchedFiles(rules)
