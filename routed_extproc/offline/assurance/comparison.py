"""Two sets of resources compared, in words: for `routedctl diff`, and for a router that has reloaded."""

from decision.proofs.changes import Change, changes
from decision.proofs.claims import describe
from decision.proofs.reach import Prober
from decision.snapshot import Snapshot
from routed_extproc.offline.assurance.paths import endpoints


def compare(before: Snapshot, after: Snapshot) -> list[Change]:
    """Raises `UndecidableError`."""
    return changes(Prober(before), Prober(after), endpoints([before, after]))


def sentence(change: Change) -> str:
    if change.probe is None:
        return f"{change.data_class} data may be masked where it is found by {', '.join(change.maskable)}"
    data, caller = f"{change.data_class or 'unclassified'} data", change.probe.gate.caller
    who = f"tenant {caller.tenant or '(none)'} and agent {caller.agent or '(none)'}"
    if change.kind == "blocked":
        return f"{data} of {who}"
    if change.kind == "observed" and (policy := change.probe.gate.checks):
        return f"{policy.key} only observes, so no data class, risk limit or budget of its own holds for {who}"
    moved = "; its sovereignty, provider or address changed" if change.moved else ""
    again = "; it could get there before, but not like this" if change.new_way else ""
    return f"{data} {describe(change.probe)}{moved}{again}"
