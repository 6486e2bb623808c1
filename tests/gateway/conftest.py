import os
import subprocess

import pytest

from routed_extproc.runtime.envoy_process import find_envoy


@pytest.fixture(scope="session", autouse=True)
def _envoy_is_the_version_asked_for():
    """For `make test-envoys`, which would otherwise pass on the wheel's Envoy if its own were missing."""
    if version := os.environ.get("ENVOY_VERSION"):
        assert f"/{version}/" in subprocess.check_output([find_envoy(), "--version"], text=True)
