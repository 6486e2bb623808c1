"""`routed serve`."""

import os
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from routed_extproc.cli import options, publishing, stores
from routed_extproc.cli.console import Exit, ResourceArguments, fail, failing_on
from routed_extproc.cli.options import DEFAULTS, IdentitySource, flag
from routed_extproc.ground.addresses import ServeError
from routed_extproc.ground.contract import DEFAULT_CLAIMS_KEY
from routed_extproc.live.settings import PASSWORD_VARIABLE, url_holds_password
from routed_extproc.live.store import StoreError
from routed_extproc.records.state import DEFAULT_MAX_SPOOL_BYTES
from routed_extproc.runtime.secrets import SecretSources
from routed_extproc.runtime.settings import DEFAULT_GRACE_SECONDS, DEFAULT_HTTP_ADDRESS, Settings
from routed_extproc.serving.identity import Identity
from routed_extproc.snapshots import defaults
from routed_extproc.snapshots.ageing import AgeLimits
from routed_extproc.snapshots.source import Subscription
from routed_extproc.telemetry.environment import SALT_VARIABLE

app = typer.Typer()

_IDENTITY = Identity()
_AGES = AgeLimits()


class Mode(StrEnum):
    EXTPROC = "extproc"
    INLINE = "inline"


ServeMode = Annotated[
    Mode, flag("mode", "`inline` also starts an Envoy for clients to call. `extproc` serves an Envoy of yours.")
]
HttpAddr = Annotated[str, flag("http-addr", "The pages, the HTTP API, metrics and health checks.", "Addresses")]
ApiTokenFile = Annotated[Path | None, flag("api-token-file", "Lines of `TENANT TOKEN` for the HTTP API.", "Identity")]
GraceSeconds = Annotated[float, flag("grace-seconds", "How long a stop waits for answers in flight.", min=0)]
ResponsePhase = Annotated[
    bool, flag("response-phase", "The gateway's filter sends response headers: set the decision headers there.")
]
MaxSpoolBytes = Annotated[
    int, flag("max-spool-bytes", "Requests get 503 once this much waits for the database.", "Records", min=2**16)
]
RetentionDays = Annotated[
    int | None,
    flag("retention-days", "Delete records older than this. Without it, all are kept.", "Records", min=1, max=36500),
]
ValkeyUrl = Annotated[str | None, flag("valkey-url", "The Valkey in which routers share live state.", "Live state")]
ValkeyPasswordFile = Annotated[
    Path | None, flag("valkey-password-file", f"Holds its password. Or set {PASSWORD_VARIABLE}.", "Live state")
]
LogPromptHashes = Annotated[bool, flag("log-prompt-hashes", f"Log a keyed hash of each prompt. Needs {SALT_VARIABLE}.")]


