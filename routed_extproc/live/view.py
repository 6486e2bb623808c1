"""The live state of a tier, as the API, the pages and the metrics show it."""

from typing import Literal

from decision.facts import Draw
from decision.value import Value


class TierState(Value, frozen=True):
    # `testing`: down, and due for a request that tests it.
    health: Literal["healthy", "down", "testing"]
    # For how many tenants the tier is down through their own failures. Zero in a tenant's view.
    down_for_tenants: int
    in_flight: int
    max_concurrent: int | None
    # The posterior's centre, and how many recent outcomes it rests on.
    expected: Draw
    observations: float
