"""Read, classify, gather, decide: the one path of every request, served or offline."""

import copy
import secrets
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Self

import msgspec

from classifiers.ensemble import Ensemble
from classifiers.lanes import LARGE_BYTES, in_slices, lane, pause
from classifiers.learned import learned_router
from classifiers.memory import PartMemory, TenantMemory
from classifiers.waiting import WAIT_SECONDS
from decision.document import Decision
from decision.engine import decide, liftable
from decision.facts import Caller, Facts, Failover, Freshness, RequestFacts
from decision.findings import Findings
from decision.snapshot import DataClass, Snapshot, Tier
from decision.walk import Walk
from routed_extproc.dialects import Reading, inflates, read
from routed_extproc.dialects.body.edits import Edit
from routed_extproc.dialects.body.inflate import inflated_body
from routed_extproc.dialects.known_models import known_efforts
from routed_extproc.ground.contract import DECISION_SECONDS, DEFAULT_MAX_BODY_BYTES
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.ground.traffic import Incoming
from routed_extproc.live.conversations import references
from routed_extproc.live.signals import Admission, Signals
from routed_extproc.masking.placeholders import conversation_key
from routed_extproc.masking.request import Masks
from routed_extproc.records.keys import Keyring
from routed_extproc.records.lineage import ORPHAN, read_parent
from routed_extproc.records.record import ParentLink
from routed_extproc.serving.hints import RunLabels, read_hints
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.masking import MaskingTrial
from routed_extproc.serving.name_guard import NameGuard
from routed_extproc.serving.shown_matches import ShownMatch, shown


class Ruling(msgspec.Struct, frozen=True):
    """A decision with all that it was made from. Only `reading` and `masks` hold prompt text."""

    decision: Decision
    walk: Walk
    snapshot: Snapshot
    facts: Facts
    findings: Findings
    run: RunLabels
    reading: Reading
    parent: ParentLink | None = None
    classifier_seconds: float = 0.0
    # Set for traffic, when there is live state.
    admission: Admission | None = None
    # For traffic that has moved: the edits that take other tiers' reasoning out of it.
    removals: Sequence[Edit] = ()
    # By tier that may have the request only masked.
    masks: Mapping[str, Masks] = {}

    @property
    def explains(self) -> bool:
        """Whether the caller may see the tiers that were weighed, and their prices."""
        policy = self.snapshot.policy_by_key.get(self.walk.checked_by or "")
        return policy is None or policy.explain


class Given(msgspec.Struct, frozen=True):
    """Inputs that someone supplies offline, in place of what the pipeline would find."""

    findings: Findings | None = None
    input_tokens: int | None = None
    # Fields of `Facts`, such as `live`.
    facts: dict[str, object] = {}

    def over(self, facts: Facts) -> Facts:
        request = facts.request
        if self.input_tokens is not None:
            request = msgspec.structs.replace(request, input_tokens=self.input_tokens, window_tokens=None)
        return msgspec.structs.replace(facts, request=request, **self.facts)


class FactSources(msgspec.Struct, frozen=True):
    """What the gather step may consult beyond the request. It outlives snapshots."""

    keys: Keyring | None = None
    signals: Signals | None = None
    # The router was given `--upstream`.
    names_upstream: bool = False


_OFFLINE = FactSources()
_NO_DEADLINE = nullcontext()
# Masking gives up early, which leaves time to choose a tier that needs none.
_MASKING_SECONDS = 0.75 * DECISION_SECONDS
# Keys placeholders where there is no live state, and so no fleet.
_OWN_SECRET = secrets.token_bytes(32)


