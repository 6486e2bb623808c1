"""What an edit of the resources makes reachable, unreachable or blocked."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from decision.proofs import scopes
from decision.proofs.reach import Probe, Prober, check_size
from decision.proofs.scopes import Endpoint, Gate
from decision.proofs.situations import HIDDEN, PLAIN, UNDETECTED, Situation, holding
from decision.snapshot import Snapshot


class Change(NamedTuple):
    kind: Literal["reachable", "unreachable", "blocked"]
    data_class: str | None  # None for unclassified data
    destination: str | None  # None when blocked
    # A request that shows it: under the new resources when reachable, else under the old.
    probe: Probe
    # The tier kept its name, but its sovereignty, provider or address changed.
    moved: bool = False


class _Side(NamedTuple):
    prober: Prober
    gates: list[Gate]

    def reach(self, situations: Sequence[Situation]) -> dict[str, Probe]:
        found: dict[str, Probe] = {}
        for gate in self.gates:
            for situation in situations:
                for destination, way in self.prober.reach(gate, situation).items():
                    if destination not in found:
                        found[destination] = Probe(gate, situation, way, destination)
        return found


def changes(old: Prober, new: Prober, endpoints: Sequence[Endpoint]) -> list[Change]:
    """Compared caller by caller: a tier that others could already reach is still news for one who could not."""
    both = (old.snapshot, new.snapshot)
    data = _kinds_of_data(*both)
    for snapshot in both:
        check_size(snapshot, len({each for _, after in data.values() for each in after}))
    identities = [(policy.scope.tenants, policy.scope.agents) for snapshot in both for policy in snapshot.policies]
    found: dict[object, Change] = {}
    compared: set[object] = set()
    for caller in scopes.callers(identities):
        before, after = (_Side(each, scopes.gates(each.snapshot, caller, endpoints)) for each in (old, new))
        meeting = tuple(tuple(map(_identity, side.gates)) for side in (before, after))
        if meeting in compared:
            continue
        compared.add(meeting)
        for name, (situations_before, situations_after) in data.items():
            for change in _compare(name, before.reach(situations_before), after.reach(situations_after), *both):
                found.setdefault(change[:3], change)
    return sorted(found.values(), key=lambda each: (each.kind != "reachable", each.data_class or "~", each[:3:2]))


def _identity(gate: Gate) -> object:
    return gate.policy and gate.policy.key, gate.checks and gate.checks.key, gate.endpoints


def _kinds_of_data(old: Snapshot, new: Snapshot) -> dict[str | None, tuple[list[Situation], list[Situation]]]:
    """For each class, its requests before and after. Data stays what it was when its class no longer detects it."""
    unclassified = [PLAIN, HIDDEN, UNDETECTED]
    data: dict[str | None, tuple[list[Situation], list[Situation]]] = {None: (unclassified, unclassified)}
    for name, each in old.data_classes.items():
        situations = holding(each, [old, new])
        data[name] = (situations, situations)
    for name, each in new.data_classes.items():
        # Before its class existed, the data was unclassified.
        before, after = data.get(name, (unclassified, []))
        data[name] = (before, list(dict.fromkeys((*after, *holding(each, [new])))))
    return data


def _compare(
    name: str | None, before: dict[str, Probe], after: dict[str, Probe], old: Snapshot, new: Snapshot
) -> Iterator[Change]:
    for destination, probe in after.items():
        moved = destination in before and _place(old, destination) != _place(new, destination)
        if moved or destination not in before:
            yield Change("reachable", name, destination, probe, moved)
    if before and not after:
        yield Change("blocked", name, None, next(iter(before.values())))
    for destination in before.keys() - after.keys():
        yield Change("unreachable", name, destination, before[destination])


def _place(snapshot: Snapshot, destination: str) -> object:
    if (tier := snapshot.tiers.get(destination)) is None:
        return None
    address = tier.upstream and tier.upstream.url
    return tier.jurisdiction, tier.operator_control, tier.cloud_act_exposed, tier.data_residency, tier.provider, address
