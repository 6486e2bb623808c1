"""What `Reader` takes and returns. All of it encodes with msgspec, in camelCase."""

from datetime import datetime
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

import msgspec

from decision.document import Candidate, Masked, Observation
from decision.facts import Failover, Freshness
from decision.snapshot import Snapshot, Tier
from decision.value import Value, camel
from decision.vocabulary import Jurisdiction, OperatorControl, Outcome, Would
from routed_extproc.records.delivery import Delivery, delivery_of, is_let_through
from routed_extproc.records.facets import facet_of, forbidden_today
from routed_extproc.records.outcome import CostKind
from routed_extproc.records.record import Attestation, Kind, Record

# The words that `Filters.outcomes` can be given by. A request is unsatisfiable when it was sent nowhere.
OUTCOME_WORDS = {outcome.value: frozenset({outcome}) for outcome in Outcome} | {
    "selected": frozenset({Outcome.ROUTE, Outcome.PASS_THROUGH}),
    "unsatisfiable": frozenset({Outcome.BLOCK}),
}
WOULD_WORDS = {would.value: frozenset({would}) for would in Would} | {"any": frozenset(Would)}

# No class can have these names.
NO_CLASS, ONLY_ASSUMED = "_none", "_assumed"
UNKNOWN = "unknown"

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Amount = Annotated[float, msgspec.Meta(ge=0)]


class View(msgspec.Struct, frozen=True, rename=camel):
    pass


class Filters(View, frozen=True, kw_only=True):
    """A record must match all that are set."""

    session: str | None = None
    instance: str | None = None
    step: str | None = None
    outcomes: frozenset[Outcome] | None = None
    # `namespace/name`, or the name alone.
    policy: str | None = None
    tier: str | None = None
    # Of the tier, when the decision was made. `UNKNOWN` is that of the default upstream.
    jurisdiction: str | None = None
    operator: str | None = None
    # Any class that applied, not only the highest.
    data_class: str | None = None
    # The highest that was found. Either class may be `NO_CLASS`.
    highest_class: str | None = None
    # These marks are said of `data_class`. Without it, true is said of some class and false of all.
    assumed: bool | None = None
    masked: bool | None = None
    # Only observed requests, by what enforcing would have done.
    would: frozenset[Would] | None = None
    forbidden_then: bool | None = None
    forbidden_today: bool | None = None
    delivery: Delivery | None = None
    cause: str | None = None
    first_attempt: bool | None = None
    kind: Kind | None = None
    # With a time zone. `since` is included, `until` is not.
    since: datetime | None = None
    until: datetime | None = None


