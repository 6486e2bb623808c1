"""When a tier is down, for one tenant or for all, and when it is tried again."""

import msgspec

from routed_extproc.live.ticket import Ending

FAILURES = 3
FIRST_PAUSE_SECONDS = 3.0
LONGEST_PAUSE_SECONDS = 12.0
# While a trial request has no outcome, another may be sent after this long.
TRIAL_SECONDS = 1.0
# A streak is forgotten this long after its last failure.
_FORGET_SECONDS = 120
# How far the clocks of routers may differ.
_SKEW_SECONDS = 5
_MOST_TENANTS = 64


class FailureStreak(msgspec.Struct, array_like=True):
    """Failures with no success between them."""

    failures: int = 0
    last: float = 0
    # When the streak last marked the tier down. Zero until it has.
    since: float = 0
    pause: float = 0
    retry_at: float = 0

    def fail(self, began: float, now: float, enough: bool) -> None:
        self.last = now
        # A request that was sent before the tier was last marked down does not lengthen the pause.
        if enough and began >= self.since:
            self.pause = min(2 * self.pause, LONGEST_PAUSE_SECONDS) or FIRST_PAUSE_SECONDS
            self.since, self.retry_at = now, now + self.pause

    def is_down(self, now: float) -> bool:
        return self.since > 0 and self.is_recent(now)

    def is_recent(self, now: float) -> bool:
        """A streak that is dated in the future is from before the clock was set back, and is not recent."""
        latest = max(self.last, self.retry_at - LONGEST_PAUSE_SECONDS)
        return latest - _SKEW_SECONDS <= now < self.last + _FORGET_SECONDS


class Health(msgspec.Struct, array_like=True):
    everyone: FailureStreak = msgspec.field(default_factory=FailureStreak)
    # Each tenant's share of the failures in `everyone`. Failures to connect are blamed on no tenant.
    blame: dict[str, int] = {}
    tenants: dict[str, FailureStreak] = {}

    def hear(self, tenant: str, ending: Ending, began: float, now: float) -> None:
        self._forget(now)
        if ending is Ending.SUCCEEDED:
            if self.everyone.failures and began >= self.everyone.since:
                self.everyone, self.blame = FailureStreak(), {}
            if (own := self.tenants.get(tenant)) and began >= own.since:
                del self.tenants[tenant]
        elif ending is Ending.FAILED or ending is Ending.UNREACHABLE:
            self._fail(tenant if ending is Ending.FAILED else None, began, now)

    def outages(self, tenant: str, now: float) -> list[FailureStreak]:
        """The streaks that keep the tier down for this tenant."""
        return [streak for streak in (self.everyone, self.tenants.get(tenant)) if streak and streak.is_down(now)]

    def take_trial(self, tenant: str, now: float) -> bool:
        outages = self.outages(tenant, now)
        if any(now < streak.retry_at for streak in outages):
            return False
        for streak in outages:
            streak.retry_at = now + TRIAL_SECONDS
        return True

    def _fail(self, tenant: str | None, began: float, now: float) -> None:
        self.everyone.failures += 1
        if tenant is not None:
            own = self.tenants[tenant] = self.tenants.pop(tenant, FailureStreak())
            own.failures += 1
            own.fail(began, now, own.failures >= FAILURES)
            if len(self.tenants) > _MOST_TENANTS:
                del self.tenants[next(iter(self.tenants))]
            if tenant in self.blame or len(self.blame) < _MOST_TENANTS:
                self.blame[tenant] = self.blame.get(tenant, 0) + 1
        # The tier is down for everyone only if it has enough failures without those of the worst tenant.
        others = self.everyone.failures - max(self.blame.values(), default=0)
        self.everyone.fail(began, now, others >= FAILURES)

    def _forget(self, now: float) -> None:
        if not self.everyone.is_recent(now):
            self.everyone, self.blame = FailureStreak(), {}
        self.tenants = {name: streak for name, streak in self.tenants.items() if streak.is_recent(now)}
