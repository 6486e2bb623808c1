"""The spec of a `RoutingPolicy`."""

from typing import Literal

from pydantic import Field

from decision.resources.fields import Amount, Attempts, Fraction, Integer, Item, Model, Money, Name, section
from decision.vocabulary import Capability, Complexity

Mode = Literal["cost-first-with-quality-floor", "quality-first", "balanced", "latency-first"]


class Match(Model):
    tenants: list[Item] = Field(default=[], description="Globs: `*`, `prefix*`, `*suffix` or exact. Empty matches all.")
    agents: list[Item] = Field(default=[], description="Globs. Empty matches all.")
    paths: list[Item] = Field(default=[], description="Globs, such as `/v1/chat/completions`. Empty matches all.")
    model_aliases: list[Item] = Field(
        default=[], description="Globs for the model names that are routed. Empty matches none."
    )


class TierSelector(Model):
    match_labels: dict[str, str] = Field(default={}, description="Tiers whose `spec.labels` hold all of these.")


class Candidates(Model):
    tier_selector: TierSelector | None = None
    include: list[Name] = Field(
        default=[], description="Tiers added to the selector's. With neither, all tiers compete."
    )
    exclude: list[Name] = Field(default=[], description="Tiers that never compete.")


class HardConstraints(Model):
    respect_data_class: bool = Field(
        default=True, description="When false, data classes are reported but not enforced."
    )
    minimum_data_class: Name | None = Field(default=None, description="A class that applies to every request.")
    max_cost_per_request_eur: Amount | None = Field(
        default=None, description="Tiers with a higher estimate are eliminated."
    )
    require_capabilities: list[Capability] = Field(default=[], description="The tier must offer all of these.")
    deny_if_risk_score_above: Fraction | None = Field(default=None, description="A higher injection risk is blocked.")
    named_models: Literal["enforce", "reroute", "passThrough"] = Field(
        default="enforce",
        description="When a named model may not take a request, `enforce` blocks it and `reroute` routes it as an "
        "alias. `passThrough` keeps only the budget, masking and the rules for the tier's key.",
    )
    uninspected: Literal["restrict", "allow"] = Field(
        default="restrict", description="`allow` treats images, audio and files as holding no detectable class."
    )


class Weights(Model):
    cost: Amount = Field(description="Weight of a low cost.")
    quality: Amount = Field(description="Weight of a high quality.")
    latency: Amount = Field(description="Weight of a low latency.")


class Objective(Model):
    mode: Mode = Field(
        default="cost-first-with-quality-floor", description="Sets the weights of cost, quality and latency."
    )
    quality_floor: Fraction | None = Field(default=None, description="Tiers below it are passed over, unless all are.")
    weights: Weights | None = Field(default=None, description="Overrides the mode; scaled to sum to 1.")
    exploration: Literal["none", "thompson"] = Field(
        default="none", description="`thompson` ranks on draws from observed latency, cost and success."
    )


class LearnedRouterUse(Model):
    enabled: bool = Field(default=False, description="Let the profile's learned router refine predicted quality.")
    profile: Name | None = Field(default=None, description="Must be the profile that serves.")
    min_confidence: Fraction = Field(default=0.6, description="Less confident predictions are ignored.")


class ReasoningBudget(Model):
    enabled: bool = Field(
        default=False,
        description="For an alias, set a reasoning effort if the tier offers one and the caller set none.",
    )
    map: dict[Complexity, Literal["none", "low", "medium", "high"]] = Field(
        default={}, description="Effort by complexity."
    )


class FallbackDecision(Model):
    tier: Name | None = Field(default=None, description="Tried when classification fails or no candidate survives.")


class Budget(Model):
    amount_eur: Money = Field(description="Once this much is spent in a period, only tiers that cost nothing remain.")
    period: Literal["day", "month"] = Field(description="A calendar day or month, in UTC.")
    per: Literal["tenant", "agent"] = Field(
        default="tenant", description="Each tenant has the amount to itself, or each agent of each tenant."
    )


class PolicySpec(Model):
    """For some callers: which tiers compete, under which limits, and how the best is chosen."""

    priority: Integer = Field(
        default=0, description="Of the policies that match, the highest wins, then the first by namespace and name."
    )
    mode: Literal["enforce", "observe"] = Field(
        default="enforce",
        description="`observe` forwards as if data classes, risk limits and the budget did not apply, and records "
        "what `enforce` would have done.",
    )
    match: Match = section()
    candidates: Candidates = section()
    hard_constraints: HardConstraints = section()
    masking: bool = Field(
        default=False,
        description="A tier that only `maskable` matches forbid is permitted, and gets placeholders in their place.",
    )
    budget: Budget | None = Field(default=None, description="A ceiling on spend, for named models too.")
    objective: Objective = section()
    learned_router: LearnedRouterUse = section()
    reasoning_budget: ReasoningBudget = section()
    fallback_decision: FallbackDecision = section()
    attempts: Attempts = Field(
        default=3,
        description="How many tiers a request may try while they fail. 1 turns failover off.",
    )
    explain: bool = Field(default=True, description="Return the decision in `X-Routed-Decision`.")
    overridable: bool = Field(default=False, description="Callers in its scope may choose it with `X-Routed-Policy`.")
    affinity: bool = Field(default=True, description="A conversation keeps its tier while that tier survives.")
