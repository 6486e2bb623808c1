"""Runs a profile's classifiers side by side and adds up what they find."""

import asyncio
from collections.abc import Sequence
from functools import reduce

from classifiers.interface import Classifier, ClassifierError, PartialError, log_crash, needs_extra
from classifiers.rules import HeuristicClassifier
from classifiers.texts import Located, Quote, Texts, Wanted
from classifiers.waiting import OverloadedError
from decision.findings import DEFAULT_MIN_CONFIDENCE, Findings, Unignored
from decision.snapshot import Snapshot
from decision.vocabulary import Complexity


class StubClassifier:
    """`type: stub`: fixed findings, for trying policies out. It detects nothing."""

    name = "stub"

    async def classify(self, texts: Texts) -> Findings:
        return Findings(task="chat", complexity=Complexity.LOW, risk_score=0.0)

    async def close(self) -> None:
        pass


class Ensemble:
    def __init__(self, members: Sequence[Classifier]) -> None:
        self.members = members

    @classmethod
    def for_snapshot(cls, snapshot: Snapshot) -> "Ensemble":
        """Raises `SetupError`. May block while a model loads."""
        chosen = classifier_for(snapshot)
        if snapshot.profile.classifier.type in ("heuristic", "stub"):
            return cls([chosen])
        return cls([HeuristicClassifier.for_snapshot(snapshot), chosen])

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

    async def quotes(self, texts: Texts) -> list[Quote] | None:
        """What the rules match, or None if they gave up. A model or a service does not say where it saw something."""
        rules = self.members[0]
        return await rules.quotes(texts) if isinstance(rules, HeuristicClassifier) else []

    async def locate(self, texts: Texts, wanted: Wanted, *, names: bool) -> list[Located]:
        """Like `quotes`, for masking. Raises `TimeoutError` or `ScanError`."""
        rules = self.members[0]
        return await rules.locate(texts, wanted, names=names) if isinstance(rules, HeuristicClassifier) else []

    async def close(self) -> None:
        for member in self.members:
            await member.close()


def classifier_for(snapshot: Snapshot, *, strict: bool = False) -> Classifier:
    """The one that the profile names. `strict` makes it fail on what serving would overlook. Raises `SetupError`."""
    kind = snapshot.profile.classifier.type
    if kind == "stub":
        return StubClassifier()
    if kind == "heuristic":
        return HeuristicClassifier.for_snapshot(snapshot)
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
    further = added.everything()
    everything = _joined(base.everything(), further)
    return Findings(
        task=added.task or base.task,
        complexity=added.complexity or base.complexity,
        risk_score=max((each.risk_score for each in both if each.risk_score is not None), default=None),
        pii_entities=tuple(everything.pii_confidence),
        pii_confidence=everything.pii_confidence,
        inferred_data_class=base.inferred_data_class or added.inferred_data_class,
        matched_patterns=everything.matched_patterns,
        found_in=everything.found_in,
        degraded=base.degraded + added.degraded,
        places=everything.places,
        risk_place=base.risk_place,
        graded=base.graded,
        # What `added` found has no text to compare, so nothing ignores it.
        unignored={digest: _joined(left, further) for digest, left in base.unignored.items()},
    )


def _joined(base: Unignored, added: Unignored) -> Unignored:
    own, other = base.pii_confidence, added.pii_confidence
    # A faint match is not where a surer finding is.
    outdone = {entity for entity in own if own[entity] < min(other.get(entity, 0), DEFAULT_MIN_CONFIDENCE)}
    return Unignored(
        pii_confidence={entity: max(own.get(entity, 0.0), other.get(entity, 0.0)) for entity in sorted(own | other)},
        matched_patterns=tuple(sorted({*base.matched_patterns, *added.matched_patterns})),
        found_in=added.found_in | {key: where for key, where in base.found_in.items() if key not in outdone},
        places={key: places for key, places in base.places.items() if key not in outdone},
    )
