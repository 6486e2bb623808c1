"""Trains heads on a user's examples, and reports on rows that they did not see."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from classifiers.building.encoder import Encoder, Progress
from classifiers.building.fitting import Recipe, States, fit
from classifiers.building.heads import Head, load_heads
from classifiers.building.labelled import HEADS, Example
from classifiers.evaluation import Score
from decision.value import Value

_HELD_OUT_SHARE = 0.2
_NEW = Recipe()
# A gentle recipe, so that the built-in head keeps what it has learnt.
_REFINING = Recipe(epochs=4, min_steps=60, rate=4e-4, decay=0)

_Row = tuple[States, str]


class HeadReport(Value, frozen=True):
    trained_on: int
    held_out: int
    labels: dict[str, Score]
    macro_f1: float
    # On the same held-out rows. None where the built-in head has other labels.
    built_in_macro_f1: float | None


def train(
    encoder: Encoder, examples: Sequence[Example], progress: Progress
) -> tuple[dict[str, Head], dict[str, HeadReport]]:
    """The texts must all differ. Heads for which the examples have no labels stay the built-in ones."""
    heads, reports = load_heads(), {}
    texts = [example.text for example in examples]
    states = dict(zip(texts, encoder.read(texts, progress), strict=True))
    names = [name for name in HEADS if any(example.label(name) for example in examples)]
    for done, name in enumerate(names):
        progress("Training the heads", done, len(names))
        labelled = [(example.text, label) for example in examples if (label := example.label(name))]
        hidden = _held_out(labelled)
        seen = [(states[text], label) for text, label in labelled if text not in hidden]
        unseen = [(states[text], label) for text, label in labelled if text in hidden]
        labels = tuple(sorted({label for _, label in labelled}))
        built_in = heads[name] if name in heads and set(labels) == set(heads[name].labels) else None
        heads[name] = _trained(seen, labels, built_in)
        scores = _scores(heads[name], unseen)
        before = _macro_f1(_scores(built_in, unseen)) if built_in else None
        reports[name] = HeadReport(len(seen), len(unseen), scores, _macro_f1(scores), before)
    progress("Training the heads", len(names), len(names))
    return heads, reports


def _held_out(labelled: Iterable[tuple[str, str]]) -> set[str]:
    """A fifth of each label's texts, whatever the order of the file."""
    by_label = defaultdict(set)
    for text, label in labelled:
        by_label[label].add(text)
    hidden: set[str] = set()
    for texts in by_label.values():
        shuffled = sorted(texts, key=lambda text: hashlib.sha256(text.encode(errors="replace")).digest())
        hidden.update(shuffled[: round(len(texts) * _HELD_OUT_SHARE)])
    return hidden


def _trained(rows: Sequence[_Row], labels: tuple[str, ...], built_in: Head | None) -> Head:
    labels = built_in.labels if built_in else labels
    texts, columns = [text for text, _ in rows], [labels.index(label) for _, label in rows]
    weights = fit(texts, columns, _REFINING, built_in.weights) if built_in else fit(texts, columns, _NEW)
    return Head(labels, weights, from_user=True)


def _scores(head: Head, rows: Iterable[_Row]) -> dict[str, Score]:
    pairs = Counter((label, head.label_of(text)) for text, label in rows)
    return {
        label: Score.of(
            found=pairs[label, label],
            missed=sum(pairs[label, other] for other in head.labels if other != label),
            false_alarms=sum(pairs[other, label] for other in head.labels if other != label),
        )
        for label in head.labels
    }


def _macro_f1(scores: Mapping[str, Score]) -> float:
    return fmean(score.f1 or 0.0 for score in scores.values())
