"""Turns a prompt into numbers for the difficulty score. They can be inverted to the text, so they are never stored."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifiers.artifacts import on_trial
from classifiers.onnx.loading import Floats, Model, load_tokenizer
from decision.value import Value

BUCKETS = 2**15
_END_BYTES = 2048
_HEAD_TOKENS, _TAIL_TOKENS = 96, 32
_COUNTED = tuple(
    re.compile(pattern) for pattern in (r"\S+", r"\d+(?:[.,]\d+)*", r"[.?!](?:\s|$)", r"\n", r"[,;]", r"[=+*/^%<>{}\\]")
)


class EncoderFiles(Value, frozen=True):
    """A sentence encoder whose first output is `[1, seq, width]`, or already pooled."""

    model: str
    tokenizer: str


MINILM = EncoderFiles(
    "hf://Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
    "@sha256:afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "hf://Xenova/all-MiniLM-L6-v2/tokenizer.json"
    "@sha256:da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
)


class Encoded(NamedTuple):
    # The unit-length embedding, then the logarithms of how many words, numbers, sentences and so on there are.
    dense: Floats
    # The distinct buckets that its tokens and pairs of tokens hash to.
    buckets: NDArray[np.int64]


class Encoder:
    def __init__(self, files: EncoderFiles) -> None:
        """Raises `SetupError`."""
        self.files = files
        with on_trial(files.model, files.tokenizer):
            self._model = Model.load(files.model, "the learned router's encoder")
            self._model.expect_token_inputs()
            self._tokenizer = load_tokenizer(files.tokenizer)
            self.width = self._measure()

    def _measure(self) -> int:
        try:
            return len(self.encode(b"Is this a hard question? " * 200).dense)
        except Exception as error:
            raise self._model.fault(f"fails on tokens from its tokenizer: {error}") from None

    def encode(self, prompt: bytes) -> Encoded:
        if len(prompt) > 2 * _END_BYTES:
            prompt = prompt[:_END_BYTES] + b"\n" + prompt[-_END_BYTES:]
        text = prompt.decode(errors="ignore")
        ids = self._tokenizer.encode(text, encode_special_tokens=True, padding=None, truncation=None).ids or [0]
        counts = np.log1p([len(pattern.findall(text)) for pattern in _COUNTED])
        tokens = np.array(ids, np.int64)
        grams = np.concatenate([tokens, (tokens[:-1] + 1) * 1_000_003 + tokens[1:]])
        return Encoded(np.concatenate([self._embed(ids), counts], dtype=np.float32), np.unique(grams % BUCKETS))

    def _embed(self, ids: list[int]) -> Floats:
        output = self._model.outputs[0]
        states = self._model.run_tokens([output], ids[:_HEAD_TOKENS] + ids[_HEAD_TOKENS:][-_TAIL_TOKENS:])[output]
        pooled: Floats = states.reshape(-1, states.shape[-1]).mean(axis=0)
        return pooled / max(float(np.linalg.norm(pooled)), 1e-9)
