"""What the router's model is told about one request and one tier."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from decision.facts import RequestFacts
from decision.findings import Findings
from decision.snapshot import Tier
from decision.vocabulary import Complexity

LAYOUT_1, LAYOUT_2 = "routed-features/1", "routed-features/2"
_LAYOUT_KEY, _TASKS_KEY, _TIERS_KEY = "routed.features", "routed.tasks", "routed.tiers"


class Prompt(NamedTuple):
    """The scalars that describe a request. Its record holds them all."""

    task: str | None = None
    complexity: Complexity | None = None
    risk: float = 0.0
    input_tokens: int = 0
    difficulty: float = 0.0

    @classmethod
    def of(cls, request: RequestFacts, findings: Findings, difficulty: float = 0.0) -> "Prompt":
        return cls(findings.task, findings.complexity, findings.risk_score or 0.0, request.input_tokens, difficulty)

    def prior(self, tier: Tier) -> float:
        return tier.quality_for(self.task)


class Layout(NamedTuple):
    name: str
    tasks: tuple[str, ...]
    # The second layout names its tiers, so that a new price does not pass for a new model.
    tiers: tuple[str, ...] = ()

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], profile_tasks: tuple[str, ...]) -> "Layout":
        """Raises `ValueError`."""
        name = metadata.get(_LAYOUT_KEY, LAYOUT_1)
        if name not in (LAYOUT_1, LAYOUT_2):
            raise ValueError(f"the feature layout is {name!r}; expected {LAYOUT_1} or {LAYOUT_2}")
        tasks, tiers = (
            msgspec.json.decode(metadata[key], type=tuple[str, ...]) if key in metadata else default
            for key, default in ((_TASKS_KEY, profile_tasks), (_TIERS_KEY, ()))
        )
        return cls(name, tasks, tiers if name == LAYOUT_2 else ())

    def metadata(self) -> dict[str, str]:
        lists = {_TASKS_KEY: self.tasks, _TIERS_KEY: self.tiers}
        return {_LAYOUT_KEY: self.name} | {key: msgspec.json.encode(names).decode() for key, names in lists.items()}

    @property
    def columns(self) -> list[str]:
        first = [*(f"task:{task}" for task in self.tasks), *(f"complexity:{level}" for level in Complexity)]
        first += ["risk", "prior", "price", "latency"]
        second = ["length", "difficulty", *(f"tier:{tier}" for tier in self.tiers)]
        return first if self.name == LAYOUT_1 else first + second

    def knows(self, tier: str) -> bool:
        return not self.tiers or tier in self.tiers

    def row(self, prompt: Prompt, tier: Tier) -> list[float]:
        row = [float(prompt.task == task) for task in self.tasks]
        row += [float(prompt.complexity is level) for level in Complexity]
        row += [
            prompt.risk,
            prompt.prior(tier),
            math.log10(1 + tier.input_price + tier.output_price),
            tier.p50_ms / 1e3,
        ]
        if self.name == LAYOUT_2:
            row += [math.log10(1 + prompt.input_tokens), prompt.difficulty]
            row += [float(tier.name == name) for name in self.tiers]
        return row
