"""Live state around one decision: read before it, and written before its request is forwarded."""

import asyncio
import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from random import Random
from time import time

import msgspec
from msgspec.structs import replace

from decision.engine import Verdict, decide
from decision.engine.policies import budgets_for, govern
from decision.facts import NO_SIGNALS, Facts, Failover, Live, RequestFacts
from decision.findings import Findings
from decision.snapshot import Snapshot, Tier
from decision.vocabulary import DEFAULT_UPSTREAM, Api, Capability, Outcome, Reason
from routed_extproc.dialects.failures import exposure_of
from routed_extproc.dialects.reading import Reading
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.ground.traffic import Headers, Tracking
from routed_extproc.live import conversations
from routed_extproc.live.conditions import Conditions
from routed_extproc.live.conversations import FIRST_TURN_SECONDS, LATER_TURN_SECONDS, References
from routed_extproc.live.issuers import Issuers
from routed_extproc.live.ownership import Ownership, ids_in_path
from routed_extproc.live.spend import Ledger
from routed_extproc.live.store import Note, Seen, Slot, Store, StoreError, union
from routed_extproc.live.ticket import SLOT_SECONDS, Bill, Prices, Ticket, encode_ticket
from routed_extproc.records.ids import is_id, seconds_of

# A tool loop can quote an answer's id before Envoy has reported it. These are the pauses between looks.
_AWAIT_OUTCOME_SECONDS = (0.002, 0.004, 0.008, 0.016, 0.03, 0.06, 0.13, 0.25, 0.25, 0.25)
# Likewise, a request may find its budget taken by a reservation that is about to be settled. It makes so many of those
# pauses: fewer if a free tier would serve it.
_PAUSES_WITH_A_TIER, _PAUSES_IF_BLOCKED = 5, 8
_TEMPORARY_REASONS = (Reason.UNHEALTHY, Reason.FULL)
_KEY_HEADERS = frozenset({"authorization", "x-api-key", "api-key", "x-goog-api-key", "x-litellm-api-key"})


class AdmissionInputs(msgspec.Struct, frozen=True, gc=False):
    """What `Signals.gather` hands to `Signals.admit`, beside the facts."""

    references: References
    reading: Reading
    # A hash of the key that the caller sent, if any.
    callers_key: str
    # Set if the answer may hold sealed state, so that its tier must be noted.
    issuers: Issuers | None = None
    # What was found out about the issuers of the sealed state in the request.
    learnt: Sequence[Note] = ()
    # The tiers that are down, and in how many seconds each is due for a request that tests it.
    due_in: Mapping[str, float] = {}

    def scope(self, tier: Tier | None) -> str:
        """What a narrow failure there is held against."""
        return self.reading.facts.operation if tier and tier.upstream else self.callers_key


class Admission(msgspec.Struct, frozen=True, gc=False):
    """A decision that the store has agreed to, and the facts that give it."""

    facts: Facts
    verdict: Verdict
    # Set if the request is to be forwarded.
    tracking: Tracking | None = None
    slot: Slot | None = None
    # If it is blocked for now: when to try again.
    retry_seconds: int = 1
    bill: Bill | None = None
    # The budget would have room but for what is reserved.
    is_only_reserved: bool = False


