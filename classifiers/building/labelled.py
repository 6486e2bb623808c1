"""Labelled texts, and a user's JSONL file of them."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from classifiers.interface import SetupError
from classifiers.jsonl import json_lines

# The fewest rows of a label that leave some to learn from and one to test on.
MIN_ROWS = 5
# A row takes up to 200 KB of memory in training.
_MAX_ROWS = 20_000
_MAX_LABELS = 64

_Name = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]{0,62}\Z")]


class Example(msgspec.Struct, frozen=True):
    """A label that is left out is unknown, not negative."""

    text: str
    task: str | None = None
    complexity: str | None = None
    sensitivity: str | None = None
    injection: bool | None = None

    def label(self, head: str) -> str | None:
        if head == "risk":
            return None if self.injection is None else str(self.injection).lower()
        return {"task": self.task, "complexity": self.complexity, "sensitivity": self.sensitivity}[head]


HEADS = ("task", "complexity", "sensitivity", "risk")


class _Row(msgspec.Struct):
    text: str
    # `label` is the task's name in the files of `routedctl eval`.
    label: _Name | None = None
    task: _Name | None = None
    complexity: Literal["low", "medium", "high"] | None = None
    sensitivity: _Name | None = None
    injection: bool | None = None


def read_examples(path: Path) -> list[Example]:
    """Raises `SetupError`, with a message that says where and never quotes a text."""
    examples: dict[str, Example] = {}
    for where, value in json_lines(path, SetupError):
        _add(examples, _example(value, where), where)
        if len(examples) > _MAX_ROWS:
            raise SetupError(f"{path}: holds more than {_MAX_ROWS:,} rows; train on a sample")
    _check(examples.values(), path)
    return [examples[text] for text in sorted(examples)]


def _add(examples: dict[str, Example], example: Example, where: str) -> None:
    """A text counts once, so that it cannot be both trained on and held out."""
    earlier = examples.get(example.text, example)
    pairs = list(zip(msgspec.structs.astuple(earlier), msgspec.structs.astuple(example), strict=True))
    if any(None not in pair and pair[0] != pair[1] for pair in pairs):
        raise SetupError(f"{where}: an earlier row gives the same text another label")
    examples[example.text] = Example(*(new if old is None else old for old, new in pairs))


def _example(value: object, where: str) -> Example:
    try:
        row = msgspec.convert(value, _Row)
    except msgspec.ValidationError as error:
        raise SetupError(f"{where}: {_explained(str(error))}") from None
    except UnicodeError:
        raise SetupError(f"{where}: a field's name or label holds half a character") from None
    if not row.text.strip():
        raise SetupError(f"{where}: `text` is empty")
    if row.task and row.label and row.task != row.label:
        raise SetupError(f"{where}: `task` and `label` both name the task, and differ")
    example = Example(row.text.strip(), row.task or row.label, row.complexity, row.sensitivity, row.injection)
    if not any(map(example.label, HEADS)):
        raise SetupError(f"{where}: has no label; give any of `label`, `complexity`, `sensitivity` and `injection`")
    return example


def _explained(problem: str) -> str:
    if problem.endswith("`$.complexity`"):
        return "`complexity` must be low, medium or high"
    if "matching regex" in problem:
        return f"{problem.rpartition(' at ')[2].replace('$.', '')} must be one word of letters, digits, `.`, `_` or `-`"
    return problem


def _check(examples: Collection[Example], path: Path) -> None:
    if not examples:
        raise SetupError(f"{path}: holds no rows")
    for head in HEADS:
        counts = Counter(filter(None, (example.label(head) for example in examples)))
        field = "injection" if head == "risk" else head
        if len(counts) == 1:
            raise SetupError(f"{path}: every {field} label is `{next(iter(counts))}`; add rows with another")
        if len(counts) > _MAX_LABELS:
            raise SetupError(f"{path}: has {len(counts)} different {field} labels; the limit is {_MAX_LABELS}")
        if rare := [f"`{label}` has {count}" for label, count in sorted(counts.items()) if count < MIN_ROWS]:
            raise SetupError(f"{path}: each {field} label needs {MIN_ROWS} different rows, but {', '.join(rare)}")
