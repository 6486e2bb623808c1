import os

import pytest
from hypothesis import HealthCheck, settings

# Seeded, so that a failure is the code's and not the day's.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith(("ROUTED_", "OTEL_", "AWS_")) and name != "ROUTED_PERF"]:
    del os.environ[name]
# Whatever a test configures, its Envoy never asks a metadata address for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Postgres  # once the environment is clean

    with Postgres() as server:
        yield server


@pytest.fixture
def service(tmp_path):
    """Set up, and not started."""
    from tests.support.service import Service

    with Service(tmp_path) as service:
        yield service
