"""Opens models and tokenizers, and says what is wrong with those that do not fit."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from classifiers import artifacts
from classifiers.artifacts import UnfitError

Floats = NDArray[np.float32]


class Model:
    """An ONNX graph that runs on the calling thread alone. Threads may share it."""

    def __init__(self, content: bytes, role: str) -> None:
        """`role` starts each message, as in "the classifier's model"."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # its error logs can quote token ids
        onnxruntime.disable_telemetry_events()
        try:
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no base class
            raise UnfitError(f"{role} is not an ONNX model that can be loaded: {error}") from None
        self._session._model_bytes = None  # a second copy of the weights, kept only for the fallback
        self.role = role
        self.inputs = {each.name: each for each in self._session.get_inputs()}
        self.outputs: list[str] = [each.name for each in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    @classmethod
    def load(cls, uri: str, role: str) -> "Model":
        return cls(artifacts.read(uri), role)

    def run(self, outputs: Sequence[str], inputs: Mapping[str, NDArray[np.generic]]) -> dict[str, Floats]:
        return dict(zip(outputs, self._session.run(outputs, inputs), strict=True))

    def run_tokens(self, outputs: Sequence[str], token_ids: Sequence[int]) -> dict[str, Floats]:
        ids = np.array([token_ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return self.run(outputs, {name: inputs[name] for name in self.inputs})

    def expect_token_inputs(self) -> None:
        if not {"input_ids", "attention_mask"} == self.inputs.keys() - {"token_type_ids"}:
            raise self.fault(f"takes the inputs {', '.join(self.inputs)}; expected input_ids and attention_mask")
        for name, tensor in self.inputs.items():
            if tensor.type != "tensor(int64)" or len(tensor.shape) != 2 or isinstance(tensor.shape[1], int):
                found = f"{tensor.type} of shape {tensor.shape}"
                raise self.fault(f"takes `{name}` as {found}; expected int64 of shape [1, seq], for any seq")

    def expect_output(self, name: str) -> None:
        if name not in self.outputs:
            raise self.fault(f"has no output `{name}`; it has {', '.join(self.outputs)}")

    def expect_probability(self, name: str, value: Floats) -> None:
        if value.size != 1:
            raise self.fault(f"gives `{name}` the shape {list(value.shape)}; expected one number")
        if not 0 <= value.item() <= 1:
            raise self.fault(f"gives {value.item():g} as `{name}`; expected a probability, from 0 to 1")

    def fault(self, problem: str) -> UnfitError:
        return UnfitError(f"{self.role} {problem}")


def load_tokenizer(uri: str) -> CompiledTokenizer:
    content = artifacts.read(uri)
    try:
        return Tokenizer.from_str(content.decode("utf-8-sig")).compile()
    except Exception as error:  # tokenizers raises plain exceptions
        raise UnfitError(f"the tokenizer is not a tokenizer.json that can be loaded: {error}") from None


def probability(value: Floats) -> float:
    """Rounded, so that the last bits of a CPU's arithmetic seldom show. Raises `ValueError` outside 0 to 1."""
    rounded = round(float(value.item()), 4)
    if not 0 <= rounded <= 1:
        raise ValueError("not a probability")
    return rounded
