"""The serving router: holds the current pipeline, and gives each decision its id, its record and its answer."""

import asyncio
from collections import Counter
from datetime import UTC, datetime
from time import perf_counter
from time import time as now

import msgspec

from classifiers.waiting import OverloadedError
from decision.snapshot import Snapshot
from routed_extproc.dialects import is_model_listing, model_looked_up
from routed_extproc.ground.contract import DECISION_SECONDS, DEFAULT_MAX_BODY_BYTES, WANTS_KEY_HEADER
from routed_extproc.ground.refusals import Overload, Problem, Refusal
from routed_extproc.ground.traffic import Forward, Incoming, Respond
from routed_extproc.live.signals import Signals
from routed_extproc.live.ticket import Call, decode_ticket, encode_ticket
from routed_extproc.records.ids import new_id
from routed_extproc.records.record import Kind
from routed_extproc.serving.answers import answer, document
from routed_extproc.serving.caller_keys.checking import CallerKeys
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.listing import model_entry, model_listing
from routed_extproc.serving.observer import Observer
from routed_extproc.serving.other_sites import refuse_other_sites
from routed_extproc.serving.pipeline import FactSources, Pipeline, Ruling
from routed_extproc.serving.recorder import Recorder
from routed_extproc.serving.shown_matches import ShownMatch
from routed_extproc.snapshots.ageing import Lease

# The HTTP API has authenticated its caller, and vouches for the identity headers.
_VOUCHED = Identity("header")
_CHECKS_NO_KEYS = (
    "The gateway was configured with --identity key, and this router checks no keys. "
    "Start it with --identity key and --caller-keys-file."
)


