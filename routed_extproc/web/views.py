"""What the API answers. The pages render these values and `routedctl` reads them, so the three cannot disagree."""

from datetime import datetime

from decision.document import Decision
from decision.facts import Freshness
from decision.snapshot import Policy, Tier
from decision.value import Value
from decision.vocabulary import Jurisdiction, OperatorControl
from routed_extproc.live.view import BudgetState, TierState
from routed_extproc.records.record import Attestation, Inputs, Kind
from routed_extproc.records.stages import AnyStage
from routed_extproc.records.views import Actual, Child, DecisionSummary, Feedback, Relative, upstream_host


class TierView(Value, frozen=True):
    name: str
    gateway_model: str
    provider: str
    upstream_host: str | None
    jurisdiction: Jurisdiction
    operator_control: OperatorControl
    cloud_act_exposed: bool
    allowed_data_classes: tuple[str, ...]
    data_residency: str = ""

    @classmethod
    def of(cls, tier: Tier) -> "TierView":
        place = (tier.jurisdiction, tier.operator_control, tier.cloud_act_exposed)
        classes = tuple(sorted(tier.allowed_data_classes))
        return cls(
            tier.name, tier.gateway_model, tier.provider, upstream_host(tier), *place, classes, tier.data_residency
        )


class Explanation(Value, frozen=True):
    headline: str
    decision: Decision
    stages: tuple[AnyStage, ...]
    # The selected tier, as the decision's snapshot describes it.
    tier: TierView | None


class Attempt(Value, frozen=True):
    number: int
    summary: DecisionSummary
    actual: Actual | None


class Trace(Explanation, frozen=True):
    """One decision in full. Pass `childrenNext` as `childrenAfter` for more children."""

    id: str
    decided_at: datetime
    kind: Kind
    tenant: str
    agent: str
    session_id: str | None
    instance_id: str | None
    step_id: str | None
    inputs: Inputs
    # Of the link to the parent.
    attestation: Attestation
    parent: Relative | None
    # Oldest first.
    children: tuple[Child, ...]
    children_next: str | None
    children_lookup_indexed: bool
    feedback: tuple[Feedback, ...]
    # Null until Envoy has reported the request's end.
    actual: Actual | None
    # As a list has it.
    summary: DecisionSummary
    # All of the request's, in order, if it had more than one.
    attempts: tuple[Attempt, ...] = ()


class PolicyView(Value, frozen=True):
    """Leaves out whom it matches: that would name other tenants."""

    key: str
    priority: int
    model_aliases: tuple[str, ...]
    candidates: tuple[str, ...]
    quality_floor: float | None
    fallback_tier: str | None
    observes: bool = False

    @classmethod
    def of(cls, policy: Policy) -> "PolicyView":
        aliases = policy.scope.model_aliases
        return cls(
            policy.key,
            policy.priority,
            aliases,
            policy.candidates,
            policy.quality_floor,
            policy.fallback_tier,
            policy.observes,
        )


class ReloadError(Value, frozen=True):
    at: datetime
    errors: tuple[str, ...]


class WideningView(Value, frozen=True):
    """A reload that lets a class reach more. If it could not be judged, `undecided` says why and `gains` is empty."""

    at: datetime
    previous_hash: str
    snapshot_hash: str
    gains: tuple[str, ...]
    undecided: str | None


class Rules(Value, frozen=True, kw_only=True, omit_defaults=False):
    """The snapshot in force, as far as it concerns the tenant."""

    snapshot_hash: str | None
    installed_at: datetime | None
    # Only a published snapshot has an age.
    snapshot: Freshness | None
    tiers: tuple[TierView, ...]
    policies: tuple[PolicyView, ...]
    warnings: tuple[str, ...]
    last_reload_error: ReloadError | None
    # Files that hold up a reload, because they are open for writing.
    waiting_for: tuple[str, ...] = ()
    widenings: tuple[WideningView, ...] = ()


class RoutingStatus(Rules, frozen=True, kw_only=True):
    """`recentDecisions` is null while the database cannot be read, `live` and `budgets` while live state cannot."""

    recent_decisions: tuple[DecisionSummary, ...] | None
    live: dict[str, TierState] | None
    budgets: list[BudgetState] | None = []  # noqa: RUF012 - msgspec copies it


def snapshot_line(freshness: Freshness) -> str:
    hours, rest = divmod(freshness.age_seconds, 3600)
    minutes, seconds = divmod(rest, 60)
    age = f"{hours}h{minutes}m{seconds}s" if hours else f"{minutes}m{seconds}s" if minutes else f"{seconds}s"
    return f"Ruleset snapshot: {freshness.revision} age={age}" + (" (degraded)" if freshness.degraded else "")
