"""The error of signing, fetching and verifying snapshots."""


class SnapshotError(Exception):
    """A snapshot or a key cannot be used. The text is for the operator, and holds no secret."""
