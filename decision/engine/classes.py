"""Works out which data classes apply. They add up: no source can take one away."""

from collections.abc import Iterator
from typing import NamedTuple

from decision.facts import Facts, Live
from decision.findings import Findings
from decision.snapshot import Policy, Snapshot
from decision.walk import ClassSource


class Classes(NamedTuple):
    """Each of the name lists has the highest rank first."""

    found: tuple[str, ...] = ()
    # Not found, but detection could have missed them.
    assumed: tuple[str, ...] = ()
    # Both of those, or none if the policy does not respect classes.
    enforced: tuple[str, ...] = ()
    sources: tuple[ClassSource, ...] = ()
    notes: tuple[str, ...] = ()


_NONE = Classes()


def resolve(
    snapshot: Snapshot, policy: Policy | None, facts: Facts, live: Live, findings: Findings, doubt: str | None
) -> Classes:
    """`doubt` says why the findings may be incomplete, if they may."""
    sources = [*_declared(snapshot, policy, facts, live)]
    if findings.pii_entities or findings.matched_patterns or findings.inferred_data_class:
        sources += _inferred(snapshot, findings)
    if not sources and not doubt:
        return _NONE
    notes, named = [], {source.data_class for source in sources}
    if unknown := named.difference(snapshot.data_classes):
        # A class that was renamed since a parent or an earlier turn got it: the data is still there.
        doubt = doubt or "a class is unknown"
        notes.append(f"unknown data class {', '.join(sorted(unknown))}")
        sources = [source for source in sources if source.data_class not in unknown]
    found = enforced = tuple([name for name in snapshot.data_classes if name in named])
    if facts.caller.data_class_hints:
        notes += _downgrades(snapshot, sources, found)
    assumed: tuple[str, ...] = ()
    if doubt:
        assumed = tuple(each.name for each in snapshot.inferable_classes if each.name not in named)
        sources += [ClassSource(name, "assumed", doubt) for name in assumed]
        enforced = tuple(name for name in snapshot.data_classes if name in named or name in assumed)
    if enforced and policy and not policy.respect_data_class:
        enforced = ()
        notes.append("data classes are not enforced: the policy sets respectDataClass to false")
    return Classes(found, assumed, enforced, tuple(sources), tuple(notes))


def _declared(snapshot: Snapshot, policy: Policy | None, facts: Facts, live: Live) -> Iterator[ClassSource]:
    for hint in facts.caller.data_class_hints:
        owner = snapshot.class_by_header.get(hint)
        yield ClassSource(owner.name if owner else hint, "header", hint)
    if policy and policy.minimum_data_class:
        yield ClassSource(policy.minimum_data_class, "policy", "minimumDataClass")
    for name in facts.parent_classes:
        yield ClassSource(name, "parent")
    for name in live.conversation_classes:
        yield ClassSource(name, "conversation")


def _inferred(snapshot: Snapshot, findings: Findings) -> Iterator[ClassSource]:
    def located(what: str, key: str) -> str:
        return f"{what} in {findings.found_in[key]}" if key in findings.found_in else what

    for data_class in snapshot.inferable_classes:
        for entity in findings.pii_entities:
            confidence = findings.pii_confidence.get(entity, 1.0)
            if entity in data_class.pii_entities and confidence >= data_class.min_confidence:
                yield ClassSource(data_class.name, "detected", located(entity.value, entity))
        for pattern in findings.matched_patterns:
            if pattern in data_class.patterns:
                yield ClassSource(data_class.name, "pattern", located("a pattern", pattern))
    label = findings.inferred_data_class
    # A profile may have labels, such as `none`, that stand for no class.
    if label and (label in snapshot.data_classes or label not in snapshot.profile.classifier.sensitivity_labels):
        yield ClassSource(label, "model")


def _downgrades(snapshot: Snapshot, sources: list[ClassSource], found: tuple[str, ...]) -> list[str]:
    declared = dict.fromkeys(source.data_class for source in sources if source.origin == "header")
    return [
        f"X-Routed-Data-Class {name} cannot lower the class from {found[0]}"
        for name in declared
        if snapshot.data_classes[name].rank < snapshot.data_classes[found[0]].rank
    ]
