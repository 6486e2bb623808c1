import pytest

from tests.support.snapshots import KeyPair, Shelf


@pytest.fixture
def pair(tmp_path):
    return KeyPair(tmp_path / "keys")


@pytest.fixture
def stranger(tmp_path):
    return KeyPair(tmp_path / "other-keys")


@pytest.fixture
def shelf():
    with Shelf() as shelf:
        yield shelf
