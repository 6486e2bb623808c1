"""The content-addressed cache. A file is checked before it enters, and each time that it is used."""

import fcntl
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from classifiers.interface import SetupError
from decision.artifact import Artifact

# An ONNX file is one protobuf message, which cannot be larger.
MAX_BYTES = 2**31
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH

# Called with the bytes received so far, and the total if the server gave one.
Progress = Callable[[int, int | None], None]


class UnfitError(SetupError):
    """A file is the one that its digest names, and cannot be used."""


def fetch(uri: str, progress: Progress | None = None) -> Path:
    """The checked local file, downloaded if the cache lacks it. Raises `SetupError`."""
    artifact = _parse(uri)
    with _explained(artifact):
        if artifact.scheme != "file":
            return _cached(artifact, progress)
        path = Path(unquote(artifact.location))
        if not path.is_file():
            raise SetupError(f"{artifact}: there is no such file")
        if path.stat().st_size > MAX_BYTES:
            raise SetupError(f"{artifact}: the file is larger than the limit of {MAX_BYTES:,} bytes")
        if artifact.digest:
            _expect(artifact, _digest(path))
        return path


def read(uri: str, progress: Progress | None = None) -> bytes:
    """The very bytes that were checked: the file cannot be swapped between the check and its use."""
    artifact, path = _parse(uri), fetch(uri, progress)
    with _explained(artifact):
        content = path.read_bytes()
    if artifact.digest:
        _expect(artifact, hashlib.sha256(content).hexdigest())
    return content


@contextmanager
def on_trial(*uris: str | None) -> Iterator[None]:
    """Goes around a load. Downloads that prove unfit leave the cache, unless they have passed a load before.

    A file that has passed is marked read-only. It stays, because the resources that are still serving may need it.
    """
    remote = (artifact for artifact in map(_parse, filter(None, uris)) if artifact.scheme != "file")
    paths = [_entry(artifact) for artifact in remote]
    try:
        yield
    except UnfitError:
        for path in paths:
            with suppress(OSError):  # the cache may be read-only
                if path.stat().st_mode & stat.S_IWUSR:
                    path.unlink()
        raise
    for path in paths:
        with suppress(OSError):
            path.chmod(path.stat().st_mode & ~_WRITABLE)


def pinned_uri(path: Path) -> str:
    return f"{path.resolve().as_uri()}@sha256:{_digest(path)}"


def _parse(uri: str) -> Artifact:
    try:
        return Artifact.parse(uri)
    except ValueError as error:
        raise SetupError(str(error)) from None


@contextmanager
def _explained(artifact: Artifact) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "" if artifact.scheme == "file" else "; ROUTED_MODEL_CACHE must name a folder that can be written"
        raise SetupError(f"{artifact}: {error}{hint}") from None


def _entry(artifact: Artifact) -> Path:
    if chosen := os.environ.get("ROUTED_MODEL_CACHE"):
        cache = Path(chosen).expanduser()
    else:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "routed" / "models"
    return cache / "sha256" / str(artifact.digest)


def _cached(artifact: Artifact, progress: Progress | None) -> Path:
    path = _entry(artifact)
    if _intact(path, artifact):  # needs no lock, so a warm cache may be read-only
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with _locked(path.parent):
        if not _intact(path, artifact):  # else another worker fetched it meanwhile
            path.unlink(missing_ok=True)
            _admit(artifact, path, progress)
    return path


def _admit(artifact: Artifact, path: Path, progress: Progress | None) -> None:
    from classifiers.artifacts.download import download

    # One name, under the lock: the next download overwrites what a killed process left.
    partial = path.with_name("partial")
    try:
        with partial.open("wb") as file:
            download(artifact, file, progress, MAX_BYTES)
        _expect(artifact, _digest(partial))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _intact(path: Path, artifact: Artifact) -> bool:
    try:
        return _digest(path) == artifact.digest
    except FileNotFoundError:
        return False


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _expect(artifact: Artifact, digest: str) -> None:
    if digest != artifact.digest:
        raise SetupError(f"{artifact}: wrong digest: expected sha256:{artifact.digest}, got sha256:{digest}")
