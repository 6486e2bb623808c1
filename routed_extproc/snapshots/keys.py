"""Ed25519 keys, in the PEM files that OpenSSL also reads and writes."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.storage import read_file

PRIVATE_FILE, PUBLIC_FILE = "signing.key", "signing.pub"

# By key id.
PinnedKeys = Mapping[str, Ed25519PublicKey]

_PUBLIC_BLOCK = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")
_PEM = serialization.Encoding.PEM


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def pinned(*keys: Ed25519PublicKey) -> PinnedKeys:
    return {key_id(key): key for key in keys}


def generate(folder: Path) -> Ed25519PublicKey:
    """Writes a new pair, unless either file exists."""
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    written: list[Path] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, content, mode in ((folder / PUBLIC_FILE, public, 0o644), (folder / PRIVATE_FILE, private, 0o600)):
            path.touch(mode, exist_ok=False)
            written.append(path)
            path.write_bytes(content)
    except OSError as error:
        for path in written:
            path.unlink()
        hint = "; keys are never overwritten, so choose another folder" if isinstance(error, FileExistsError) else ""
        raise SnapshotError(f"cannot write {error.filename or folder}: {error.strerror}{hint}") from None
    return key.public_key()


def load_private(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(read_file(path), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise _not_a_key(path, "an unencrypted Ed25519 private key", PRIVATE_FILE)
    return key


def load_public(paths: Iterable[Path]) -> PinnedKeys:
    """A file may hold several keys."""
    return pinned(*(key for path in paths for key in _public_keys(path)))


def _public_keys(path: Path) -> list[Ed25519PublicKey]:
    try:
        found = [serialization.load_pem_public_key(block) for block in _PUBLIC_BLOCK.findall(read_file(path))]
    except (ValueError, UnsupportedAlgorithm):
        found = []
    keys = [key for key in found if isinstance(key, Ed25519PublicKey)]
    if not keys or len(keys) < len(found):
        raise _not_a_key(path, "an Ed25519 public key", PUBLIC_FILE)
    return keys


def _not_a_key(path: Path, wanted: str, file: str) -> SnapshotError:
    return SnapshotError(f"{path} is not {wanted} in PEM; use the {file} that `routedctl snapshot keygen` writes")
