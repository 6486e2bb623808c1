"""The router's own pipeline, called synchronously. It forwards and records nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from classifiers.texts import Texts
from decision.findings import Findings
from decision.snapshot import Snapshot
from routed_extproc.ground.traffic import Incoming
from routed_extproc.live.embedded import EmbeddedStore
from routed_extproc.offline.following import Follower
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.pipeline import FactSources, Given, Pipeline, Ruling
from routed_extproc.serving.shown_matches import ShownMatch


class OfflineRouter:
    def __init__(self, snapshot: Snapshot, upstream: bool = False) -> None:
        """`upstream`: the router is served with `--upstream`."""
        self.snapshot = snapshot
        self._pipeline = Pipeline(snapshot, sources=FactSources(names_upstream=upstream))
        self._runner = asyncio.Runner()

    def decide(self, incoming: Incoming, given: Given | None = None) -> Ruling:
        """Raises `Refusal`, as the router would refuse. Tenant and agent come from the headers."""
        return self._runner.run(self._pipeline.decide(incoming, Identity("header"), given))

    @contextmanager
    def follower(self, identities: bool = False) -> Iterator[Follower]:
        """It starts with no conversations. `identities`: the router is served with `--identity`."""
        store = EmbeddedStore(None)
        try:
            # Such resources cannot be served without it.
            yield Follower(self._pipeline, self._runner, store, identities or self.snapshot.matches_on_identity)
        finally:
            self._runner.run(store.close())

    def matches(self, incoming: Incoming, ruling: Ruling) -> list[ShownMatch] | None:
        """None if the search gave up."""
        return self._runner.run(self._pipeline.matches(incoming, ruling))

    def classify(self, texts: Texts) -> Findings:
        return self._runner.run(self._pipeline.classifiers.classify(texts))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.run(self._pipeline.close())
        self._runner.close()
