"""Certificates and key sets, as they are copied into manifests: the public parts and nothing else."""

import base64
import re
import ssl
from pathlib import Path

import msgspec

from routed_extproc.gateway.common import Config
from routed_extproc.gateway.options import GatewayError

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----(.+?)-----END CERTIFICATE-----", re.DOTALL)
# The members of a JSON Web Key that hold a private or a shared secret.
_SECRET_MEMBERS = {"d", "k"}


def read_authorities(file: Path) -> str:
    """The file's certificates, and nothing else that it holds."""
    try:
        found = [base64.b64decode(each) for each in _CERTIFICATE.findall(_read(file, "--upstream-ca"))]
        text = "".join(map(ssl.DER_cert_to_PEM_cert, found))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ValueError, ssl.SSLError):
        raise GatewayError(f"--upstream-ca: {file} does not hold certificates in PEM.") from None
    return text


def read_public_keys(file: Path) -> str:
    try:
        text = _read(file, "--jwks").decode("utf-8-sig")
        keys = msgspec.convert(msgspec.json.decode(text, type=Config).get("keys"), list[Config])
    except (ValueError, msgspec.MsgspecError):
        keys = []
    if not keys:
        raise GatewayError(f'--jwks: {file} is not a key set. It must be JSON with a list of "keys".')
    if any(_SECRET_MEMBERS & key.keys() for key in keys):
        raise GatewayError(f"--jwks: {file} holds a secret key, which the manifests would show. Give public keys only.")
    return msgspec.json.encode({"keys": keys}).decode()


def _read(file: Path, flag: str) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise GatewayError(f"{flag}: {file}: {error.strerror}") from None
