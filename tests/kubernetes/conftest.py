from itertools import count

import pytest

from tests.support.kubernetes import ApiServer
from tests.support.release import Release

_numbers = count()


def pytest_collection_modifyitems(items):
    """The gateways' CRDs are large, and would slow each later kubectl, helm and restart."""
    items.sort(key=lambda item: "cluster" in item.fixturenames and item.path.parent.name == "kubernetes")


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as api:
        yield api


@pytest.fixture
def release(api, tmp_path_factory):
    with Release(api, f"release-{next(_numbers)}", tmp_path_factory.mktemp("r")) as release:
        yield release
