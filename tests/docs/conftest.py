"""The folder that a reader of the manual works in."""

import pytest

from routed_extproc.demo.providers import MockProvider
from routed_extproc.offline.scaffold import write_starter
from tests.support.manual import Guide, Reader


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def resources(folder):
    write_starter(folder / "resources")
    return folder / "resources"


@pytest.fixture
def guide(request):
    """The guide that the test file is named after."""
    return Guide(request.path.stem.removeprefix("test_").replace("_", "-"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fails a test that leaves out one of its guide's commands. One that skips never gets past the `yield`."""
    yield
    if "guide" in item.funcargs:
        assert item.funcargs["guide"].not_run == set()


@pytest.fixture
def reader(folder, monkeypatch):
    with MockProvider("gateway") as gateway:
        reader = Reader(folder, gateway)
        monkeypatch.setenv("ROUTED_SERVER", f"http://{reader.http}")
        monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield reader
