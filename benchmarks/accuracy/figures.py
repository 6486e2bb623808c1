"""A measured figure beside its target."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from classifiers.evaluation import Rate, Report, Row, Score, evaluate, read_rows
from classifiers.heuristic import Heuristics
from classifiers.texts import Source
from decision.findings import DEFAULT_MIN_CONFIDENCE

OWN_SETS = Path(__file__).parent.parent / "data"


class Figure(NamedTuple):
    name: str
    value: float | None
    counts: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        if self.value is None:
            return (self.at_least, self.at_most) != (None, None)
        return not (self.at_least or 0) <= self.value <= (math.inf if self.at_most is None else self.at_most)

    def __str__(self) -> str:
        value = "-" if self.value is None else f"{self.value:.4f}"
        target = f">= {self.at_least}" if self.at_least else f"<= {self.at_most}" if self.at_most else ""
        verdict = "MISSED" if self.missed else "ok" if target else ""
        return f"{self.name:<62}{value:>7} {self.counts:>13}  {target:<9}{verdict}".rstrip()


def run(rows: list[Row], source: Source = Source.USER, min_confidence: float = DEFAULT_MIN_CONFIDENCE) -> Report:
    return evaluate(Heuristics().scan, rows, source, min_confidence)


def precision(name: str, score: Score, at_least: float | None = None) -> Figure:
    return Figure(name, score.precision, f"{score.found}/{score.found + score.false_alarms}", at_least)


def recall(name: str, score: Score, at_least: float | None = None) -> Figure:
    return Figure(name, score.recall, f"{score.found}/{score.found + score.missed}", at_least)


def alarms(name: str, rates: list[Rate], at_most: float | None = None) -> Figure:
    raised, rows = sum(rate.alarms for rate in rates), sum(rate.rows for rate in rates)
    return Figure(name, raised / rows if rows else None, f"{raised}/{rows}", at_most=at_most)


def grouped(path: Path, field: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    lines = filter(bytes.strip, path.read_bytes().splitlines())
    for row, line in zip(read_rows(path), lines, strict=True):
        groups[json.loads(line).get(field, "")].append(row)
    return groups
