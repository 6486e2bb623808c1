"""From examples to a model file and its calibration."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifiers.learned.calibration import Calibration
from classifiers.learned.difficulty import DifficultyHead
from classifiers.learned.encoder import EncoderFiles
from classifiers.learned.features import LAYOUT_2, Layout
from classifiers.learned.predictor import ROLE, Predictor
from classifiers.learned.training.examples import Example, folds
from classifiers.learned.training.export import export
from classifiers.learned.training.logistic import Terms, fit_calibration, fit_logistic
from classifiers.learned.training.ridge import fit_head
from classifiers.onnx.loading import Model
from decision.snapshot import Snapshot
from decision.vocabulary import TASKS


class Trained(NamedTuple):
    model: bytes
    calibration: Calibration

    def predictor(self, snapshot: Snapshot) -> Predictor:
        """The file as a router would load it."""
        return Predictor(Model(self.model, ROLE), snapshot, self.calibration)


def train(
    snapshot: Snapshot,
    examples: Sequence[Example],
    layout_name: str = LAYOUT_2,
    difficulty: EncoderFiles | DifficultyHead | None = None,
) -> Trained:
    """`difficulty`: the encoder that encoded the examples, to fit a head on; or the head that gave their scores."""
    layout = _layout(snapshot, examples, layout_name)
    head = difficulty if layout_name == LAYOUT_2 else None
    if isinstance(head, EncoderFiles):
        head, examples = _with_difficulty(snapshot, examples, head)

    observed = [(index, each, tier) for index, each in enumerate(examples) for tier in each.outcomes]
    rows = np.array([layout.row(each.prompt, snapshot.tiers[tier]) for _, each, tier in observed])
    outcomes = np.array([each.outcomes[tier] for _, each, tier in observed])
    terms = Terms.for_layout(layout, rows)
    design, offset = terms.design(rows), terms.prior_log_odds(rows)

    unseen = offset.copy()
    for fold in folds(len(examples)):
        out = fold[[index for index, _, _ in observed]]
        unseen[out] += design[out] @ fit_logistic(design[~out], offset[~out], outcomes[~out]).weights
    metadata = layout.metadata() | (head.metadata() if head else {})
    return Trained(export(terms, fit_logistic(design, offset, outcomes), metadata), fit_calibration(unseen, outcomes))


def _layout(snapshot: Snapshot, examples: Sequence[Example], name: str) -> Layout:
    tiers = sorted({tier for each in examples for tier in each.outcomes}) if name == LAYOUT_2 else ()
    return Layout(name, snapshot.profile.classifier.task_labels or TASKS, tuple(tiers))


def _with_difficulty(
    snapshot: Snapshot, examples: Sequence[Example], files: EncoderFiles
) -> tuple[DifficultyHead, list[Example]]:
    encoded = [each.encoded for each in examples if each.encoded]
    head, scores = fit_head(files, encoded, np.array(_gains(snapshot, examples)))
    return head, [
        each._replace(prompt=each.prompt._replace(difficulty=float(score)))
        for each, score in zip(examples, scores, strict=True)
    ]


def _gains(snapshot: Snapshot, examples: Sequence[Example]) -> list[float]:
    """How much better than usual a prompt's dearest tier did against its cheapest; with one tier, how much worse."""
    price = {name: (tier.input_price + tier.output_price, name) for name, tier in snapshot.tiers.items()}
    usual = {
        name: float(np.mean(seen))
        for name in snapshot.tiers
        if (seen := [each.outcomes[name] for each in examples if name in each.outcomes])
    }
    gains = []
    for each in examples:
        cheapest, *dearer = [each.outcomes[name] - usual[name] for name in sorted(each.outcomes, key=price.__getitem__)]
        gains.append((dearer[-1] if dearer else 0.0) - cheapest)
    return gains
