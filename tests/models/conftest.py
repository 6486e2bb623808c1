import pytest

from tests.support.certificates import Authority
from tests.support.tiny_models import scripted_server


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTED_MODEL_CACHE", str(tmp_path / "cache"))
    return lambda: sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An HTTPS server that this process and its children trust."""
    certificates = Authority().issue(tmp_path / "tls", with_ca=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "ca.crt"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with scripted_server(certificates=certificates) as server:
        yield server


@pytest.fixture
def server():
    with scripted_server(lambda request: request.reply({"task": "code", "riskScore": 0.2})) as server:
        yield server
