import tempfile

import pytest

from tests.support.service import Service


@pytest.fixture(scope="session")
def _shared(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("shared")) as service:
        yield service.start()


@pytest.fixture
def service(_shared):
    """Inline mode with default settings, for tests that change nothing."""
    _shared.arrivals()
    return _shared


@pytest.fixture
def own(tmp_path, short_folder):
    """A service that the test configures and starts. It stops before `short_folder` goes."""
    with Service(tmp_path) as service:
        yield service


@pytest.fixture
def short_folder():
    """For Unix sockets, whose paths cannot be as long as pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        yield folder