class Signals:
    def __init__(
        self,
        store: Store,
        secret: str | None,
        clock: Callable[[], float] = time,
        random: Random | None = None,
        *,
        has_identities: bool = False,
        offline: bool = False,
    ) -> None:
        """`secret` keys the hash of a conversation's opening, and must be the same in all routers. None: the store's.

        With `has_identities`, callers cannot choose their tenant, so what a provider holds is kept apart by tenant.
        `offline` is for captured traffic: no outcome is on its way, and nothing is left to chance.
        """
        self.store = store
        self._has_identities = has_identities
        self._offline = offline
        self._secret = hashlib.blake2b(secret.encode(errors="replace"), person=b"opening").digest() if secret else None
        self._clock = clock
        self._ledger = Ledger(store, clock, has_identities)
        self._random = random or Random()
        self._encoded, self._decoded = b"", Conditions()

    @property
    def secret(self) -> bytes:
        """The same in all routers."""
        return self._secret or self.store.secret

    async def gather(
        self, snapshot: Snapshot, facts: Facts, headers: Headers, reading: Reading
    ) -> tuple[Facts, AdmissionInputs]:
        """Adds the live part to the facts. Changes nothing in the store."""
        tenant, (limited, explores) = facts.caller.tenant, _ceilings_and_exploration(snapshot)
        if facts.request.beyond_inference:
            reading = replace(reading, held=(*ids_in_path(snapshot, reading), *reading.held))
        secret = self.secret
        refs = conversations.references(tenant, headers, reading, secret)
        issuers = conversations.issuers_in(reading, facts, refs, secret)
        keys, live = [*refs.keys(facts.request), *issuers.first_keys()], NO_SIGNALS
        learnt: Sequence[Note] = ()
        seen = await self.store.look(keys, limited, self._clock())
        ownership = Ownership(snapshot, tenant, reading) if reading.issued or reading.held else None
        if ownership and not self._offline and (awaited := ownership.awaited(refs)):
            seen = await self._await_issuers(seen, keys, awaited, limited)
        if keys or ownership or not seen.whole:
            known = dict(zip(keys, seen.memories, strict=True))
            whole = seen.whole
            if further := issuers.further_keys(known):
                more = await self.store.look(further, (), self._clock())
                known, whole = known | dict(zip(further, more.memories, strict=True)), whole and more.whole
            sealed = conversations.sealed_by(issuers, refs, known)
            # An issuer that is unknown only because the store is away must not be stored as unknown.
            learnt = sealed.notes if whole or not sealed.some_unknown else ()
            live = conversations.interpret(refs, known, seen.whole, sealed, facts.request, snapshot)
            if ownership:
                live = ownership.applied(live, known, seen.whole, self._has_identities)
        awaiting = issuers if _may_be_sealed(facts.request, live) else None
        inputs = AdmissionInputs(refs, reading, _callers_key(headers, secret), awaiting, learnt)
        conditions = self._conditions(seen)
        if not self._offline and (limited or explores):
            live = self._with_loads(live, snapshot, facts, seen, conditions)
        if not self._offline and conditions.health:
            live, inputs = await self._with_health(live, inputs, snapshot, tenant, conditions)
        if not self._offline and budgets_for(snapshot, facts):
            facts = replace(facts, spend=(await self._ledger.look(snapshot, facts))[0])
        return facts if live == NO_SIGNALS else replace(facts, live=live), inputs

    async def admit(self, snapshot: Snapshot, facts: Facts, findings: Findings, inputs: AdmissionInputs) -> Admission:
        """Decides, and stores what follows. If another request got the last slot or euro first, decides again.

        Raises `Refusal` if the conversation's classes cannot be stored.
        """
        looks, is_only_reserved = 0, False
        while True:
            verdict, live = decide(snapshot, facts, findings), facts.live or NO_SIGNALS
            if facts.spend and looks < _patience(verdict):
                spend, is_only_reserved = await self._ledger.look(snapshot, facts)
                if is_only_reserved:
                    await asyncio.sleep(_AWAIT_OUTCOME_SECONDS[looks])
                    spend, is_only_reserved = await self._ledger.look(snapshot, facts)
                facts, looks = replace(facts, spend=spend), looks + 1 if is_only_reserved else _PAUSES_IF_BLOCKED
                continue
            tier = verdict.decision.selected_tier or DEFAULT_UPSTREAM
            untested = tier in inputs.due_in and tier not in live.unhealthy
            if untested and not await self._take_trial(tier, facts.caller.tenant, inputs.scope(snapshot.tiers[tier])):
                live = replace(live, unhealthy=union(live.unhealthy, (tier,)))
                facts = replace(facts, live=live)
            elif isinstance(result := await self._reserve(snapshot, facts, verdict, inputs), Admission):
                return replace(result, is_only_reserved=True) if is_only_reserved else result
            else:
                facts = result

    async def withdraw(self, admission: Admission) -> None:
        """For a request that was admitted, and then not forwarded after all."""
        if slot := admission.slot:
            with suppress(StoreError):
                await self.store.settle((), (), (slot,), self._clock())
            await self._ledger.release(admission.bill, slot.token)

    async def _reserve(
        self, snapshot: Snapshot, facts: Facts, verdict: Verdict, inputs: AdmissionInputs
    ) -> Admission | Facts:
        """Reserves and commits, or does neither and returns newer facts."""
        decision, token = verdict.decision, self._random.getrandbits(63) or 1
        tier, admission = snapshot.tiers.get(decision.selected_tier or ""), None
        bill = None if verdict.walk.block else self._ledger.bill(snapshot, facts, tier, decision.estimated_cost_eur)
        if newer := await self._ledger.reserve(snapshot, facts, bill, token):
            return replace(facts, spend=newer)
        try:
            admission = await self._commit(tier, facts, verdict, inputs, bill, token)
        finally:
            if admission is None:
                await self._ledger.release(bill, token)
        if admission:
            return admission
        live = facts.live or NO_SIGNALS
        return replace(facts, live=replace(live, full=union(live.full, (decision.selected_tier or DEFAULT_UPSTREAM,))))

    async def _await_issuers(
        self, seen: Seen, keys: list[bytes], awaited: tuple[bytes, ...], tiers: Sequence[str]
    ) -> Seen:
        for pause in _AWAIT_OUTCOME_SECONDS:
            known = dict(zip(keys, seen.memories, strict=True))
            if not seen.whole or all(conversations.issuer(known, key) for key in awaited):
                break
            await asyncio.sleep(pause)
            seen = await self.store.look(keys, tiers, self._clock())
        return seen

    def _conditions(self, seen: Seen) -> Conditions:
        if seen.conditions is not self._encoded:
            self._encoded, self._decoded = seen.conditions, Conditions.decode(seen.conditions)
        return self._decoded

    async def _with_health(
        self, live: Live, inputs: AdmissionInputs, snapshot: Snapshot, tenant: str, conditions: Conditions
    ) -> tuple[Live, AdmissionInputs]:
        now = self._clock()
        down = {
            name: outages
            for name, health in sorted(conditions.health.items())
            if name in snapshot.tiers and (outages := health.outages(tenant, inputs.scope(snapshot.tiers[name]), now))
        }
        if not down:
            return live, inputs
        due_in = {name: max(streak.retry_at for streak in outages) - now for name, outages in down.items()}
        under_way = dict(zip(down, (await self.store.look((), list(down), now)).in_flight, strict=False))

        def is_worth_a_try(name: str) -> bool:
            successes = conditions.successes(name).lately(now) + under_way.get(name, 0)
            return conditions.health[name].is_worth_a_try(down[name], successes, now)

        unhealthy = tuple(name for name, seconds in due_in.items() if seconds > 0)
        live = replace(live, unhealthy=unhealthy, last_resort=tuple(filter(is_worth_a_try, down)))
        return live, replace(inputs, due_in=due_in)

    def _with_loads(self, live: Live, snapshot: Snapshot, facts: Facts, seen: Seen, conditions: Conditions) -> Live:
        now, (limited, explores) = self._clock(), _ceilings_and_exploration(snapshot)
        loads = zip(limited, seen.in_flight, strict=False)
        full = tuple([name for name, count in loads if count >= (snapshot.tiers[name].max_concurrent or 0)])
        draws = {}
        if explores and seen.whole and (policy := govern(snapshot, facts).policy) and policy.thompson:
            draws = conditions.draws((snapshot.tiers[name] for name in policy.candidates), now, self._random)
        return replace(live, full=full, draws=draws)

    async def _take_trial(self, tier: str, tenant: str, scope: str) -> bool:
        def take(encoded: bytes) -> bytes | None:
            conditions = Conditions.decode(encoded)
            health = conditions.health.get(tier)
            return conditions.encode() if health is None or health.take_trial(tenant, scope, self._clock()) else None

        try:
            return await self.store.change(take)
        except StoreError:
            return False

    async def _commit(
        self, tier: Tier | None, facts: Facts, verdict: Verdict, inputs: AdmissionInputs, bill: Bill | None, token: int
    ) -> Admission | None:
        """Stores what the decision adds, and takes a slot if it forwards. Returns None if the tier is full by now."""
        (decision, walk), request, live = verdict, facts.request, facts.live or NO_SIGNALS
        refs, (found, applied) = inputs.references, _classes(verdict, live)
        if walk.block or request.bodiless:
            if notes := conversations.class_notes(refs, found):
                await self._write(notes, None, self._clock())
            waits = (inputs.due_in.get(each.tier, 0) for each in walk.exclusions if each.rule in _TEMPORARY_REASONS)
            return Admission(facts, verdict, retry_seconds=max(1, math.ceil(min(waits, default=0))))
        now, name, failover = self._clock(), tier.name if tier else DEFAULT_UPSTREAM, facts.failover
        stamp, attempt_stamp = int(now * 1000), _attempt_stamp(failover)
        # A policy that lets named models pass unchecked sends them to a full tier too.
        ceiling = tier.max_concurrent if tier and name not in live.full else None
        slot = Slot(name, token, now + SLOT_SECONDS, ceiling)
        continued = inputs.reading.dialect.answers.continued
        continues = continued == "usually" or request.server_history
        # Whether this request sets its session's tier. An embedding or a named model is usually a side call.
        leads = continues or (decision.outcome is Outcome.ROUTE and request.api is not Api.EMBEDDINGS)
        lifetime = LATER_TURN_SECONDS if request.has_assistant_turn else FIRST_TURN_SECONDS
        turn = Note(b"", lifetime, name, (), attempt_stamp or stamp)
        if request.counts_tokens:  # that is no turn, so it gives the conversation no tier
            refs, leads = replace(refs, thread=None), request.server_history
        notes = conversations.turn_notes(refs, live, turn, leads, found, applied)
        moved_from = tuple((note.key, failover.tried[0]) for note in notes if note.tier) if failover else ()
        mark = None if failover else f"{token:x}"
        about_state = (*inputs.learnt, *(inputs.issuers.answer_notes(name, mark) if inputs.issuers else ()))
        notes += [replace(note, stamp=note.stamp or turn.stamp) for note in about_state]
        if not await self._write(notes, slot, now):
            return None
        ticket = Ticket(
            facts.caller.tenant,
            name,
            token,
            stamp,
            estimate=round((decision.estimated_cost_eur or 0) * 1e6),
            prices=_prices(tier, request),
            issues=applied if continues or continued != "never" else None,
            session=refs.session if continues else None,
            scope=inputs.scope(tier),
            is_trial=name in inputs.due_in,
            moved_from=moved_from,
            input_tokens=_input_tokens(request),
            bill=bill,
            attempt_stamp=attempt_stamp,
        )
        # Envoy reports at once, and not in a batch, if the next request may depend on this outcome.
        steers_others = ticket.is_trial or bool(moved_from or (tier and tier.max_concurrent) or facts.spend)
        urgent = continues or request.beyond_inference or steers_others
        tracking = Tracking(encode_ticket(ticket).decode(), urgent, exposure_of(tier, inputs.reading))
        return Admission(facts, verdict, tracking, slot, bill=bill)

    async def _write(self, notes: list[Note], slot: Slot | None, now: float) -> bool:
        """False if the slot's tier is full. A store that is away stops only a request that adds a class."""
        try:
            return await self.store.commit(notes, slot, now)
        except StoreError:
            if any(note.classes for note in notes):
                message = "The conversation's data classes could not be stored, so nothing was sent. Try again shortly."
                raise Refusal(Problem.UNAVAILABLE, message) from None
            return True


