"""Runs a profile's classifiers side by side and adds up what they find."""

import asyncio
from collections.abc import Sequence
from functools import reduce

from classifiers.interface import Classifier, ClassifierError, PartialError, log_crash, needs_extra
from classifiers.rules import HeuristicClassifier
from classifiers.stub import StubClassifier
from classifiers.texts import Texts
from classifiers.waiting import OverloadedError
from decision.findings import Findings
from decision.snapshot import Snapshot


class Ensemble:
    def __init__(self, members: Sequence[Classifier]) -> None:
        self.members = members

    @classmethod
    def for_snapshot(cls, snapshot: Snapshot) -> "Ensemble":
        """Raises `SetupError`. May block while a model loads."""
        chosen = classifier_for(snapshot)
        if snapshot.profile.classifier.type in ("heuristic", "stub"):
            return cls([chosen])
        return cls([HeuristicClassifier(snapshot.patterns), chosen])

    async def classify(self, texts: Texts) -> Findings:
        """A member's failure becomes an entry in `degraded`. Raises `OverloadedError` if one never had its turn."""
        if len(self.members) == 1:
            return await _attempt(self.members[0], texts)
        attempts = [asyncio.create_task(_attempt(member, texts)) for member in self.members]
        try:
            return reduce(merge, await asyncio.gather(*attempts))
        finally:
            for attempt in attempts:
                attempt.cancel()

    def reveals(self, name: str) -> str | None:
        """What the rules find in a short name. A model or a service is not asked."""
        rules = self.members[0]
        return rules.reveals(name) if isinstance(rules, HeuristicClassifier) else None

    async def close(self) -> None:
        for member in self.members:
            await member.close()


def classifier_for(snapshot: Snapshot, *, strict: bool = False) -> Classifier:
    """The one that the profile names. `strict` makes it fail on what serving would overlook. Raises `SetupError`."""
    kind = snapshot.profile.classifier.type
    if kind == "stub":
        return StubClassifier()
    if kind == "heuristic":
        return HeuristicClassifier(snapshot.patterns)
    if kind == "http":
        from classifiers.http import HttpClassifier

        return HttpClassifier(snapshot, strict=strict)
    with needs_extra("a classifier of type onnx"):
        from classifiers.artifacts import on_trial
        from classifiers.onnx.classifier import OnnxClassifier
    settings = snapshot.profile.classifier
    with on_trial(settings.uri, settings.tokenizer_uri):
        return OnnxClassifier(settings, tuple(snapshot.data_classes))


async def _attempt(classifier: Classifier, texts: Texts) -> Findings:
    try:
        return await classifier.classify(texts)
    except OverloadedError:
        raise
    except PartialError as error:
        return error.findings
    except TimeoutError:
        failure = "timeout"
    except ClassifierError as error:
        failure = error.kind
    except Exception as error:
        log_crash(classifier.name, error)
        failure = "failed"
    return Findings(degraded=(f"{classifier.name}:{failure}",))


def merge(base: Findings, added: Findings) -> Findings:
    """`added` has the last word on task and complexity. It can raise the risk and add entities, never the reverse."""
    both = (base, added)
    confidence = {
        entity: max(each.pii_confidence.get(entity, 1.0) for each in both if entity in each.pii_entities)
        for entity in sorted({*base.pii_entities, *added.pii_entities})
    }
    return Findings(
        task=added.task or base.task,
        complexity=added.complexity or base.complexity,
        risk_score=max((each.risk_score for each in both if each.risk_score is not None), default=None),
        pii_entities=tuple(confidence),
        pii_confidence=confidence,
        inferred_data_class=base.inferred_data_class or added.inferred_data_class,
        matched_patterns=tuple(sorted({*base.matched_patterns, *added.matched_patterns})),
        found_in=added.found_in | base.found_in,
        degraded=base.degraded + added.degraded,
        places=base.places,
        risk_place=base.risk_place,
    )
