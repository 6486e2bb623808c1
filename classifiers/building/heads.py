"""Trained heads: as files in the project, and as part of the graph."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classifiers.building.fitting import HeadWeights, States, logits_of
from classifiers.building.graph import Graph, ints

BUILT_IN = Path(__file__).with_name("heads.npz")
RISK_LABELS = ("false", "true")


class Head(NamedTuple):
    labels: tuple[str, ...]
    weights: HeadWeights
    from_user: bool = False

    def label_of(self, text: States) -> str:
        return self.labels[int(logits_of(self.weights, text).argmax())]


def load_heads(path: Path = BUILT_IN) -> dict[str, Head]:
    with np.load(path) as arrays:
        return {
            name: Head(
                tuple(arrays[f"{name}.labels"].tolist()),
                HeadWeights(*(arrays[f"{name}.{field}"].astype(np.float32) for field in HeadWeights._fields)),
            )
            for name in sorted({key.partition(".")[0] for key in arrays})
        }


def save_heads(heads: Mapping[str, Head], path: Path = BUILT_IN) -> None:
    arrays = {}
    for name, head in heads.items():
        arrays[f"{name}.labels"] = np.array(head.labels)
        arrays |= {f"{name}.{field}": each.astype(np.float16) for field, each in head.weights._asdict().items()}
    np.savez_compressed(path, allow_pickle=False, **arrays)


def add_head(graph: Graph, states: str, name: str, head: Head) -> None:
    """Computes what `logits_of` does. The head named `risk` gives a probability."""
    op, weights = graph.op, head.weights
    hidden = op("Relu", op("Gemm", states, weights.token, weights.token_bias))
    shares = op("Softmax", op("Transpose", op("MatMul", hidden, weights.attention)))
    logits = op("Gemm", op("MatMul", shares, hidden), weights.label, weights.label_bias)
    if name == "risk":
        graph.output("risk", op("Gather", op("Softmax", logits), ints(RISK_LABELS.index("true")), axis=1), [1, 1])
    else:
        graph.output(f"{name}_logits", logits, [1, len(head.labels)])
