"""A throwaway certificate authority, and a throwaway issuer of JWTs."""

import base64
import ipaddress
import json
import ssl
import time
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.x509.oid import NameOID

PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, name="test-ca"):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(name)
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.pem = self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None), usage)

    def issue(self, folder, *, with_ca=False):
        """Writes tls.crt and tls.key for localhost and 127.0.0.1, as a Kubernetes TLS secret holds them."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tls.crt").write_bytes(self._sign(_name("localhost"), key, x509.SubjectAlternativeName(names)))
        (folder / "tls.key").write_bytes(
            key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        if with_ca:
            (folder / "ca.crt").write_bytes(self.pem)
        return folder

    def client_context(self):
        return ssl.create_default_context(cadata=self.pem.decode())

    def _sign(self, subject, key, *extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM)


class Issuer:
    url = "https://issuer.example"
    audience = "routed"

    def __init__(self):
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def jwks(self):
        modulus = self._key.public_key().public_numbers().n.to_bytes(256)
        return json.dumps({"keys": [{"kty": "RSA", "alg": "RS256", "kid": "k", "n": _base64(modulus), "e": "AQAB"}]})

    def token(self, **claims):
        claims = {"iss": self.url, "aud": self.audience, "exp": int(time.time()) + 3600, **claims}
        signed = ".".join(_base64(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "k"}, claims))
        return f"{signed}.{_base64(self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


def _name(common_name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
