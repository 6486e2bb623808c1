"""A BERT-style encoder as an 8-bit ONNX graph, written straight from its published weights."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from classifiers.building.graph import Floats, Graph, ints, quantised

WIDTH = 384
_ATTENTION_HEADS = 12
_HEAD_WIDTH = WIDTH // _ATTENTION_HEADS
_EPSILON = 1e-12
# Seven bits: with eight, sums overflow on x86 processors without VNNI, and results would depend on the host.
_WEIGHT_LIMIT = 63


class Bert:
    def __init__(self, graph: Graph, weights: Mapping[str, Floats]) -> None:
        self._graph = graph
        self._weights = weights

    def states(self, layers: int, first_position: int) -> list[str]:
        """One `[seq, WIDTH]` tensor for the embeddings, then one for each layer. A text is never padded."""
        states = [self._embeddings(first_position)]
        for layer in range(layers):
            states.append(self._layer(states[-1], f"encoder.layer.{layer}"))
        return states

    def _embeddings(self, first_position: int) -> str:
        op = self._graph.op
        ids = op("Squeeze", "input_ids", ints(0))
        table, scales = quantised(self._weights["embeddings.word_embeddings.weight"], axis=1)
        words = op("Mul", op("Cast", op("Gather", table, ids), to=TensorProto.FLOAT), op("Gather", scales, ids))
        places = self._weights["embeddings.position_embeddings.weight"][first_position:]
        places = places + self._weights["embeddings.token_type_embeddings.weight"][0]
        return self._normalised(words, op("Slice", places, ints(0), op("Shape", ids)), "embeddings")

    def _layer(self, state: str, name: str) -> str:
        attended = self._dense(self._attention(state, f"{name}.attention.self"), f"{name}.attention.output.dense")
        state = self._normalised(attended, state, f"{name}.attention.output")
        inner = self._graph.op("Gelu", self._dense(state, f"{name}.intermediate.dense"))
        return self._normalised(self._dense(inner, f"{name}.output.dense"), state, f"{name}.output")

    def _attention(self, state: str, name: str) -> str:
        op = self._graph.op

        def by_head(part: str, order: list[int]) -> str:
            split = op("Reshape", self._dense(state, f"{name}.{part}"), ints(-1, _ATTENTION_HEADS, _HEAD_WIDTH))
            return op("Transpose", split, perm=order)

        scores = op("MatMul", by_head("query", [1, 0, 2]), by_head("key", [1, 2, 0]))
        shares = op("Softmax", op("Mul", scores, np.array(_HEAD_WIDTH**-0.5, np.float32)))
        mixed = op("MatMul", shares, by_head("value", [1, 0, 2]))
        return op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), ints(-1, WIDTH))

    def _dense(self, state: str, name: str) -> str:
        """In the form that onnxruntime fuses into one integer kernel."""
        op = self._graph.op
        matrix, scales = quantised(self._weights[f"{name}.weight"].T, axis=0, limit=_WEIGHT_LIMIT)
        values, scale, zero = self._graph.ops("DynamicQuantizeLinear", 3, state)
        product = op("Cast", op("MatMulInteger", values, matrix, zero), to=TensorProto.FLOAT)
        return op("Add", op("Mul", product, op("Mul", scale, scales[0])), self._weights[f"{name}.bias"])

    def _normalised(self, change: str, state: str, name: str) -> str:
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self._graph.op("LayerNormalization", self._graph.op("Add", change, state), gain, bias, epsilon=_EPSILON)
