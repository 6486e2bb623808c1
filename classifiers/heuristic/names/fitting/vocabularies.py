"""What two multilingual language models know of single words. Only their vocabularies and input embeddings are read."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from statistics import fmean
from typing import NamedTuple

import numpy as np
from safetensors import safe_open
from sklearn.linear_model import LogisticRegression

from classifiers import artifacts
from classifiers.heuristic.names.candidates import UPPER

# The repository, the digests of its tokenizer and weights, and the tensor of the embeddings.
_MODELS = (
    (
        "google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
        "f4a4d5bf7301717e261fafbe26e1eb967f6ba4cb3ae0ab7a29f4642ec229f386",
        "876f584f15ebf14887dec17539c114bb99a032e96b9e72507a51c41e205337fc",
        "bert.embeddings.word_embeddings.weight",
    ),
    (
        "FacebookAI/xlm-roberta-base@e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
        "a898ea75433890f6610f4e470b8ebeb0c21dce5c8dd61f892eb09eb5919d2e2c",
        "6fd4797bc397c3b8b55d6bb5740366b57e6a3ce91c04c77f22aafc0c128e6feb",
        "roberta.embeddings.word_embeddings.weight",
    ),
)


class Known(NamedTuple):
    # Of the word with a capital and without: its best place in a vocabulary, from 0 for the commonest to 1.
    capitalised: float
    lower: float
    # For each list: the chance that a word whose embedding is like this one's is on it. Empty if it has no capital.
    chances: dict[str, float]


def known_words(lists: Mapping[str, Set[str]]) -> dict[str, Known]:
    """By the word in lower case, as in the lists. A probe learns each list, and so tells of the words that it lacks."""
    places: dict[str, float] = defaultdict(lambda: math.inf)
    chances: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for repository, tokenizer, weights, tensor in _MODELS:
        described = json.loads(artifacts.read(f"hf://{repository}/tokenizer.json@sha256:{tokenizer}"))
        rows = {}
        for word, row, place in _whole_words(described["model"]["vocab"]):
            places[word] = min(places[word], place)
            if word.istitle():
                rows[word.lower()] = row
        with safe_open(artifacts.fetch(f"hf://{repository}/model.safetensors@sha256:{weights}"), "numpy") as file:
            embeddings = file.get_tensor(tensor)[list(rows.values())]
        embeddings = (embeddings - embeddings.mean(axis=0)) / embeddings.std(axis=0)
        for name, listed in lists.items():
            probe = LogisticRegression(C=0.002, max_iter=200).fit(
                embeddings, np.array([word in listed for word in rows])
            )
            for word, chance in zip(rows, probe.predict_proba(embeddings)[:, 1], strict=True):
                chances[word][name].append(chance)
    return {
        word: Known(places[word.title()], places[word], {name: fmean(each) for name, each in chances[word].items()})
        for word in sorted({word.lower() for word in places})
    }


def _whole_words(vocabulary: dict[str, int] | list[tuple[str, float]]) -> Iterator[tuple[str, int, float]]:
    if isinstance(vocabulary, dict):  # WordPiece, from common to rare
        pieces = [(piece, row, row / len(vocabulary)) for piece, row in vocabulary.items()]
    else:  # SentencePiece, with the logarithm of each piece's chance
        ranked = sorted(enumerate(vocabulary), key=lambda each: -each[1][1])
        pieces = [(piece[1:], row, at / len(ranked)) for at, (row, (piece, _)) in enumerate(ranked) if piece[0] == "▁"]
    for word, row, place in pieces:
        if len(word) > 1 and word.isalpha() and word[0].upper() in UPPER and (word.istitle() or word.islower()):
            yield word, row, place
