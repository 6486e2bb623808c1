"""The health and posteriors of all tiers, learnt from outcomes. They are small, and are stored as one value."""

from collections.abc import Iterable
from random import Random
from typing import Self

import msgspec

from decision.facts import Draw
from decision.snapshot import Tier
from routed_extproc.live.cost import charge_of
from routed_extproc.live.health import Health
from routed_extproc.live.posteriors import Posterior, usual_cost_factor
from routed_extproc.live.ticket import Ending, Report
from routed_extproc.records.outcome import CostKind

_TELLING = (Ending.SUCCEEDED, Ending.FAILED, Ending.UNREACHABLE)
_FORGET_SECONDS = 86400
_SERVED_HALF_LIFE_SECONDS = 15
_UNTRIED = Posterior()


def is_telling(report: Report) -> bool:
    """Whether the outcome says anything about the tier's health. A 200 does, even if the client left early."""
    if report.ending is Ending.RUNNING:
        return report.ticket.is_trial and report.status == 200
    return report.ending in _TELLING or (report.ending is Ending.ABANDONED and report.status == 200)


class Served(msgspec.Struct, frozen=True, array_like=True):
    """A fading count of a tier's successes, as of the last."""

    count: float = 0
    at: float = 0

    def lately(self, now: float) -> float:
        return float(self.count * 0.5 ** (abs(now - self.at) / _SERVED_HALF_LIFE_SECONDS))


class Conditions(msgspec.Struct, array_like=True):
    # Has only the tiers whose last outcomes include a failure.
    health: dict[str, Health] = {}
    posteriors: dict[str, Posterior] = {}
    served: dict[str, Served] = {}

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        """A value that cannot be decoded counts as empty, and the next outcome replaces it."""
        try:
            return msgspec.msgpack.decode(encoded, type=cls)
        except (msgspec.DecodeError, UnicodeError):
            return cls()

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def hear(self, reports: Iterable[Report], now: float) -> None:
        """Takes reports that pass `is_telling`."""
        for report in reports:
            self._hear(report, now)
        self.posteriors = {name: each for name, each in self.posteriors.items() if now < each.at + _FORGET_SECONDS}
        self.served = {name: each for name, each in self.served.items() if now < each.at + _FORGET_SECONDS}
        self.health = {
            name: each
            for name, each in self.health.items()
            if name in self.posteriors and (each.everyone.failures or each.tenants)
        }

    def draws(self, tiers: Iterable[Tier], now: float, random: Random) -> dict[str, Draw]:
        usual = usual_cost_factor(self.posteriors.values())
        return {tier.name: self.posterior(tier.name, now).draw(tier.p50_ms, usual, random) for tier in tiers}

    def posterior(self, tier: str, now: float) -> Posterior:
        return self.posteriors.get(tier, _UNTRIED).as_of(now)

    def successes(self, tier: str) -> Served:
        return self.served.get(tier) or Served()

    def _hear(self, report: Report, now: float) -> None:
        ticket, succeeded = report.ticket, report.ending is Ending.SUCCEEDED
        if report.ending in (Ending.FAILED, Ending.UNREACHABLE):
            self.health.setdefault(ticket.tier, Health())
        elif report.ending is not Ending.RUNNING:
            self.served[ticket.tier] = Served(self.successes(ticket.tier).lately(now) + 1, now)
        if health := self.health.get(ticket.tier):
            health.hear(report, now)
        if report.ending not in _TELLING:
            return
        posterior = self.posteriors.get(ticket.tier)
        if posterior is None or posterior.at != now:
            posterior = self.posteriors[ticket.tier] = self.posterior(ticket.tier, now)
        if succeeded:
            charge = charge_of(report)
            cost = None if charge.kind is CostKind.ESTIMATE else charge.cost
            posterior.observe(True, report.first_byte_ms, cost / ticket.estimate if cost and ticket.estimate else None)
        elif report.is_narrow:
            return
        elif report.ending is Ending.UNREACHABLE or self.health[ticket.tier].tenants[ticket.tenant].failures == 1:
            # A tenant's streak counts once, so that its burst of bad requests cannot turn everyone from the tier.
            posterior.observe(False)
