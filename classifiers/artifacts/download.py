"""Streams a remote artifact into a file."""

from typing import BinaryIO

import httpx

from classifiers.artifacts.store import Progress
from classifiers.interface import SetupError, needs_extra
from decision.artifact import Artifact

_SILENCE_SECONDS = 30


def download(artifact: Artifact, file: BinaryIO, progress: Progress | None, max_bytes: int) -> None:
    url, headers = _request(artifact)
    headers["accept-encoding"] = "identity"
    try:
        # Hubs redirect to storage. The digest makes that safe, and httpx keeps the token from other hosts.
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=_SILENCE_SECONDS) as response:
            if response.status_code != httpx.codes.OK:
                raise SetupError(f"{artifact}: the server answered {response.status_code}")
            _copy(artifact, response, file, progress, max_bytes)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SetupError(f"{artifact}: the download failed: {str(error) or type(error).__name__}") from None


def _copy(
    artifact: Artifact, response: httpx.Response, file: BinaryIO, progress: Progress | None, max_bytes: int
) -> None:
    total, received = int(response.headers.get("content-length", 0)) or None, 0
    too_large = SetupError(f"{artifact}: the file is larger than the limit of {max_bytes:,} bytes")
    if total and total > max_bytes:
        raise too_large
    try:
        for chunk in response.iter_raw():
            if (received := received + len(chunk)) > max_bytes:
                raise too_large
            file.write(chunk)
            if progress:
                progress(received, total)
    except httpx.TransportError:
        expected = f" of {total:,}" if total else ""
        raise SetupError(f"{artifact}: the download was cut after {received:,}{expected} bytes") from None


def _request(artifact: Artifact) -> tuple[str, dict[str, str]]:
    if artifact.scheme == "https":
        return f"https://{artifact.location}", {}
    with needs_extra("an hf:// address"):
        from huggingface_hub import get_token, hf_hub_url
    parts, token = artifact.hub_file, get_token()
    try:
        url = hf_hub_url(parts["repository"], parts["file"], revision=parts["revision"])
    except ValueError as error:
        raise SetupError(f"{artifact}: {error}") from None
    return url, {"authorization": f"Bearer {token}"} if token else {}
