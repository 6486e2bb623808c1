import json

import pytest

from routed_extproc.dialects import read
from routed_extproc.ground.refusals import Refusal
from routed_extproc.ground.traffic import Incoming
from tests.support.bodies import segments_of


@pytest.fixture(scope="session")
def reading():
    """Read raw bytes, or the fields of a body whose model is `auto`."""

    def reading(body=b"", path="/v1/chat/completions", headers=(), method="POST", limit=32 << 20):
        if not isinstance(body, bytes):
            body = json.dumps({"model": "auto", **body}).encode()
        return read(Incoming(method, path, tuple(headers), body), limit)

    return reading


@pytest.fixture(scope="session")
def refusal(reading):
    def refusal(*arguments, **options):
        with pytest.raises(Refusal) as raised:
            reading(*arguments, **options)
        return raised.value

    return refusal


@pytest.fixture(scope="session")
def scanned(reading):
    """The text that the detectors get, from one source or all."""

    def scanned(*arguments, source=None, **options):
        segments = segments_of(reading(*arguments, **options))
        return "\n".join(segment.text.decode() for segment in segments if source in (None, segment.source))

    return scanned
