"""The ways in which data of a class can be in a request."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from decision.findings import Findings, Unignored
from decision.ignores import Ignore
from decision.snapshot import ClassifierSettings, DataClass, Snapshot
from decision.vocabulary import Entity

_MOST_NAMED = 5


@dataclass(frozen=True)
class Situation:
    """What a request holds, and what the classifiers make of it."""

    # In words, such as `declared as pii`.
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
    # The digests of the ignores that cover its match.
    ignored_by: frozenset[str] = frozenset()
    # A maskable entity or pattern that it holds as well.
    beside: str | None = None
    # A class of its conversation, and the entity or pattern that alone applied it, if that is known.
    earlier_class: str | None = None
    earlier_match: str | None = None
    # The gateway can restore, and every match stands where it can be replaced.
    can_mask: bool = False

    @property
    def matches(self) -> list[str]:
        return [each for each in (self.entity, self.pattern, self.beside) if each]

    def findings(self, classifier: ClassifierSettings) -> Findings:
        """The findings that this classifier would report in this situation."""
        entities = {self.entity: self.confidence} if self.entity else {}
        patterns = [self.pattern] if self.pattern else []
        if self.beside and self.beside in Entity.__members__:
            entities[Entity[self.beside]] = 1.0
        elif self.beside:
            patterns.append(self.beside)
        if classifier.type == "stub":
            entities, patterns = {}, []
        return Findings(
            risk_score=self.risk,
            pii_entities=tuple(sorted(entities)),
            pii_confidence=entities,
            matched_patterns=tuple(sorted(patterns)),
            inferred_data_class=self.label if _can_infer(classifier, self.label) else None,
            degraded=("heuristic:failed",) if self.detection_failed else (),
            unignored=dict.fromkeys(sorted(self.ignored_by), Unignored()),
        )


def _can_infer(classifier: ClassifierSettings, label: str | None) -> bool:
    return classifier.type == "http" or (classifier.type == "onnx" and label in classifier.sensitivity_labels)


PLAIN = Situation("in a plain request")
HIDDEN = Situation("hidden in unreadable content", unreadable=True)
UNDETECTED = Situation("while detection fails", detection_failed=True)
UNCLASSIFIED = (PLAIN, HIDDEN, UNDETECTED)


def holding(data_class: DataClass, snapshots: Sequence[Snapshot]) -> list[Situation]:
    """The situations in which a request holds this class of the first snapshot. Equivalent ones are given once."""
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
    if data_class in snapshots[0].inferable_classes:
        situations += [HIDDEN, UNDETECTED]
    situations.append(Situation("inherited from a parent or a conversation", parent_class=name))
    return [*situations, *_with_maskable(data_class, situations)]


def _with_maskable(data_class: DataClass, situations: Sequence[Situation]) -> Iterator[Situation]:
    """A maskable match must not lift a class that something else applies too, in this turn or an earlier one."""
    name = data_class.name
    for kind in data_class.maskable[:1]:
        yield Situation(f"shown earlier in the conversation as {kind}", earlier_class=name, earlier_match=kind)
        for each in (*situations, Situation("shown earlier in the conversation", earlier_class=name)):
            if set(each.matches).isdisjoint(data_class.maskable):
                yield replace(each, how=f"{each.how}, beside a match of {kind},", beside=kind)


def ignored_elsewhere(data_class: DataClass, own: Snapshot, other: Snapshot) -> list[Situation]:
    """Requests with a match that counts for this class of `own`, and that some class of `other` may ignore.

    Which values two ignores share cannot always be told, so each that could ignore the match is taken to.
    """
    found: dict[object, Situation] = {}
    for situation in _signals(data_class, own):
        entity, pattern = situation.entity, situation.pattern
        looking = (each for each in other.inferable_classes if entity in each.pii_entities or pattern in each.patterns)
        wider = {
            each.ignore: f"{each.name} ignores ({more.in_words(_MOST_NAMED)})"
            for each in looking
            if each.ignore and (more := each.ignore.beyond(data_class.ignore, entity))
        }
        if wider:
            digests = frozenset(each.digest for each in (*wider, *_covering(own.ignores, wider, entity)))
            how = f"{situation.how} in a match that {' or '.join(wider.values())}"
            effects = tuple(_classes_applied(snapshot, situation) for snapshot in (own, other))
            found.setdefault((digests, effects, tuple(wider.values())), replace(situation, how=how, ignored_by=digests))
    return list(found.values())


def _covering(ignores: Sequence[Ignore], covered: Collection[Ignore], entity: Entity | None) -> list[Ignore]:
    return [each for each in ignores if any(other.beyond(each, entity) is None for other in covered)]


def _signals(data_class: DataClass, snapshot: Snapshot) -> Iterator[Situation]:
    for value, owner in snapshot.class_by_header.items():
        if owner is data_class:
            yield Situation(f"declared as {value}", header=value)
    classifier = snapshot.profile.classifier
    found = "that the stub classifier misses, with" if classifier.type == "stub" else "detected by"
    for entity in sorted(data_class.pii_entities):
        yield Situation(f"{found} the entity {entity}", entity=entity, confidence=data_class.min_confidence)
    for pattern in sorted(data_class.patterns):
        yield Situation(f"{found} the pattern {pattern}", pattern=pattern)
    if data_class.name in classifier.sensitivity_labels and _can_infer(classifier, data_class.name):
        yield Situation("inferred by the model", label=data_class.name)


def _classes_applied(snapshot: Snapshot, situation: Situation) -> frozenset[tuple[str, bool]]:
    """Each with whether the match is maskable for it."""
    return frozenset(
        (name, (situation.entity or situation.pattern) in each.maskable)
        for name, each in snapshot.data_classes.items()
        if each is snapshot.class_by_header.get(situation.header or "")
        or (situation.entity in each.pii_entities and situation.confidence >= each.min_confidence)
        or situation.pattern in each.patterns
    )
