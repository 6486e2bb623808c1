"""Model files from `file://`, `https://` and `hf://`, checked against their digests."""

from classifiers.artifacts.store import Progress, UnfitError, fetch, on_trial, pinned_uri, read

__all__ = ["Progress", "UnfitError", "fetch", "on_trial", "pinned_uri", "read"]
