"""Logistic regression on top of the rules' scores, so that the weights learn only what the rules miss."""

import numpy as np
from numpy.typing import NDArray

from classifiers.heuristic.task_evidence import Evidence, evidence_in
from classifiers.heuristic.task_fitting.prompts import labelled_prompts
from classifiers.heuristic.task_words import ALONE, LAYOUTS, OUTER, TABLE, TASKS, UNIT, Features, share_of

Key = tuple[bytes, bytes]
_SHARED = b"shared"
# Forms occur in every prompt, so they are held closer to zero than stems.
_FORM_SCALE = 0.5
# Above 1, the rules are trusted more than the prompts alone would suggest.
_SHARPNESS = 2.5
_PENALTY = 0.3
# Most prompts in real traffic are chat, and far more varied than any that were written for fitting.
_CHAT_MARGIN = 0.5
_LEAST_WEIGHT = 0.3
_STEPS = 120


def _inputs(features: Features | None) -> list[tuple[Key, float]]:
    """A stem has a weight for its layout and one for all, so that each layout learns from the others."""
    if features is None:
        return []
    return [((features.layout, form), _FORM_SCALE) for form in features.forms] + [
        ((where, stem), share_of(stems) / 100)
        for layout, stems in ((features.layout, features.stems), (OUTER, features.outer_stems))
        for stem in sorted(stems)
        if not stem[:1].isdigit()
        for where in (layout, _SHARED)
    ]


def _chances(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    odds = np.exp(scores)
    chances: NDArray[np.float64] = odds / odds.sum(axis=0)
    return chances


def fit(rows: list[tuple[Evidence, str]]) -> dict[Key, NDArray[np.float64]]:
    keys: dict[Key, int] = {}
    cells = [
        (row, keys.setdefault(key, len(keys)), value)
        for row, (evidence, _) in enumerate(rows)
        for key, value in _inputs(evidence.features)
    ]
    at_row, at_key, values = map(np.array, zip(*cells, strict=True))
    rules = np.array([evidence.scores for evidence, _ in rows]).T.copy()
    wanted = np.array([[label == task for _, label in rows] for task in TASKS])
    weights, speed, size = np.zeros((3, len(TASKS), len(keys)))
    for step in range(_STEPS):  # Adam
        fitted = np.array([np.bincount(at_row, each[at_key] * values, len(rows)) for each in weights])
        errors = _chances(_SHARPNESS * (rules + fitted)) - wanted
        slope = np.array([np.bincount(at_key, each[at_row] * values) for each in errors]) + _PENALTY * weights
        speed, size = 0.9 * speed + 0.1 * slope, 0.99 * size + 0.01 * slope**2
        weights -= 0.1 * (1 - step / _STEPS) * speed / (np.sqrt(size) + 1e-8)
    return {key: weights[:, index] for key, index in keys.items()}


def table(weights: dict[Key, NDArray[np.float64]]) -> str:
    lines = ["\t".join(("layout", "feature", *TASKS))]
    nothing = np.zeros(len(TASKS))
    for layout in LAYOUTS:
        for name in sorted({name for _, name in weights}):
            row = weights.get((layout, name), nothing) + weights.get((_SHARED, name), nothing)
            if name.startswith(b"#"):
                row *= _FORM_SCALE
            if (layout, name) == (ALONE, b"#any"):
                row[TASKS.index("chat")] += _CHAT_MARGIN
            if np.abs(row).max() >= _LEAST_WEIGHT or (name.startswith(b"#") and row.any()):
                lines.append("\t".join((layout.decode(), name.decode(), *(str(round(each / UNIT)) for each in row))))
    return "\n".join(lines) + "\n"


def main() -> None:
    rows = [(evidence_in(text.strip().encode()), task) for text, task in labelled_prompts()]
    text = table(fit(rows))
    TABLE.write_text(text, "ascii")
    print(f"Fitted {len(text.splitlines()) - 1} rows on {len(rows)} prompts: {TABLE}")


if __name__ == "__main__":
    main()
