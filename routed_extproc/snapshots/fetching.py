"""Gets the bytes of a published snapshot, from a file or over HTTP."""

import asyncio
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx

from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.storage import MAX_BYTES, TOO_LARGE, read_file

DEADLINE_SECONDS = 10


class Fetcher(Protocol):
    async def fetch(self, *, again: bool) -> bytes:
        """With `again`, downloads it all instead of asking whether it has changed. Raises `SnapshotError`."""

    async def close(self) -> None: ...


def fetcher_for(location: str) -> Fetcher:
    """`location` is an http(s) URL, a `file:` URL or a path. No message repeats a URL: it may hold a secret."""
    try:
        parts = urlsplit(location := location.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return _Http(httpx.URL(location))
        if parts.scheme == "file" and parts.netloc in ("", "localhost"):
            return _File(Path(url2pathname(parts.path)))
        if location and not parts.scheme:
            return _File(Path(location))
    except (ValueError, httpx.InvalidURL):
        pass
    raise SnapshotError("the snapshot's address must start with http://, https:// or file:///, or be a path")


class _File:
    def __init__(self, path: Path) -> None:
        self._path = path

    async def fetch(self, *, again: bool) -> bytes:
        return await asyncio.to_thread(read_file, self._path)

    async def close(self) -> None:
        pass


class _Http:
    def __init__(self, url: httpx.URL) -> None:
        self._url = url
        # No connection is kept, so that a publisher that comes or goes is noticed by the next poll.
        limits = httpx.Limits(max_keepalive_connections=0)
        try:
            self._client = httpx.AsyncClient(headers={"accept-encoding": "identity"}, timeout=None, limits=limits)
        except OSError as error:
            raise SnapshotError(f"SSL_CERT_FILE must name certificates in PEM: {error.strerror}") from None
        self._etag: bytes | None = None
        self._data = b""

    async def fetch(self, *, again: bool) -> bytes:
        headers = {b"if-none-match": self._etag} if self._etag and not again else {}
        try:
            async with (
                asyncio.timeout(DEADLINE_SECONDS),
                self._client.stream("GET", self._url, headers=headers) as response,
            ):
                if not (headers and response.status_code == httpx.codes.NOT_MODIFIED):
                    self._data = await _body(response)
                    self._etag = next((value for name, value in response.headers.raw if name.lower() == b"etag"), None)
        except TimeoutError:
            raise SnapshotError(f"{self._url.host} did not send the snapshot within {DEADLINE_SECONDS} s") from None
        except httpx.ConnectError as error:
            raise SnapshotError(f"cannot connect to {self._url.host}: {error}") from None
        except httpx.HTTPError as error:
            raise SnapshotError(f"the download from {self._url.host} was cut: {type(error).__name__}") from None
        return self._data

    async def close(self) -> None:
        await self._client.aclose()


async def _body(response: httpx.Response) -> bytes:
    if response.status_code != httpx.codes.OK:
        hint = "; redirects are not followed, so give the final address" if response.has_redirect_location else ""
        raise SnapshotError(f"{response.url.host} answered {response.status_code}{hint}")
    data = bytearray()
    async for chunk in response.aiter_raw():
        data += chunk
        if len(data) > MAX_BYTES:
            raise SnapshotError(TOO_LARGE)
    return bytes(data)
