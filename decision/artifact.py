"""The address of a model file, and the digest that pins it."""

import re
from typing import Literal, NamedTuple, cast
from urllib.parse import urlsplit

Scheme = Literal["file", "https", "hf"]

_HUB_PATH = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)(?:@(?P<revision>[\w.-]+))?/(?P<file>.+)")


class Artifact(NamedTuple):
    scheme: Scheme
    # What follows `://`, without the pin.
    location: str
    digest: str | None

    @classmethod
    def parse(cls, uri: str) -> "Artifact":
        """Raises `ValueError` with a message for the operator."""
        address, pinned, digest = uri.partition("@sha256:")
        scheme, _, location = address.partition("://")
        if scheme not in ("file", "https", "hf") or not location:
            raise ValueError("a model's address starts with file://, https:// or hf://")
        if pinned and not re.fullmatch(r"[0-9a-fA-F]{64}", digest):
            raise ValueError("the digest after @sha256: must be 64 hexadecimal digits")
        if scheme != "file" and not pinned:
            raise ValueError(f"an {scheme}:// address must end in @sha256:<digest>, so that the file cannot change")
        if scheme == "file" and not location.startswith("/"):
            raise ValueError("a file:// address holds an absolute path, as in file:///models/model.onnx")
        if scheme == "hf" and not _HUB_PATH.fullmatch(location):
            raise ValueError("an hf:// address reads hf://OWNER/REPOSITORY[@REVISION]/FILE")
        if scheme == "https" and (not (url := urlsplit(address)).hostname or url.username is not None):
            raise ValueError("an https:// address needs a host, and cannot hold a user name or password")
        return cls(cast(Scheme, scheme), location, digest.lower() or None)

    @property
    def hub_file(self) -> dict[str, str]:
        """For `hf://`: `repository`, `revision` and `file`."""
        match = _HUB_PATH.fullmatch(self.location)
        return match.groupdict("main") if match else {}

    def __str__(self) -> str:
        """For messages. A query may hold a signature, so it is left out."""
        return f"{self.scheme}://{self.location.partition('?')[0]}"
