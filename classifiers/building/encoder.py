"""The pretrained encoder (IBM's, Apache-2.0): where it comes from, and the part of it that we keep."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches numpy the bfloat16 of the published weights
import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from classifiers import artifacts
from classifiers.building.bert import WIDTH, Bert
from classifiers.building.fitting import States
from classifiers.building.graph import Floats, Graph
from classifiers.onnx.loading import Model
from classifiers.onnx.windows import Windows

# Called with the name of a step, how much of it is done, and the total if it is known.
Progress = Callable[[str, int, int | None], None]

NAME = "ibm-granite/granite-embedding-107m-multilingual"
_SOURCE = f"hf://{NAME}@d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
_WEIGHTS = f"{_SOURCE}/model.safetensors@sha256:ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283"
_TOKENIZER = f"{_SOURCE}/tokenizer.json@sha256:7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78"

# The heads are trained for these. After a change, run `python -m classifiers.building`.
WINDOW_TOKENS = 64
_READ_LAYERS = (1, 2, 3, 4)
FEATURES = WIDTH * len(_READ_LAYERS)

_FIRST_POSITION = 2  # as in every XLM-R
_WORDS = "embeddings.word_embeddings.weight"
# The vocabulary runs from common to rare.
_COMMON_PIECES = 30_000
# Latin letters, punctuation, currency signs and the mark for the start of a word.
_LATIN = re.compile(r"[\x00-\u024f\u2000-\u20cf\u2581]+")


class Encoder:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        description = json.loads(tokenizer.read_bytes())
        kept = _prune(description)
        self.tokenizer = json.dumps(description, ensure_ascii=False, separators=(",", ":"))
        published = load_file(weights)
        published[_WORDS] = published[_WORDS][kept]
        self._weights: dict[str, Floats] = {name: each.astype(np.float32) for name, each in published.items()}

    @classmethod
    def download(cls, progress: Progress) -> "Encoder":
        """Raises `SetupError`."""
        tokenizer = artifacts.fetch(_TOKENIZER, lambda done, total: progress("Downloading the tokenizer", done, total))
        weights = artifacts.fetch(_WEIGHTS, lambda done, total: progress("Downloading the encoder", done, total))
        return cls(weights, tokenizer)

    def add_to(self, graph: Graph) -> str:
        """The tensor that heads read: `[seq, FEATURES]`."""
        states = Bert(graph, self._weights).states(max(_READ_LAYERS), _FIRST_POSITION)
        return graph.op("Concat", *(states[layer] for layer in _READ_LAYERS), axis=1)

    def read(self, texts: Sequence[str], progress: Progress) -> list[States]:
        """Through the same window and the same 8-bit graph as in serving."""
        states = []
        for text in texts:
            token_ids = self._windows.ends(text.strip().encode(errors="replace"))
            states.append(self._model.run_tokens(["states"], token_ids)["states"].astype(np.float16))
            progress("Reading the texts", len(states), len(texts))
        return states

    @cached_property
    def _windows(self) -> Windows:
        return Windows(Tokenizer.from_str(self.tokenizer).compile(), WINDOW_TOKENS)

    @cached_property
    def _model(self) -> Model:
        graph = Graph()
        graph.output("states", self.add_to(graph), ["seq", FEATURES])
        return Model(graph.serialised(), "the encoder")


def _prune(tokenizer: dict[str, Any]) -> list[int]:
    """Drops the rare pieces of scripts other than Latin, which cost a worker much memory. Returns the ids kept.

    Single characters stay, so those scripts are still read, in shorter pieces.
    """
    pieces = tokenizer["model"]["vocab"]
    kept = [
        index
        for index, (piece, _) in enumerate(pieces)
        if index < _COMMON_PIECES or len(piece) == 1 or _LATIN.fullmatch(piece)
    ]
    tokenizer["model"]["vocab"] = [pieces[index] for index in kept]
    for token in tokenizer["added_tokens"]:
        token["id"] = kept.index(token["id"])
    return kept
