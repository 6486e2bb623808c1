"""When a tier is down, for one tenant or for all, and when it is tried again."""

import msgspec

from routed_extproc.live.ticket import Ending, Report

# So many in a row mark a tier down.
FAILURES = 3
# A request that no other tier can take still goes to one that is down, until it has failed this many times in a row.
FAILURES_OF_A_LAST_RESORT = 10
FIRST_PAUSE_SECONDS = 3.0
LONGEST_PAUSE_SECONDS = 12.0
# The most that a provider's Retry-After is obeyed for, as in OpenAI's SDK.
LONGEST_WAIT_SECONDS = 120.0
# While a trial request has no outcome, another may be sent after this long.
TRIAL_SECONDS = 1.0
# A streak is forgotten this long after its last failure, or after the wait that it was asked for.
_FORGET_SECONDS = 120
# How far the clocks of routers may differ.
_SKEW_SECONDS = 5
_MOST_TENANTS = 64
# Joins a tenant and a scope in one name. No header can hold it.
_WITHIN = "\n"


class FailureStreak(msgspec.Struct, array_like=True):
    """Failures with no success between them."""

    failures: int = 0
    last: float = 0
    # When the streak last marked the tier down. Zero while it is not down.
    since: float = 0
    pause: float = 0
    retry_at: float = 0
    # When the wait ends that the provider asked for.
    asked_until: float = 0

    def fail(self, began: float, now: float, enough: bool, wait: float) -> None:
        self.last = now
        if enough and wait:
            self.asked_until = self.retry_at = max(self.asked_until, now + min(wait, LONGEST_WAIT_SECONDS))
            self.since, self.pause = now, self.retry_at - now
        # Only a request that was sent after the pause lengthens it.
        elif (enough or self.since) and began >= self.since + self.pause:
            self.pause = min(max(2 * self.pause, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
            self.since, self.retry_at = now, now + self.pause

    def is_ended_by(self, report: Report) -> bool:
        """Takes a success, or the start of one, into account. Returns whether it ends the streak."""
        is_news = report.ticket.stamp / 1000 >= self.since
        if report.ending is Ending.RUNNING:
            # The failures are kept, so that the tier is down again at once if this answer breaks off.
            if is_news:
                self.since = self.retry_at = self.asked_until = 0
            return False
        # One that was under way as the tier went down does not show that it is up, but it makes up for a failure.
        self.failures = max(1, self.failures - 1)
        return is_news

    def is_down(self, now: float) -> bool:
        return self.since > 0 and self.is_recent(now)

    def is_recent(self, now: float) -> bool:
        """A streak that is dated in the future is from before the clock was set back, and is not recent."""
        latest = max(self.last, self.retry_at - max(self.pause, LONGEST_PAUSE_SECONDS))
        return latest - _SKEW_SECONDS <= now < max(self.last, self.asked_until) + _FORGET_SECONDS


class Health(msgspec.Struct, array_like=True):
    everyone: FailureStreak = msgspec.field(default_factory=FailureStreak)
    # Each tenant's share of the failures in `everyone`. Failures to connect are blamed on no tenant.
    blame: dict[str, int] = {}
    # By tenant. A narrow failure, which concerns one endpoint or one key, is kept under the tenant and that scope.
    tenants: dict[str, FailureStreak] = {}

    def hear(self, report: Report, now: float) -> None:
        """Takes a report that passes `is_telling`."""
        self._forget(now)
        ticket = report.ticket
        if report.ending in (Ending.FAILED, Ending.UNREACHABLE):
            self._fail(report, now)
            return
        if self.everyone.failures and self.everyone.is_ended_by(report):
            self.everyone, self.blame = FailureStreak(), {}
        for name in _names(ticket.tenant, ticket.scope):
            if (own := self.tenants.get(name)) and own.is_ended_by(report):
                del self.tenants[name]

    def outages(self, tenant: str, scope: str, now: float) -> list[FailureStreak]:
        """The streaks that keep the tier down for such a request."""
        streaks = (self.everyone, *map(self.tenants.get, _names(tenant, scope)))
        return [streak for streak in streaks if streak and streak.is_down(now)]

    def narrow_outages(self, tenant: str, now: float) -> list[FailureStreak]:
        return [each for name, each in self.tenants.items() if name.startswith(tenant + _WITHIN) and each.is_down(now)]

    def tenants_down(self, now: float) -> int:
        return len({name.partition(_WITHIN)[0] for name, each in self.tenants.items() if each.is_down(now)} - {""})

    def is_worth_a_try(self, outages: list[FailureStreak], successes: float, now: float) -> bool:
        """Whether a request with no other tier should still come here. `successes` are recent, or under way."""
        if successes > max(1, self.everyone.failures):
            return True
        is_asked_to_wait = any(now < streak.asked_until for streak in outages)
        return self.everyone.failures < FAILURES_OF_A_LAST_RESORT and not is_asked_to_wait

    def take_trial(self, tenant: str, scope: str, now: float) -> bool:
        outages = self.outages(tenant, scope, now)
        if any(now < streak.retry_at for streak in outages):
            return False
        for streak in outages:
            streak.retry_at = now + TRIAL_SECONDS
        return True

    def _fail(self, report: Report, now: float) -> None:
        tenant, began, wait = report.ticket.tenant, report.ticket.stamp / 1000, report.wait_seconds
        if report.ending is Ending.FAILED:
            name = tenant + _WITHIN + report.ticket.scope if report.is_narrow else tenant
            own = self.tenants[name] = self.tenants.pop(name, FailureStreak())
            own.failures += 1
            own.fail(began, now, own.failures >= FAILURES or wait > 0, wait)
            if len(self.tenants) > _MOST_TENANTS:
                del self.tenants[next(iter(self.tenants))]
            if report.is_narrow:
                return
            if tenant in self.blame or len(self.blame) < _MOST_TENANTS:
                self.blame[tenant] = self.blame.get(tenant, 0) + 1
        self.everyone.failures += 1
        # The tier is down for everyone only if it has enough failures without those of the worst tenant.
        others = self.everyone.failures - max(self.blame.values(), default=0)
        self.everyone.fail(began, now, others >= FAILURES, wait)

    def _forget(self, now: float) -> None:
        if not self.everyone.is_recent(now):
            self.everyone, self.blame = FailureStreak(), {}
        self.tenants = {name: streak for name, streak in self.tenants.items() if streak.is_recent(now)}


def _names(tenant: str, scope: str) -> tuple[str, str]:
    return tenant, tenant + _WITHIN + scope