def _patience(verdict: Verdict) -> int:
    """How many times to look whether an outcome has made room in the budget."""
    if block := verdict.walk.block:
        return _PAUSES_IF_BLOCKED if Reason.BUDGET in block.causes else 0
    return _PAUSES_WITH_A_TIER if any(each.rule is Reason.BUDGET for each in verdict.walk.exclusions) else 0


def _attempt_stamp(failover: Failover | None) -> int:
    """The time of a later attempt's notes: just after the first attempt's. Zero for a first attempt.

    The attempts of one request can be decided by routers whose clocks differ, and each must prevail over the last.
    """
    return int(seconds_of(failover.first) * 1000) + failover.attempt if failover and is_id(failover.first) else 0


def _callers_key(headers: Headers, secret: bytes) -> str:
    """Long enough to tell a tenant's keys apart, and too short to confirm a guess of one."""
    keys = "".join([value for name, value in headers if name in _KEY_HEADERS])
    return keys and hashlib.blake2b(secret + keys.encode(errors="replace"), digest_size=2).hexdigest()


def _may_be_sealed(request: RequestFacts, live: Live) -> bool:
    """Whether the answer may hold reasoning state. Plain chat seldom does, and is spared the notes."""
    if request.api is Api.CHAT:
        return bool(live.reasoning) or Capability.TOOLS in request.needs or Capability.REASONING in request.needs
    return request.api in (Api.MESSAGES, Api.RESPONSES) and not request.counts_tokens


