"""One run of training: hold some examples out, fit, measure, and write the files."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from classifiers.artifacts import pinned_uri
from classifiers.learned.difficulty import DifficultyHead
from classifiers.learned.encoder import EncoderFiles
from classifiers.learned.training.examples import Example, TrainingError, split
from classifiers.learned.training.plot import plot
from classifiers.learned.training.report import Report, evaluate
from classifiers.learned.training.trainer import train
from decision.snapshot import Snapshot
from decision.value import Value

MIN_EXAMPLES = 20


class Lessons(NamedTuple):
    examples: Sequence[Example]
    # Why other rows or records were left out, and how many.
    skipped: Mapping[str, int]
    difficulty: EncoderFiles | DifficultyHead | None


class Result(Value, frozen=True):
    uri: str
    calibration: dict[str, float]
    layout: str
    trained_on: int
    skipped: dict[str, int]
    plot: str
    report: Report


def train_and_save(snapshot: Snapshot, lessons: Lessons, layout: str, held_out: float, seed: int, out: Path) -> Result:
    """The model that is written is the one that was measured. Raises `TrainingError` and `OSError`."""
    if (count := len(lessons.examples)) < MIN_EXAMPLES:
        left_out = "".join(f"; left out {number:,}: {cause}" for cause, number in lessons.skipped.items())
        raise TrainingError(f"there are {count} examples, and training takes at least {MIN_EXAMPLES}{left_out}")
    out.mkdir(parents=True, exist_ok=True)
    seen, unseen = split(lessons.examples, held_out, seed)
    trained = train(snapshot, seen, layout, lessons.difficulty)
    tiers = [snapshot.tiers[name] for name in sorted({name for each in lessons.examples for name in each.outcomes})]
    report = evaluate(trained.predictor(snapshot), snapshot, unseen, tiers)

    # Named by its content: a profile that pins an earlier model in this folder keeps working.
    model, picture = out / f"router-{hashlib.sha256(trained.model).hexdigest()[:12]}.onnx", out / "cost-quality.svg"
    model.write_bytes(trained.model)
    picture.write_text(plot(report), encoding="utf-8")
    calibration = trained.calibration._asdict()
    result = Result(pinned_uri(model), calibration, layout, len(seen), dict(lessons.skipped), str(picture), report)
    (out / "report.json").write_bytes(msgspec.json.format(msgspec.json.encode(result), indent=2) + b"\n")
    return result
