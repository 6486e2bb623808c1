"""One request as the later steps see it, and what they conclude."""

from operator import attrgetter

import msgspec

from decision.document import Candidate
from decision.engine.classes import Classes
from decision.facts import Facts, Live
from decision.findings import Findings
from decision.snapshot import Budget, Policy, Snapshot, Tier, Weights
from decision.vocabulary import Outcome
from decision.walk import Block, Exclusion

# These count as inference at the tier that is known to hold the response.
_ON_A_RESPONSE = (
    "GET /v1/responses/{id}",
    "DELETE /v1/responses/{id}",
    "POST /v1/responses/{id}/cancel",
    "GET /v1/responses/{id}/input_items",
)


class Tokens(msgspec.Struct, frozen=True, gc=False):
    input: int
    output: int

    @property
    def total(self) -> int:
        return self.input + self.output


class Lifts(msgspec.Struct, frozen=True):
    # The classes that forbid no tier because they can be masked, each with its counts by type.
    lifted: dict[str, dict[str, int]]
    # As `Walk.not_masked`.
    refused: dict[str, str]


NO_LIFTS = Lifts({}, {})


class Case(msgspec.Struct, frozen=True):
    snapshot: Snapshot
    # The policy whose checks apply.
    policy: Policy | None
    facts: Facts
    live: Live
    findings: Findings
    classes: Classes
    # By tier name: the tiers that the data may not go to, even masked.
    forbidden: dict[str, Exclusion]
    output_tokens: int
    degraded: tuple[str, ...]
    # For a token count that fits no tier: neither a context window nor the cost limit rules one out.
    any_size: bool = False
    budgets: tuple[Budget, ...] = ()
    # Risk limits do not apply. Such a case has no classes either, and is never degraded.
    observing: bool = False
    lifts: Lifts = NO_LIFTS

    def lowered_limit(self, tier: Tier) -> int | None:
        """What the request's limit on output becomes at the tier. None if it stays."""
        most = tier.max_output_tokens
        return most if most is not None and (self.facts.request.output_tokens or 0) > most else None

    def cost(self, tier: Tier) -> int:
        output = self.lowered_limit(tier) or self.output_tokens
        return tier.cost(self.facts.request.input_tokens, output * self.facts.request.choices)

    def tokens_at(self, tier: Tier) -> Tokens:
        """What the tier's context window must hold."""
        request = self.facts.request
        read = request.window_tokens or request.longest_input_tokens or request.input_tokens
        return Tokens(read, self.lowered_limit(tier) or self.output_tokens)

    def is_served_by(self, tier: Tier) -> bool:
        """Whether the operation is inference, or one that the tier lists."""
        request = self.facts.request
        return (
            not request.beyond_inference
            or tier.lists(request.operation)
            or (request.operation in _ON_A_RESPONSE and tier.name == self.live.bound_tier)
        )


class Conclusion(msgspec.Struct, frozen=True):
    outcome: Outcome
    reason: str | None = None
    tier: Tier | None = None
    candidates: tuple[Candidate, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    savings: int | None = None  # micro-EUR
    fallback: bool = False
    quality_floor: float | None = None
    kept_by_affinity: bool = False
    weights: Weights | None = None
    ranking: tuple[str, ...] = ()
    block: Block | None = None
    # As in `Walk`.
    by_name: bool = False
    rerouted: str | None = None


def all_candidates(exclusions: tuple[Exclusion, ...], *others: Candidate) -> tuple[Candidate, ...]:
    """The excluded tiers and the others, in order of name."""
    eliminated = [Candidate(exclusion.tier, exclusion.rule) for exclusion in exclusions]
    return tuple(sorted([*eliminated, *others], key=attrgetter("tier")))