@app.command()
def serve(
    resources: Annotated[list[Path] | None, options.RESOURCES] = None,
    arguments: ResourceArguments = None,
    mode: ServeMode = Mode.EXTPROC,
    workers: options.Workers = DEFAULTS.workers,
    max_body_bytes: options.MaxBodyBytes = DEFAULTS.max_body_bytes,
    grace_seconds: GraceSeconds = DEFAULT_GRACE_SECONDS,
    response_phase: ResponsePhase = False,
    extproc_addr: options.ExtprocAddr = options.DEFAULT_EXTPROC_ADDR,
    http_addr: HttpAddr = str(DEFAULT_HTTP_ADDRESS),
    listen: options.Listen = options.DEFAULT_LISTEN,
    upstream: options.UpstreamUrl = None,
    cors_origin: options.CorsOrigins = None,
    identity: options.IdentityMode = None,
    caller_keys_file: options.CallerKeysFile = None,
    jwt_issuer: options.JwtIssuer = None,
    jwt_audience: options.JwtAudience = None,
    jwks: options.Jwks = None,
    jwt_claims_key: options.JwtClaimsKey = DEFAULT_CLAIMS_KEY,
    tenant_claim: options.TenantClaim = _IDENTITY.tenant_claim,
    agent_claim: options.AgentClaim = _IDENTITY.agent_claim,
    allow_anonymous: options.AllowAnonymous = False,
    api_token_file: ApiTokenFile = None,
    tls_dir: options.TlsDir = None,
    upstream_ca: options.UpstreamCa = None,
    snapshot_url: publishing.SnapshotUrl = None,
    snapshot_key: publishing.SnapshotKeys = None,
    snapshot_audience: publishing.SnapshotAudience = defaults.AUDIENCE,
    snapshot_poll_seconds: publishing.PollSeconds = defaults.POLL_SECONDS,
    snapshot_degraded_seconds: publishing.DegradedSeconds = _AGES.degraded_after,
    snapshot_max_age_seconds: publishing.MaxAgeSeconds = _AGES.refused_after,
    state_dir: stores.StateDirPath = None,
    database_url: stores.DatabaseUrl = None,
    record_key_file: stores.RecordKeyFile = None,
    max_spool_bytes: MaxSpoolBytes = DEFAULT_MAX_SPOOL_BYTES,
    retention_days: RetentionDays = None,
    valkey_url: ValkeyUrl = None,
    valkey_password_file: ValkeyPasswordFile = None,
    log_prompt_hashes: LogPromptHashes = False,
) -> None:
    """Route requests, and reload the resources when they change."""
    paths = [*(resources or ()), *(arguments or ())]
    if bool(paths) == bool(snapshot_url):
        fail("give either --resources or --snapshot-url", Exit.USAGE)
    if bool(snapshot_url) != bool(snapshot_key):
        fail("--snapshot-url and --snapshot-key need each other", Exit.USAGE)
    if snapshot_degraded_seconds > snapshot_max_age_seconds:
        fail("--snapshot-degraded-seconds must not be above --snapshot-max-age-seconds", Exit.USAGE)
    if (identity is IdentitySource.KEY) != bool(caller_keys_file):
        fail("--identity key and --caller-keys-file need each other", Exit.USAGE)
    inline = mode is Mode.INLINE
    # In extproc mode another's gateway verifies the tokens, so issuer and keys are not needed here.
    verified_elsewhere = not inline and identity is IdentitySource.JWT
    jwt = None if verified_elsewhere else options.jwt_options(identity, jwt_issuer, jwt_audience, jwks, jwt_claims_key)
    settings = Settings(
        gateway=options.gateway_options(
            listen=listen,
            extproc_addr=extproc_addr,
            workers=workers,
            upstream=upstream,
            max_body_bytes=max_body_bytes,
            jwt=jwt,
            tls_dir=tls_dir,
            upstream_ca=upstream_ca,
            cors_origins=cors_origin,
        ),
        state=stores.state_dir(state_dir),
        inline=inline,
        published=bool(snapshot_url),
        http=options.address(http_addr, "--http-addr"),
        identity=Identity("key", keys_file=caller_keys_file.absolute())
        if caller_keys_file
        else Identity(identity.value if identity else None, tenant_claim, agent_claim),
        claims_key=jwt_claims_key,
        allow_anonymous=allow_anonymous,
        response_phase=response_phase,
        grace_seconds=grace_seconds,
        max_spool_bytes=max_spool_bytes,
        retention=timedelta(days=retention_days) if retention_days else None,
        log_prompt_hashes=log_prompt_hashes,
    )
    ages = AgeLimits(snapshot_degraded_seconds, snapshot_max_age_seconds)
    rules = paths or Subscription(
        snapshot_url or "", snapshot_key or (), snapshot_audience, ages, snapshot_poll_seconds
    )
    secrets = SecretSources(
        api_token_file,
        record_key_file,
        stores.database_url(database_url),
        _valkey_url(valkey_url),
        valkey_password_file,
    )

    # Imported late, so that --help and a wrong flag answer at once.
    from routed_extproc.runtime.launch import launch

    with failing_on(ServeError):
        launch(settings, rules, secrets)


def _valkey_url(url: str | None) -> str | None:
    if not url:
        return None
    with failing_on(StoreError, code=Exit.USAGE):
        exposed = url_holds_password(url.strip()) and url != os.environ.get("ROUTED_VALKEY_URL")
    if exposed:
        fail(
            "--valkey-url holds a password, which every user of this machine can see. "
            f"Put the password in {PASSWORD_VARIABLE} or in --valkey-password-file.",
            Exit.USAGE,
        )
    return url.strip()