class Pipeline:
    """Bound to one snapshot and its classifiers, so that one request never sees two."""

    def __init__(
        self,
        snapshot: Snapshot,
        max_body_bytes: int = DEFAULT_MAX_BODY_BYTES,
        sources: FactSources = _OFFLINE,
        parses_all: bool = False,
    ) -> None:
        """Raises `classifiers.interface.SetupError`. May block while a model loads.

        `parses_all` is for a caller that will go through all of a ruling's text. Messages that are known from earlier
        requests are then parsed too, here, where that does not hold the event loop.
        """
        self.snapshot = snapshot
        self._learned = learned_router(snapshot)
        self.classifiers = Ensemble.for_snapshot(snapshot)
        self._names = NameGuard(snapshot, self.classifiers.reveals)
        self._memory = PartMemory()
        self._max_body_bytes = max_body_bytes
        self._sources = sources
        # No gateway is configured without a route for each tier. So if one has no address, there is a default upstream,
        # even where the router was not told of it.
        self.no_default_upstream = not sources.names_upstream and all(each.upstream for each in snapshot.tiers.values())
        # A model goes through all text. Parsing it later would count against that model's deadline.
        self._parses_all = parses_all or self._learned is not None or snapshot.profile.classifier.type == "onnx"

    def with_signals(self, signals: Signals) -> Self:
        """A pipeline that shares this one's classifiers, and so needs no closing."""
        other = copy.copy(self)
        other._sources = msgspec.structs.replace(self._sources, signals=signals)
        return other

    async def decide(
        self,
        incoming: Incoming,
        identity: Identity,
        given: Given | None = None,
        *,
        traffic: bool = False,
        freshness: Freshness | None = None,
        deadline: AbstractAsyncContextManager[object] = _NO_DEADLINE,
    ) -> Ruling:
        """Raises `Refusal` or `OverloadedError`. Only `traffic` changes live state.

        `deadline` ends before that change: a write that was cut off could take a slot or lose a class unnoticed.
        """
        caller, run = read_hints(incoming, self.snapshot, *identity.of(incoming))
        masked_by = time.perf_counter() + _MASKING_SECONDS - incoming.waited_seconds
        async with deadline:
            async with lane(_size_to_read(incoming), WAIT_SECONDS - incoming.waited_seconds):
                reading = await in_slices(lambda: self._read(incoming, self._memory.of(caller.tenant)))
                started = time.perf_counter()
                findings = await self._classify(reading, given)
                detect_seconds = time.perf_counter() - started
            request, run = self._names.fit_to_record(incoming.path, reading.facts, caller), self._names.labels(run)
            facts, parent = self._gather(request, caller, run, freshness, incoming.failover)
            snapshot, signals, admission_inputs, admission = self.snapshot, self._sources.signals, None, None
            if signals:
                facts, admission_inputs = await signals.gather(snapshot, facts, incoming.headers, reading)
            if given:
                facts = given.over(facts)
            masks: Mapping[str, Masks] = {}
            if incoming.restorable and not facts.masking and (classes := liftable(snapshot, facts, findings)):
                async with lane(_size_to_read(incoming), WAIT_SECONDS - incoming.waited_seconds):
                    seconds = None if deadline is _NO_DEADLINE else masked_by - time.perf_counter()
                    masking, masks = await self._trial(incoming, reading, facts, classes).run(seconds)
                facts = msgspec.structs.replace(facts, masking=masking)
            if self._learned:
                decision, _ = decide(snapshot, facts, findings)
                refined = await self._learned.refine(decision, reading.texts, facts, findings)
                facts, findings = refined or (facts, findings)
        if signals and admission_inputs and traffic and not caller.dry_run:
            admission = await signals.admit(snapshot, facts, findings, admission_inputs)
            facts, (decision, walk) = admission.facts, admission.verdict
        else:
            decision, walk = decide(snapshot, facts, findings)
        removals: Sequence[Edit] = ()
        if admission and decision.moved:
            model = decision.gateway_model or decision.requested_model
            removals = await in_slices(lambda: _removals(reading, facts, decision.selected_tier, model))
        return Ruling(
            decision, walk, snapshot, facts, findings, run, reading, parent, detect_seconds, admission, removals, masks
        )

    async def matches(self, incoming: Incoming, ruling: Ruling) -> list[ShownMatch] | None:
        """For whoever sent the request that was ruled on. None if the search gave up. Raises `OverloadedError`."""
        async with lane(_size_to_read(incoming)):
            if (quotes := await self.classifiers.quotes(ruling.reading.texts)) is None:
                return None
            return await in_slices(lambda: [shown(each, self.snapshot) for each in quotes])

    def _trial(self, incoming: Incoming, reading: Reading, facts: Facts, classes: Sequence[DataClass]) -> MaskingTrial:
        tenant, secret = facts.caller.tenant, self._sources.signals.secret if self._sources.signals else _OWN_SECRET
        refs = references(tenant, incoming.headers, reading, secret)
        key = conversation_key(secret, tenant, refs.session or refs.thread or b"")

        def removals(tier: Tier) -> list[Edit]:
            return _removals(reading, facts, tier.name, tier.gateway_model)

        reread = partial(self._read, memory=reading.texts.memory)
        return MaskingTrial(self.snapshot, classes, self.classifiers, incoming, reading, key, reread, removals)

    def _read(self, incoming: Incoming, memory: TenantMemory) -> Reading:
        reading = read(incoming, self._max_body_bytes, memory, self.snapshot.parameter_names)
        if self._parses_all:
            for part in reading.texts.parts:
                pause()
                _ = part.segments
        return reading

    async def _classify(self, reading: Reading, given: Given | None) -> Findings:
        if given and given.findings is not None:
            return given.findings
        is_blank = reading.facts.bodiless and not reading.texts.parts
        return Findings() if is_blank else await self.classifiers.classify(reading.texts)

    def _gather(
        self,
        request: RequestFacts,
        caller: Caller,
        run: RunLabels,
        freshness: Freshness | None,
        failover: Failover | None,
    ) -> tuple[Facts, ParentLink | None]:
        """All that a decision takes from the world enters its facts, and so is recorded and can be replayed."""
        keys = self._sources.keys
        parent = read_parent(keys, run.parent, caller.tenant, self.snapshot) if run.parent else ORPHAN
        facts = Facts(
            request, caller, None, parent.classes, parent.unknown, {}, freshness, self.no_default_upstream, failover
        )
        if request.parameters or (self.snapshot.has_reasoning_budget and not request.reasoning_fixed):
            facts = msgspec.structs.replace(facts, known_efforts=known_efforts(self.snapshot, request.api))
        return facts, parent.link

    async def close(self) -> None:
        await self.classifiers.close()
        if self._learned:
            self._learned.close()


def _removals(reading: Reading, facts: Facts, tier: str | None, model: str) -> list[Edit]:
    stretches = facts.live.reasoning.stretches if facts.live and facts.live.reasoning else ()
    foreign = [each.is_foreign_to(tier) for each in stretches for _ in range(each.messages)]
    return reading.moved_to(model, foreign) if any(foreign) else []


def _size_to_read(incoming: Incoming) -> int:
    """A compressed body is inflated only far enough to choose its lane. If it is large, it counts as the largest."""
    if not inflates(incoming):
        return len(incoming.body)
    try:
        return max(len(incoming.body), len(inflated_body(incoming, LARGE_BYTES)))
    except Refusal as refusal:
        return sys.maxsize if refusal.problem is Problem.BODY_TOO_LARGE else len(incoming.body)
