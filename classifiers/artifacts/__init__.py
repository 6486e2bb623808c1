"""Model files from `file://`, `https://` and `hf://`, checked against their digests."""

from classifiers.artifacts.store import (
    MAX_BYTES,
    Progress,
    UnfitError,
    cache_directory,
    fetch,
    on_trial,
    pinned_uri,
    read,
)

__all__ = ["MAX_BYTES", "Progress", "UnfitError", "cache_directory", "fetch", "on_trial", "pinned_uri", "read"]