def _classes(verdict: Verdict, live: Live) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the classes found, then those plus the assumed ones. A class that the snapshot has dropped is kept."""
    if not verdict.walk.classes:
        return live.conversation_classes, live.conversation_classes
    sources = verdict.walk.classes
    found = union(live.conversation_classes, tuple({each.data_class for each in sources if each.origin != "assumed"}))
    found = conversations.to_remember(found, verdict.walk.maskable)
    return found, union(found, verdict.decision.assumed_data_classes)


@lru_cache(maxsize=2)
def _ceilings_and_exploration(snapshot: Snapshot) -> tuple[tuple[str, ...], bool]:
    """The tiers that have a ceiling, and whether any policy explores."""
    limited = tuple(name for name, tier in snapshot.tiers.items() if tier.max_concurrent)
    return limited, any(policy.thompson for policy in snapshot.policies)


def _prices(tier: Tier | None, request: RequestFacts) -> Prices | None:
    """A stored answer that is fetched again repeats its usage, and is not paid for again."""
    if tier is None or request.bodiless or request.counts_tokens:
        return None
    return Prices.of(tier)


def _input_tokens(request: RequestFacts) -> int | None:
    if request.beyond_inference or request.bodiless or request.counts_tokens:
        return None
    is_batch = request.longest_input_tokens is not None
    return request.input_tokens if is_batch else request.window_tokens or request.input_tokens