class Router:
    def __init__(
        self,
        identity: Identity,
        max_body_bytes: int = DEFAULT_MAX_BODY_BYTES,
        *,
        names_upstream: bool = False,
        recorder: Recorder | None = None,
        observer: Observer | None = None,
        signals: Signals | None = None,
    ) -> None:
        """`names_upstream`: it was given `--upstream`."""
        self._identity = identity
        self._caller_keys = CallerKeys(identity.keys_file) if identity.keys_file else None
        self._max_body_bytes = max_body_bytes
        self._recorder = recorder
        self._observer = observer
        self._signals = signals
        self._sources = FactSources(recorder.keys if recorder else None, signals, names_upstream)
        self._pipeline: Pipeline | None = None
        self._lease: Lease | None = None
        self._in_flight: Counter[Pipeline] = Counter()

    @property
    def ready(self) -> bool:
        return self._pipeline is not None and (self._lease is None or self._lease.holds(now()))

    @property
    def snapshot(self) -> Snapshot | None:
        return self._pipeline.snapshot if self._pipeline else None

    async def install(self, snapshot: Snapshot, lease: Lease | None = None) -> None:
        """Returns once no request uses the old snapshot. On `SetupError` the old one keeps serving."""
        if self._pipeline and self._pipeline.snapshot.hash == snapshot.hash:
            self._lease = lease
            return
        parses_all = self._observer is not None and self._observer.hashes_prompts
        pipeline = await asyncio.to_thread(Pipeline, snapshot, self._max_body_bytes, self._sources, parses_all)
        # Nothing is awaited between the two, so no request sees one's rules with the other's age.
        self._lease = lease
        await self._swap(pipeline)

    async def close(self) -> None:
        await self._swap(None)

    async def handle(self, incoming: Incoming) -> Forward | Respond:
        """The `Handler` for traffic."""
        ruling = None
        try:
            refuse_other_sites(incoming, authenticates=self._identity.authenticates)
            if self._caller_keys:
                incoming = await self._caller_keys.admit(incoming)
            elif incoming.values(WANTS_KEY_HEADER):
                raise Refusal(Problem.FILTER_MISCONFIGURED, _CHECKS_NO_KEYS)
            if models := self._about_models(incoming):
                return models
            ruling, time = await self._rule(incoming, self._identity, traffic=True)
            # The rewrite comes first, so that no record tells of a request that it then refused.
            reply = answer(ruling, self._token(ruling), headers=incoming.headers, repeatable=incoming.repeatable)
            if self._caller_keys and isinstance(reply, Forward):
                reply = msgspec.structs.replace(reply, keyless=incoming)
            self._record(ruling, Kind.TRAFFIC, time)
        except Refusal as refusal:
            if self._observer:
                self._observer.refused(refusal)
            if self._signals and ruling and ruling.admission:
                await self._signals.withdraw(ruling.admission)
            return refusal.response()
        if self._observer:
            seconds = None if ruling.facts.request.bodiless else ruling.classifier_seconds
            if (call := self._observer.decided(ruling, incoming, seconds)) and isinstance(reply, Forward):
                return _with_call(reply, call)
        return reply

    async def decide(self, incoming: Incoming, kind: Kind = Kind.DECIDE) -> Respond:
        """For `/v1/decide`: the decision, whatever its outcome. It is recorded, and never counted as traffic."""
        try:
            # Whoever asks sends the request on by itself, as it is.
            ruling, time = await self._rule(msgspec.structs.replace(incoming, restorable=False), _VOUCHED)
            reply = document(ruling, self._token(ruling))
            self._record(ruling, kind, time)
        except Refusal as refusal:
            return refusal.response()
        return reply

    async def probe(self, incoming: Incoming) -> Ruling:
        """For `/v1/probe`: as `decide`, with the walk. Raises `Refusal`."""
        ruling, time = await self._rule(incoming, _VOUCHED)
        self._record(ruling, Kind.PROBE, time)
        return ruling

    async def explain(self, incoming: Incoming) -> tuple[Ruling, list[ShownMatch] | None]:
        """For the playground, with what matched: nothing is recorded or counted. Raises `Refusal`."""
        # The one that rules, since nothing is awaited in between. Its rules still work once it is retired.
        pipeline = self._current()
        ruling, _ = await self._rule(incoming, _VOUCHED)
        try:
            return ruling, await pipeline.matches(incoming, ruling)
        except OverloadedError as error:
            raise Overload(error.waiting_for) from None

    def _about_models(self, incoming: Incoming) -> Respond | None:
        """The router answers only where there is no default upstream with a listing of its own."""
        name = model_looked_up(incoming)
        if not (name or is_model_listing(incoming)) or not self._current().no_default_upstream:
            return None
        snapshot, (tenant, agent) = self._current().snapshot, self._identity.of(incoming)
        return model_entry(snapshot, tenant, agent, name) if name else model_listing(snapshot, tenant, agent)

    def _token(self, ruling: Ruling) -> str | None:
        return self._recorder.token(ruling) if self._recorder else None

    def _record(self, ruling: Ruling, kind: Kind, time: datetime) -> None:
        if self._recorder:
            self._recorder.record(ruling, kind, time)

    def _current(self) -> Pipeline:
        if self._pipeline is None or not self.ready:
            raise Refusal(Problem.UNAVAILABLE, "The router has no usable snapshot. Try again shortly.")
        return self._pipeline

    async def _rule(self, incoming: Incoming, identity: Identity, *, traffic: bool = False) -> tuple[Ruling, datetime]:
        pipeline, started = self._current(), perf_counter()
        freshness = self._lease.freshness(now()) if self._lease else None
        self._in_flight[pipeline] += 1
        deadline = asyncio.timeout(DECISION_SECONDS - incoming.waited_seconds)
        try:
            ruling = await pipeline.decide(incoming, identity, freshness=freshness, traffic=traffic, deadline=deadline)
        except OverloadedError as error:
            raise Overload(error.waiting_for) from None
        except TimeoutError:
            if not deadline.expired():
                raise
            raise Overload("decision") from None
        finally:
            self._in_flight[pipeline] -= 1
        latency_ms = round((perf_counter() - started) * 1000, 3)
        time = datetime.now(UTC)
        decision = msgspec.structs.replace(ruling.decision, id=new_id(time), latency_ms=latency_ms)
        return msgspec.structs.replace(ruling, decision=decision), time

    async def _swap(self, pipeline: Pipeline | None) -> None:
        retired, self._pipeline = self._pipeline, pipeline
        if retired:
            while self._in_flight[retired]:  # noqa: ASYNC110 - polling here keeps an event off the request path
                await asyncio.sleep(0.01)
            del self._in_flight[retired]
            await retired.close()


def _with_call(reply: Forward, call: Call) -> Forward:
    if reply.tracking is None:
        return reply
    ticket = encode_ticket(msgspec.structs.replace(decode_ticket(reply.tracking.ticket), call=call))
    return msgspec.structs.replace(reply, tracking=msgspec.structs.replace(reply.tracking, ticket=ticket.decode()))
