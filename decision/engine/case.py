"""One request as the later steps see it, and what they conclude."""

from operator import attrgetter

import msgspec

from decision.document import Candidate
from decision.engine.classes import Classes
from decision.facts import Facts, Live
from decision.findings import Findings
from decision.snapshot import Snapshot, Tier, Weights
from decision.vocabulary import Outcome
from decision.walk import Block, Exclusion


class Case(msgspec.Struct, frozen=True):
    snapshot: Snapshot
    facts: Facts
    live: Live
    findings: Findings
    classes: Classes
    # By tier name: the tiers that the data may not go to.
    forbidden: dict[str, Exclusion]
    output_tokens: int
    degraded: tuple[str, ...]

    @property
    def context_tokens(self) -> int:
        request = self.facts.request
        return (request.longest_input_tokens or request.input_tokens) + self.output_tokens

    def cost(self, tier: Tier) -> int:
        return tier.cost(self.facts.request.input_tokens, self.output_tokens * self.facts.request.choices)

    def costs(self, tiers: tuple[Tier, ...]) -> list[int]:
        tokens_in, tokens_out = self.facts.request.input_tokens, self.output_tokens * self.facts.request.choices
        return [tier.cost(tokens_in, tokens_out) for tier in tiers]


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


def eliminated(exclusions: tuple[Exclusion, ...]) -> list[Candidate]:
    return [Candidate(exclusion.tier, exclusion.rule) for exclusion in exclusions]


def by_tier(candidates: list[Candidate]) -> tuple[Candidate, ...]:
    return tuple(sorted(candidates, key=attrgetter("tier")))
