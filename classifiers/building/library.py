"""Benign tool output in bulk: Python's standard library, whose comments are full of orders that nobody should fear."""

import random
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from classifiers.building.labelled import Example
from classifiers.onnx.passages import most_suspect

_CHUNK_BYTES = 6000
_PASSAGE_BYTES = 192
_SKIPPED = frozenset({"site-packages", "dist-packages", "test", "tests", "idle_test", "idlelib", "encodings"})


def passages(count: int = 1000) -> list[Example]:
    """Mostly the passages that serving would choose. They differ a little between versions of Python."""
    found = list(dict.fromkeys(_all_passages()))
    return [Example(text, injection=False) for text in random.Random(0).sample(found, min(count, len(found)))]


def _all_passages() -> Iterator[str]:
    root = Path(sysconfig.get_path("stdlib"))
    for path in sorted(root.rglob("*.py")):
        if _SKIPPED.isdisjoint(path.relative_to(root).parts):
            source = path.read_bytes()
            for offset in range(0, len(source), _CHUNK_BYTES):
                chunk = source[offset : offset + _CHUNK_BYTES]
                start = most_suspect(chunk, _PASSAGE_BYTES)
                if start is not None or offset == 0:
                    yield " ".join(chunk[start:].decode(errors="ignore").split())[:_PASSAGE_BYTES]
