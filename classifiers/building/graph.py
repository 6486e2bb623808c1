"""Writes an ONNX graph one operator at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]
# The name of a tensor in the graph, or a constant.
Operand = str | NDArray[Any]

_OPSET = 20
_IR_VERSION = 9


def ints(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def quantised(matrix: Floats, axis: int, limit: int = 127) -> tuple[NDArray[np.int8], Floats]:
    """Whole numbers up to `limit`, and the scales that restore them. Values along `axis` share a scale."""
    scale = np.maximum(np.abs(matrix).max(axis, keepdims=True), 1e-12) / np.float32(limit)
    return np.rint(matrix / scale).astype(np.int8), scale


class Graph:
    """Its inputs are `input_ids` and `attention_mask`, for one text."""

    def __init__(self) -> None:
        self._model = onnx.ModelProto(ir_version=_IR_VERSION, opset_import=[helper.make_opsetid("", _OPSET)])
        self._graph = self._model.graph
        self._graph.name = "classifier"
        for name in ("input_ids", "attention_mask"):
            self._graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, [1, "seq"]))

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.ops(kind, 1, *operands, **attributes)[0]

    def ops(self, kind: str, results: int, *operands: Operand, **attributes: Any) -> list[str]:
        names = [f"{kind}_{len(self._graph.node)}_{index}" for index in range(results)]
        self._graph.node.append(helper.make_node(kind, list(map(self._named, operands)), names, **attributes))
        return names

    def output(self, name: str, value: str, shape: Sequence[int | str]) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def serialised(self, metadata: Mapping[str, str] | None = None) -> bytes:
        helper.set_model_props(self._model, dict(metadata or {}))
        return self._model.SerializeToString()

    def _named(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(operand, name))
        return name
