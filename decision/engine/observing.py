"""Compares what an observing policy concluded with what enforcing it would have."""

from decision.document import Observation
from decision.engine.case import Conclusion
from decision.facts import Failover
from decision.vocabulary import Would


def observation(done: Conclusion, enforced: Conclusion, failover: Failover | None) -> Observation:
    tier = enforced.tier.name if enforced.tier else None
    again = bool(failover and failover.would_differ)
    lost = [each for each in enforced.exclusions if each not in done.exclusions]
    own = [each for each in lost if done.tier and each.tier == done.tier.name]
    # Scores are relative, so the loss of a third tier can move a request too. But a named model is lost on its own
    # account: the other tiers are only looked at afterwards.
    name_lost = bool(enforced.rerouted and not done.rerouted)
    lost = own if own or name_lost else lost
    reason = f"{lost[0].tier} is ruled out: {lost[0]}" if lost else enforced.rerouted or enforced.reason
    if enforced.block:
        if done.block:
            return Observation(Would.SAME)
        return Observation(Would.BLOCK, None, enforced.block.causes, reason, again)
    if enforced.tier is done.tier and not done.block:
        return Observation(Would.SAME, tier)
    if name_lost and not (done.tier or done.block):
        return Observation(Would.MOVE, tier, ("undeclaredModel",), reason, again)
    return Observation(Would.MOVE, tier, tuple(dict.fromkeys(each.rule.value for each in lost)), reason, again)


def in_words(seen: Observation) -> str:
    place, why = seen.tier or "the default upstream", f": {seen.reason}" if seen.reason else ""
    masked = f", with {seen.masked}" if seen.masked else ""
    ending = {
        Would.SAME: f"do the same{masked}",
        Would.MOVE: f"move it to {place}{masked}{why}",
        Would.BLOCK: f"block it{why}",
    }
    return f"Its policy only observes, so it is not protected. Enforcing would {ending[seen.would]}."
