"""What the router learns from."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifiers.learned.encoder import Encoded
from classifiers.learned.features import Prompt

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
FOLDS = 5


class TrainingError(Exception):
    """The examples cannot give a model. The message is for the operator."""


class Example(NamedTuple):
    prompt: Prompt
    # By tier name: how good its answer was, from 0 to 1. Traffic shows one tier; a labelled file may show all.
    outcomes: dict[str, float]
    # Only a labelled file has text to encode.
    encoded: Encoded | None = None


def split(examples: Sequence[Example], held_out: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Shuffled: those to train on, and those held out."""
    shuffled = random.Random(seed).sample(examples, len(examples))
    count = max(1, round(len(shuffled) * held_out))
    return shuffled[count:], shuffled[:count]


def folds(count: int) -> list[Mask]:
    """For each fold, which of `count` shuffled examples it leaves out."""
    return [np.arange(count) % FOLDS == fold for fold in range(FOLDS)]
