"""The serving router: holds the current pipeline, and gives each decision its id and its answer."""

import asyncio
import time
from collections import Counter

import msgspec
from ulid import ULID

from decision.snapshot import Snapshot
from routed_extproc.answers import answer, document, model_listing
from routed_extproc.errors import Problem, Refusal
from routed_extproc.identity import Identity
from routed_extproc.pipeline import DEFAULT_MAX_BODY_BYTES, Pipeline, Ruling
from routed_extproc.requests import is_model_listing
from routed_extproc.traffic import Forward, Incoming, Respond


class Router:
    def __init__(
        self, identity: Identity, max_body_bytes: int = DEFAULT_MAX_BODY_BYTES, *, lists_models: bool = False
    ) -> None:
        """`lists_models`: there is no default upstream to answer `GET /v1/models`, so the router does."""
        self._identity = identity
        self._max_body_bytes = max_body_bytes
        self._lists_models = lists_models
        self._pipeline: Pipeline | None = None
        self._in_flight: Counter[Pipeline] = Counter()

    @property
    def ready(self) -> bool:
        return self._pipeline is not None

    @property
    def snapshot(self) -> Snapshot | None:
        return self._pipeline.snapshot if self._pipeline else None

    async def install(self, snapshot: Snapshot) -> None:
        """Returns once no request uses the old snapshot. On `SetupError` the old one keeps serving."""
        await self._swap(await asyncio.to_thread(Pipeline, snapshot, self._max_body_bytes))

    async def close(self) -> None:
        await self._swap(None)

    async def handle(self, incoming: Incoming) -> Forward | Respond:
        """The `Handler` for traffic."""
        try:
            if self._lists_models and is_model_listing(incoming):
                return model_listing(self._current().snapshot, *self._identity.of(incoming))
            return answer(await self._rule(incoming, self._identity))
        except Refusal as refusal:
            return refusal.response()

    async def decide(self, incoming: Incoming) -> Respond:
        """For `/v1/decide`: the decision, whatever its outcome. The API vouches for the identity headers."""
        try:
            return document(await self._rule(incoming, Identity("header")))
        except Refusal as refusal:
            return refusal.response()

    def _current(self) -> Pipeline:
        if self._pipeline is None:
            raise Refusal(Problem.UNAVAILABLE, "The router has no usable snapshot. Try again shortly.")
        return self._pipeline

    async def _rule(self, incoming: Incoming, identity: Identity) -> Ruling:
        pipeline, started = self._current(), time.perf_counter()
        self._in_flight[pipeline] += 1
        try:
            ruling = await pipeline.decide(incoming, identity)
        finally:
            self._in_flight[pipeline] -= 1
        latency_ms = round((time.perf_counter() - started) * 1000, 3)
        decision = msgspec.structs.replace(ruling.decision, id=str(ULID()), latency_ms=latency_ms)
        return msgspec.structs.replace(ruling, decision=decision)

    async def _swap(self, pipeline: Pipeline | None) -> None:
        retired, self._pipeline = self._pipeline, pipeline
        if retired:
            while self._in_flight[retired]:  # noqa: ASYNC110 - polling here keeps an event off the request path
                await asyncio.sleep(0.01)
            del self._in_flight[retired]
            await retired.close()
