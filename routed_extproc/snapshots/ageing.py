"""How long a published snapshot may serve. Its age is computed each time that it is read."""

import msgspec

from decision.facts import Freshness

# How far a publisher's clock may run ahead of a router's.
CLOCK_SKEW_SECONDS = 60


class AgeLimits(msgspec.Struct, frozen=True):
    degraded_after: float = 5 * 60
    refused_after: float = 30 * 60


class Lease(msgspec.Struct, frozen=True):
    """A published snapshot's revision and age. Signing it again gives a new lease, and changes nothing else."""

    revision: int
    issued_at: float  # Unix time
    limits: AgeLimits = AgeLimits()

    def freshness(self, now: float) -> Freshness:
        age = max(0.0, now - self.issued_at)
        return Freshness(self.revision, int(age), degraded=age > self.limits.degraded_after)

    def holds(self, now: float) -> bool:
        """Whether the snapshot may serve. A clock that was set back does not make it young again."""
        return -CLOCK_SKEW_SECONDS <= now - self.issued_at <= self.limits.refused_after
