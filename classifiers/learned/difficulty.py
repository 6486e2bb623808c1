"""The difficulty score: how much a prompt gains from a stronger tier, in standard deviations from the average."""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import msgspec
import numpy as np

from classifiers.learned.encoder import BUCKETS, Encoded, EncoderFiles
from classifiers.onnx.loading import Floats
from decision.value import Value

_KEY = "routed.difficulty"
# Text unlike any in training must not be carried far by a linear model.
LIMIT = 3.0


class DifficultyHead(Value, frozen=True, dict=True):
    """A linear function of an encoded prompt. It travels in the router's metadata, and so under its digest."""

    encoder: EncoderFiles
    # Little-endian float32: one for each dense value, then one for each bucket.
    weights: bytes
    bias: float

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> "DifficultyHead | None":
        """Raises `ValueError`."""
        return msgspec.json.decode(metadata[_KEY], type=cls) if _KEY in metadata else None

    def metadata(self) -> dict[str, str]:
        return {_KEY: msgspec.json.encode(self).decode()}

    @cached_property
    def id(self) -> str:
        """Scores of different heads cannot be compared, so a record says which head gave its score."""
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]

    @property
    def dense_width(self) -> int:
        return len(self._weights) - BUCKETS

    def score(self, encoded: Encoded) -> float:
        dense, buckets = self._weights[:-BUCKETS], self._weights[-BUCKETS:]
        score = dense @ encoded.dense + buckets[encoded.buckets].sum() / np.sqrt(len(encoded.buckets)) + self.bias
        return round(float(np.clip(score, -LIMIT, LIMIT)), 4)

    @cached_property
    def _weights(self) -> Floats:
        return np.frombuffer(self.weights, "<f4")
