"""`python -m classifiers.building` trains the built-in heads and saves them, in about three minutes of CPU.

The shipped heads were trained with Python 3.11, whose standard library supplies the benign tool output.
"""

import random
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from classifiers.building.corpus import counterexamples, examples
from classifiers.building.encoder import Encoder
from classifiers.building.fitting import Recipe, fit
from classifiers.building.heads import BUILT_IN, RISK_LABELS, Head, save_heads
from classifiers.building.labelled import Example
from classifiers.heuristic.task_fitting.prompts import labelled_prompts
from classifiers.onnx.passages import most_suspect
from decision.vocabulary import TASKS, Complexity

_HEADS = {
    "task": (TASKS, Recipe(epochs=10)),
    "complexity": (tuple(level.value for level in Complexity), Recipe(hidden=32, epochs=5)),
    "risk": (RISK_LABELS, Recipe(dropout=0.3)),
}
# In logits. Injections are far rarer in traffic than in training, and a false alarm can block a request.
_RISK_CAUTION = 0.7
_CHUNK_BYTES = 6000
_PASSAGE_BYTES = 192
_SKIPPED = frozenset({"site-packages", "dist-packages", "test", "tests", "idle_test", "idlelib", "encodings"})


def _progress(step: str, done: int, total: int | None) -> None:
    if done == total:
        print(f"{step}: {done:,}", file=sys.stderr)


def _library_passages(count: int = 1000) -> list[Example]:
    """Benign tool output from Python's standard library, whose comments are full of harmless orders.

    Most are the passages that serving would choose. They differ a little between versions of Python.
    """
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


def training_rows() -> list[Example]:
    rows = [*examples(), *counterexamples(), *_library_passages()]
    known = {row.text for row in rows}
    of_the_rules = dict(labelled_prompts())
    return rows + [Example(text, task, injection=False) for text, task in of_the_rules.items() if text not in known]


def main() -> None:
    rows = training_rows()
    states = Encoder.download(_progress).read([row.text for row in rows], _progress)
    heads = {}
    for name, (labels, recipe) in _HEADS.items():
        known = [
            (text, labels.index(label)) for text, row in zip(states, rows, strict=True) if (label := row.label(name))
        ]
        heads[name] = Head(labels, fit([text for text, _ in known], [column for _, column in known], recipe))
        print(f"Trained {name} on {len(known):,} rows", file=sys.stderr)
    heads["risk"].weights.label_bias[RISK_LABELS.index("true")] -= _RISK_CAUTION
    save_heads(heads)
    print(f"Wrote {BUILT_IN}")


if __name__ == "__main__":
    main()
