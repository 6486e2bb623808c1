"""A model's deadline does not depend on whether the router has seen the request before."""

import asyncio
import json
import threading

from routed_extproc.dialects import parts
from routed_extproc.ground.traffic import Incoming
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.pipeline import Pipeline
from tests.support.bodies import CHAT, user
from tests.support.resources import snapshot_of
from tests.support.service import as_yaml
from tests.support.tiny_models import onnx_classifier, with_profile


def test_nothing_is_parsed_in_the_models_thread(tmp_path, monkeypatch):
    async def decide_twice():
        found = [(await pipeline.decide(sent, Identity())).findings for _ in range(2)]
        await pipeline.close()
        return found

    threads = set()
    monkeypatch.setattr(parts, "load", lambda text, load=parts.load: threads.add(threading.get_ident()) or load(text))
    pipeline = Pipeline(snapshot_of(as_yaml(with_profile(classifier=onnx_classifier(tmp_path, timeoutMs=30_000)))))
    messages = [user("sneaky"), {"role": "tool", "content": "a row\n" * 1000}]
    sent = Incoming("POST", CHAT, (), json.dumps({"model": "auto", "messages": messages}).encode())
    fresh, known = asyncio.run(decide_twice())
    assert (known, known.degraded, threads) == (fresh, (), {threading.get_ident()})
