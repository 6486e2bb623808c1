"""Decides recorded traffic by a proposed snapshot, and sums up what would change."""

from collections import Counter, defaultdict

import msgspec

from decision.document import Decision, euros
from decision.engine import Verdict, decide, liftable
from decision.engine.classes import detected
from decision.snapshot import Snapshot
from decision.value import camel
from decision.vocabulary import DEFAULT_UPSTREAM, Outcome, Would
from routed_extproc.records.record import Kind, Record, micro_eur
from routed_extproc.records.replay import Bodies, Snapshots, restored

BLOCKED = "_blocked"


class Move(msgspec.Struct, rename=camel):
    source: str = msgspec.field(name="from")
    target: str = msgspec.field(name="to")
    requests: int
    example: str


class Effects(msgspec.Struct, rename=camel):
    """Every field but `skipped` and `unanswerable*` counts only the `replayed` records."""

    replayed: int = 0
    # Of those. They are decided as if the same tiers had failed, and the costs leave them out.
    later_attempts: int = 0
    # The outcome, the tier, the model or what is masked differs.
    changed: int = 0
    moves: list[Move] = []
    new_blocks: int = 0
    new_blocks_by_cause: dict[str, int] = {}
    unblocked: int = 0
    # Under a proposed policy that only observes, and what enforcing that would do.
    observed: int = 0
    would_block: int = 0
    would_move: int = 0
    cost_before_eur: float = 0.0
    cost_after_eur: float = 0.0
    cost_change_eur: float = 0.0
    unanswerable: int = 0
    unanswerable_by_cause: dict[str, int] = {}
    # Dry runs, probes and `/v1/decide`.
    skipped: int = 0


class WhatIf(Effects, kw_only=True):
    snapshot_hash: str
    # Of traffic. The key "" stands for the callers without a tenant.
    by_tenant: dict[str, Effects]


def what_if(bodies: Bodies, snapshots: Snapshots, proposed: Snapshot) -> WhatIf:
    total, tenants = _Comparison(), defaultdict[str, _Comparison](_Comparison)
    for _, body in bodies:
        record, snapshot = restored(body, snapshots)
        if record and record.kind is not Kind.TRAFFIC:
            total.effects.skipped += 1
            continue
        counted_in = (total, tenants[record.tenant]) if record else (total,)
        cause: str | None = "the record or its snapshot is unreadable"
        if record and snapshot and not (cause := _why_unanswerable(record, snapshot, proposed)):
            verdict = decide(proposed, record.inputs.facts, record.inputs.findings)
            for each in counted_in:
                each.compare(record.decision, verdict)
        elif cause:
            for each in counted_in:
                each.unanswerable[cause] += 1
    by_tenant = {name: tenants[name].result() for name in sorted(tenants)}
    return WhatIf(**msgspec.structs.asdict(total.result()), snapshot_hash=proposed.hash, by_tenant=by_tenant)


class _Comparison:
    def __init__(self) -> None:
        self.effects = Effects()
        self.unanswerable = Counter[str]()
        self._moves: dict[tuple[str, str], Move] = {}
        self._blocks = Counter[str]()
        self._cost_before = self._cost_after = 0

    def result(self) -> Effects:
        return msgspec.structs.replace(
            self.effects,
            moves=sorted(self._moves.values(), key=lambda move: (-move.requests, move.source, move.target)),
            new_blocks_by_cause=dict(self._blocks.most_common()),
            cost_before_eur=euros(self._cost_before),
            cost_after_eur=euros(self._cost_after),
            cost_change_eur=euros(self._cost_after - self._cost_before),
            unanswerable=self.unanswerable.total(),
            unanswerable_by_cause=dict(self.unanswerable.most_common()),
        )

    def compare(self, then: Decision, verdict: Verdict) -> None:
        result, now = self.effects, verdict.decision
        source, target = _destination(then), _destination(now)
        result.replayed += 1
        result.changed += _effect(then) != _effect(now)
        if then.failover:
            result.later_attempts += 1
        else:
            self._cost_before += micro_eur(then.estimated_cost_eur)
            self._cost_after += micro_eur(now.estimated_cost_eur)
        if seen := now.observed:
            result.observed += not now.failover
            result.would_block += seen.would is Would.BLOCK and not seen.again
            result.would_move += seen.would is Would.MOVE and not seen.again
        if source != target:
            self._moves.setdefault((source, target), Move(source, target, 0, then.id)).requests += 1
            result.unblocked += source == BLOCKED
            if block := verdict.walk.block:
                result.new_blocks += 1
                self._blocks.update(block.causes)


def _destination(decision: Decision) -> str:
    return BLOCKED if decision.outcome is Outcome.BLOCK else decision.selected_tier or DEFAULT_UPSTREAM


def _effect(decision: Decision) -> tuple[object, ...]:
    masked = set(decision.masked.classes) if decision.masked else None
    return decision.outcome, _destination(decision), decision.gateway_model, masked


def _to_mask(record: Record, snapshot: Snapshot) -> set[tuple[object, ...]]:
    classes = liftable(snapshot, record.inputs.facts, record.inputs.findings)
    return {(each.name, each.pii_entities, each.patterns, each.min_confidence, each.ignore) for each in classes}


def _why_unanswerable(record: Record, then: Snapshot, proposed: Snapshot) -> str | None:
    """Why the record cannot be decided by `proposed`, if so. The prompt is gone, so no new detector can be run."""
    facts = record.inputs.facts
    if not proposed.class_by_header.keys() >= set(facts.caller.data_class_hints):
        return "its X-Routed-Data-Class names no class now, so it would get a 400"
    if facts.request.bodiless:
        return None
    if not set(then.patterns).issuperset(proposed.patterns):
        return "a pattern is new"
    # Findings hold all that matched, and what each ignore of their own snapshot left of it.
    untried = (each for each in proposed.inferable_classes if each.ignore and each.ignore not in then.ignores)
    if any(any(detected(each, record.inputs.findings.everything())) for each in untried):
        return "its matches were not tried against a class's new or changed ignore"
    if not _to_mask(record, proposed) <= _to_mask(record, then):
        return "it was not tried whether these matches can be masked"
    before, after = then.profile, proposed.profile
    if msgspec.structs.replace(before.classifier, timeout_ms=after.classifier.timeout_ms) != after.classifier:
        return "the classifier is another"
    if after.learned_router not in (None, before.learned_router):
        return "the learned router is new or another"
    return None
