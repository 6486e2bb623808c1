import os

import pytest

from benchmarks.speed.offline import engine


@pytest.mark.skipif(os.environ.get("ROUTED_PERF") != "1", reason="depends on the machine's speed; set ROUTED_PERF=1")
def test_the_engine_alone_decides_within_a_millisecond():
    assert engine(rounds=3)["p95Us"] < 1000
