"""What the environment asks of telemetry. Reading it imports nothing of OpenTelemetry."""

import os
from typing import Literal

SALT_VARIABLE = "ROUTED_PROMPT_HASH_SALT"

Protocol = Literal["grpc", "http/protobuf"]


class TelemetryError(Exception):
    """Telemetry cannot work as it was asked to. The message names the cause and the fix."""


def prompt_hash_salt() -> bytes:
    if not (salt := os.environ.get(SALT_VARIABLE, "").strip()):
        raise TelemetryError(
            f"--log-prompt-hashes needs a secret in {SALT_VARIABLE}: without one, anybody could test guesses at a "
            "prompt against the log. `openssl rand -hex 32` makes one."
        )
    return os.fsencode(salt)


def otlp_protocol() -> Protocol | None:
    """None unless spans are to be exported."""
    exporter, endpoint = _word("OTEL_TRACES_EXPORTER"), _otlp("ENDPOINT")
    if _word("OTEL_SDK_DISABLED") == "true" or exporter == "none" or not (exporter or endpoint):
        return None
    if exporter not in ("", "otlp"):
        raise TelemetryError(f"OTEL_TRACES_EXPORTER is {exporter!r}. Use otlp or none.")
    # SDKs differ on the default protocol, so manifests often give only gRPC's port.
    protocol = _otlp("PROTOCOL") or ("grpc" if endpoint.rstrip("/").endswith(":4317") else "http/protobuf")
    if protocol == "grpc":
        return "grpc"
    if protocol != "http/protobuf":
        raise TelemetryError(f"OTEL_EXPORTER_OTLP_PROTOCOL is {protocol!r}. Use grpc or http/protobuf.")
    if endpoint and not endpoint.startswith(("http://", "https://")):
        raise TelemetryError("OTEL_EXPORTER_OTLP_ENDPOINT must begin with http:// or https://.")
    return "http/protobuf"


def _otlp(setting: str) -> str:
    return _word(f"OTEL_EXPORTER_OTLP_TRACES_{setting}") or _word(f"OTEL_EXPORTER_OTLP_{setting}")


def _word(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()