class DecisionSummary(Value, frozen=True):
    """A row of a list."""

    id: str
    decided_at: datetime
    kind: Kind
    tenant: str
    agent: str
    session_id: str | None
    instance_id: str | None
    step_id: str | None
    outcome: Outcome
    policy: str | None
    requested_model: str
    selected_tier: str | None
    gateway_model: str | None
    provider: str | None
    upstream_host: str | None
    data_class: str | None
    assumed_data_classes: tuple[str, ...]
    estimated_cost_eur: float | None
    reason_code: str
    reason: str | None
    block_causes: tuple[str, ...]
    # The classifiers that failed.
    degraded: tuple[str, ...]
    # The age of a published snapshot, when the decision was made.
    snapshot: Freshness | None
    # Set for a later attempt.
    failover: Failover | None = None
    # A further attempt followed. Not said of a parent or a child.
    failed_over: bool = False
    # Set if its policy only observed: what enforcing would have done.
    observed: Observation | None = None
    # The tier's, when the decision was made.
    jurisdiction: Jurisdiction | None = None
    operator_control: OperatorControl | None = None
    # All that were found, declared or inherited.
    data_classes: tuple[str, ...] = ()
    # The classes that may not go where it went, by its own snapshot and by the one in force.
    forbidden_then: tuple[str, ...] = ()
    forbidden_today: tuple[str, ...] = ()
    # Set if the tier got placeholders: for which classes, and how many of each type.
    masked: Masked | None = None
    # Not said of a block or a rehearsal.
    delivery: Delivery | None = None
    status: int | None = None
    # Null until an outcome with a cost is reported.
    actual_cost_eur: float | None = None
    cost_kind: CostKind | None = None

    @property
    def cost(self) -> tuple[float, CostKind] | None:
        """The actual cost. Until there is one, the decision's estimate, unless the attempt is known to have failed."""
        if self.actual_cost_eur is not None and self.cost_kind:
            return self.actual_cost_eur, self.cost_kind
        may_cost = self.delivery in (None, Delivery.ANSWERED, Delivery.ABANDONED, Delivery.UNKNOWN)
        if self.failed_over or not may_cost or self.estimated_cost_eur is None:
            return None
        return self.estimated_cost_eur, CostKind.ESTIMATE

    @classmethod
    def of(
        cls, record: Record, then: Snapshot | None, today: Snapshot | None, actual: "Actual | None", failed_over: bool
    ) -> Self:
        """`then` is the record's snapshot, and `today` the one in force."""
        decision, facet = record.decision, facet_of(record, then)
        tier = then.tiers.get(facet.tier or "") if then else None
        delivery = delivery_of(
            actual.ending if actual else None, has_first_byte=bool(actual and actual.first_byte_ms is not None)
        )
        return cls(
            id=decision.id,
            decided_at=record.time,
            kind=record.kind,
            tenant=record.tenant,
            agent=record.agent,
            session_id=record.session or None,
            instance_id=record.instance or None,
            step_id=record.step or None,
            outcome=decision.outcome,
            policy=decision.policy,
            requested_model=decision.requested_model,
            selected_tier=decision.selected_tier,
            gateway_model=decision.gateway_model,
            provider=(tier.provider or None) if tier else None,
            upstream_host=upstream_host(tier) if tier else None,
            data_class=decision.data_class,
            assumed_data_classes=decision.assumed_data_classes,
            estimated_cost_eur=decision.estimated_cost_eur,
            reason_code=_reason_code(record),
            reason=decision.reason,
            block_causes=facet.block_causes,
            degraded=decision.degraded,
            snapshot=decision.snapshot,
            failover=decision.failover,
            failed_over=failed_over,
            observed=decision.observed,
            jurisdiction=facet.place.jurisdiction if facet.place else None,
            operator_control=facet.place.operator_control if facet.place else None,
            data_classes=facet.classes,
            forbidden_then=facet.forbidden,
            forbidden_today=forbidden_today(facet, today),
            masked=decision.masked,
            delivery=delivery if is_let_through(facet) else None,
            status=actual.status if actual else None,
            actual_cost_eur=actual.cost_eur if actual else None,
            cost_kind=actual.cost_kind if actual else None,
        )


def upstream_host(tier: Tier) -> str | None:
    """None for a tier behind the default upstream."""
    return urlsplit(tier.upstream.url).hostname if tier.upstream else None


def _reason_code(record: Record) -> str:
    decision, walk = record.decision, record.walk
    if walk.block:
        return walk.block.causes[0] if walk.block.causes else "noCandidates"
    if decision.outcome is Outcome.PASS_THROUGH:
        return "passThrough"
    return "fallback" if decision.fallback else "affinity" if walk.kept_by_affinity else "ranked"


class DecisionPage(Value, frozen=True):
    """Newest first. Pass `next` as `before` for the following page."""

    decisions: tuple[DecisionSummary, ...]
    next: str | None
    # Why the list is empty, if a name is unknown or the range of time is the cause.
    notes: tuple[str, ...] = ()


class Relative(Value, frozen=True):
    """One hop of a chain. `summary` is null for a verified parent that has expired or is not loaded yet."""

    id: str
    attestation: Attestation
    summary: DecisionSummary | None
    candidates: tuple[Candidate, ...]


class Child(Relative, frozen=True):
    """With `moreChildren`, its `children` are not all: its own trace has the rest."""

    children: tuple["Child", ...]
    more_children: bool


class Children(View, frozen=True):
    children: tuple[Child, ...] = ()
    next: str | None = None


