"""The ways in which data of a class can be in a request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from decision.findings import Findings
from decision.snapshot import DataClass, Snapshot
from decision.vocabulary import Entity


@dataclass(frozen=True)
class Situation:
    how: str
    header: str | None = None
    parent_class: str | None = None
    entity: Entity | None = None
    confidence: float = 1.0
    pattern: str | None = None
    label: str | None = None
    unreadable: bool = False
    detection_failed: bool = False
    risk: float = 0.0
    tools: bool = False

    @cached_property
    def findings(self) -> Findings:
        return Findings(
            risk_score=self.risk,
            pii_entities=(self.entity,) if self.entity else (),
            pii_confidence={self.entity: self.confidence} if self.entity else {},
            matched_patterns=(self.pattern,) if self.pattern else (),
            inferred_data_class=self.label,
            degraded=("heuristic:failed",) if self.detection_failed else (),
        )


PLAIN = Situation("in a plain request")
HIDDEN = Situation("hidden in unreadable content", unreadable=True)
UNDETECTED = Situation("while detection fails", detection_failed=True)


def holding(data_class: DataClass, snapshots: Sequence[Snapshot]) -> list[Situation]:
    """For a class of the first snapshot. Inputs that all the snapshots treat alike are tried once."""
    name = data_class.name
    found: dict[object, Situation] = {}
    for situation in _signals(data_class, snapshots[0]):
        effects = tuple(_classes_applied(snapshot, situation) for snapshot in snapshots)
        found.setdefault((situation.header is None, situation.entity is None, situation.label, effects), situation)
    situations = list(found.values())
    situations += [
        Situation("declared while detection fails", header=each.header, detection_failed=True)
        for each in situations
        if each.header
    ]
    if any(each.header is None for each in situations):
        situations += [HIDDEN, UNDETECTED]
    return [*situations, Situation("inherited from a parent or a conversation", parent_class=name)]


def _signals(data_class: DataClass, snapshot: Snapshot) -> Iterator[Situation]:
    for value, owner in snapshot.class_by_header.items():
        if owner is data_class:
            yield Situation(f"declared as {value}", header=value)
    for entity in sorted(data_class.pii_entities):
        yield Situation(f"detected as {entity}", entity=entity, confidence=data_class.min_confidence)
    for pattern in sorted(data_class.patterns):
        yield Situation(f"detected by the pattern {pattern}", pattern=pattern)
    if data_class.name in snapshot.profile.classifier.sensitivity_labels:
        yield Situation("inferred by the model", label=data_class.name)


def _classes_applied(snapshot: Snapshot, situation: Situation) -> frozenset[str]:
    return frozenset(
        name
        for name, each in snapshot.data_classes.items()
        if each is snapshot.class_by_header.get(situation.header or "")
        or (situation.entity in each.pii_entities and situation.confidence >= each.min_confidence)
        or situation.pattern in each.patterns
    )
