"""`python -m classifiers.building` trains the built-in heads and saves them."""

import sys

from classifiers.building.corpus import examples
from classifiers.building.encoder import Encoder
from classifiers.building.fitting import Recipe, fit
from classifiers.building.heads import BUILT_IN, RISK_LABELS, Head, save_heads
from classifiers.building.library import passages
from decision.vocabulary import TASKS, Complexity

_HEADS = {
    "task": (TASKS, Recipe(epochs=10)),
    "complexity": (tuple(level.value for level in Complexity), Recipe(hidden=32, epochs=5)),
    "risk": (RISK_LABELS, Recipe(dropout=0.3)),
}
# In logits. Injections are far rarer in traffic than in training, and a false alarm can block a request.
_RISK_CAUTION = 0.7


def _progress(step: str, done: int, total: int | None) -> None:
    if done == total:
        print(f"{step}: {done:,}", file=sys.stderr)


def main() -> None:
    rows = [*examples(), *passages()]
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