class Reported(Value, frozen=True, forbid_unknown_fields=True):
    """How a call went, by its caller's account."""

    success: bool | None = None
    rating: float | None = None
    tokens_in: _Count | None = None
    tokens_out: _Count | None = None
    latency_ms: _Amount | None = None
    cost_eur: _Amount | None = None


class Feedback(Value, frozen=True):
    time: datetime
    outcome: Reported
    source: str = ""


class Actual(View, frozen=True):
    """How a forwarded request ended, by Envoy's account."""

    # succeeded, failed, unreachable, refused or abandoned
    ending: str
    status: int | None
    first_byte_ms: float | None
    duration_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_eur: float | None
    # None without a cost.
    cost_kind: CostKind | None = None
    # Parts of `input_tokens`.
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class Spend(View, frozen=True):
    """Of the answers that have a cost."""

    answers: int
    estimated_eur: float
    actual_eur: float
    cost_kind: CostKind
    # How many of the answers have a cost of these kinds.
    upper_bounds: int
    estimates: int

    @property
    def cost(self) -> tuple[float, CostKind]:
        return self.actual_eur, self.cost_kind


class Trace(View, frozen=True):
    """All that is known of one decision. `snapshot` is None only in a damaged store, and does not encode."""

    record: Record
    snapshot: Snapshot | None
    parent: Relative | None
    children: Children
    feedback: tuple[Feedback, ...]
    summary: DecisionSummary
    actual: Actual | None = None
    # All of the request's, in order. Empty if it had only one.
    attempts: tuple["Step", ...] = ()


class Step(View, frozen=True):
    record: Record
    # The selected tier, from the record's snapshot.
    tier: Tier | None
    summary: DecisionSummary
    actual: Actual | None


class Run(View, frozen=True):
    """A page of a session or an instance."""

    steps: tuple[Step, ...] = ()
    next: str | None = None
    # How many steps come before this page, and how many there are in all.
    skipped: int = 0
    total: int = 0
    # The cursors of the page before and of the last page. None stands for the first page.
    previous: str | None = None
    last: str | None = None


class Bucket(View, frozen=True):
    """Traffic in a span of time. Blocks have no tier; the key "" stands for no tier, or no class.

    A request counts once, by its first attempt, and costs what its last was estimated at, unless that is known to have
    failed at no cost. The counts by tier are of attempts, since each was sent the data.
    """

    start: datetime
    requests: int
    blocked: int
    cost_eur: float
    savings_eur: float
    by_outcome: dict[str, int]
    by_tier: dict[str, int]
    by_jurisdiction: dict[str, int]
    # By the highest that was found, or else `ONLY_ASSUMED`.
    by_class: dict[str, int]
    cost_by_tier: dict[str, float]
    # A block with two causes counts under both.
    blocks_by_cause: dict[str, int]
    # Later attempts, by the tier that had failed.
    failovers_by_tier: dict[str, int]


class Observed(View, frozen=True):
    """A tenant's requests under policies that only observe."""

    requests: int
    would_block: int
    would_move: int


class Destination(NamedTuple):
    """A class and where it went. "" stands for no class, the default upstream, and a place that is not known."""

    data_class: str
    assumed: bool
    tier: str
    jurisdiction: str
    operator: str
    forbidden_then: bool
    forbidden_today: bool
    masked: bool


class Reach(View, frozen=True):
    """Counts the attempts that were let through. One with two classes is in two rows, and once in the rest."""

    rows: tuple[tuple[Destination, dict[Delivery, int]], ...]
    by_delivery: dict[Delivery, int]
    forbidden_then: int
    forbidden_today: int
    masked: int
    # Attempts, by each type that was masked in them.
    masked_by_type: dict[str, int]

    def attempts_with(self, data_class: str) -> int:
        return sum(sum(counts.values()) for row, counts in self.rows if row.data_class == data_class)


class Overview(View, frozen=True):
    """`since` and `until` are widened to whole minutes, or hours once those are gone. Empty buckets are included."""

    since: datetime
    until: datetime
    bucket_seconds: int
    total: Bucket
    buckets: tuple[Bucket, ...]
    spend_by_tier: dict[str, Spend]
    observed_by_tenant: dict[str, Observed]
    reach: Reach
