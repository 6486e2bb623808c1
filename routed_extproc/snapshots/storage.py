"""Signed snapshots in files."""

import tempfile
from pathlib import Path

from routed_extproc.records.room import sync
from routed_extproc.snapshots.errors import SnapshotError

MAX_BYTES = 16 * 2**20
TOO_LARGE = f"the snapshot is larger than {MAX_BYTES // 2**20} MiB"


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise SnapshotError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise SnapshotError(TOO_LARGE)
    return data


def write_file(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Writes atomically and durably: even after a power cut, a reader finds the whole old file or the new one."""
    try:
        path.parent.mkdir(0o700 if mode == 0o600 else 0o777, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder, path.name)
            draft.touch(mode)
            draft.write_bytes(data)
            sync(draft)
            draft.replace(path)
        sync(path.parent)
    except OSError as error:
        raise SnapshotError(f"cannot write {path}: {error.strerror}") from None
