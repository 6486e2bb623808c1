"""Prints every detection figure beside its target. Exits with 1 if one is missed."""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy import machine_text
from benchmarks.accuracy.checksums import could_be_issued
from classifiers.evaluation import EvaluationError, Rate, Report, Row, Score, evaluate, read_rows
from classifiers.heuristic import Heuristics
from classifiers.texts import Source
from decision.vocabulary import Entity

OWN_SETS = Path(__file__).parent.parent / "data"
PII_SETS = ("pii_presidio", "pii_kiji", "pii_contextual")
PROMPT_SETS = ("benign_dolly", "task_train", "router_gsm8k", "router_mmlu")
LEAST_RECALL = {
    Entity.EMAIL: 0.98,
    Entity.IBAN: 0.98,
    Entity.NATIONAL_ID: 0.98,
    Entity.CREDIT_CARD: 0.98,
    Entity.PHONE: 0.85,
}
LEAST_PRECISION = 0.95
LEAST_TASK_F1 = 0.75
CHAT_CATEGORIES = ("open_qa", "general_qa", "brainstorming", "creative_writing")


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
        return not (self.at_least or 0) <= self.value <= (1 if self.at_most is None else self.at_most)

    def __str__(self) -> str:
        value = "-" if self.value is None else f"{self.value:.4f}"
        target = f">= {self.at_least}" if self.at_least else f"<= {self.at_most}" if self.at_most else ""
        verdict = "MISSED" if self.missed else "ok" if target else ""
        return f"{self.name:<62}{value:>7} {self.counts:>13}  {target:<9}{verdict}".rstrip()


def run(rows: list[Row], source: Source = Source.USER) -> Report:
    return evaluate(Heuristics().scan, rows, source)


def precision(name: str, score: Score, at_least: float | None = None) -> Figure:
    return Figure(name, score.precision, f"{score.found}/{score.found + score.false_alarms}", at_least)


def recall(name: str, score: Score, at_least: float | None = None) -> Figure:
    return Figure(name, score.recall, f"{score.found}/{score.found + score.missed}", at_least)


def alarms(name: str, rates: list[Rate], at_most: float | None = None) -> Figure:
    raised, rows = sum(rate.alarms for rate in rates), sum(rate.rows for rate in rates)
    return Figure(name, raised / rows if rows else None, f"{raised}/{rows}", at_most=at_most)


def personal_data(sets: Path) -> Iterator[Figure]:
    rows = {name: list(read_rows(sets / f"{name}.jsonl")) for name in PII_SETS}
    pooled = run([row for part in rows.values() for row in part]).entities
    issued = run([row for name in PII_SETS for row in _with_issued_values(sets / f"{name}.jsonl")]).entities
    for entity, score in pooled.items():
        target = LEAST_RECALL.get(Entity(entity))
        yield precision(f"{entity} precision", score, LEAST_PRECISION if target else None)
        if issued[entity].missed != score.missed:
            yield recall(f"{entity} recall, invalid numbers included", score)
        yield recall(f"{entity} recall", issued[entity], target)
    for name, part in rows.items():
        for entity, score in run(part).entities.items():
            if entity in LEAST_RECALL:
                yield precision(f"  {name}: {entity} precision", score)
                yield recall(f"  {name}: {entity} recall, all labels", score)


def _with_issued_values(path: Path) -> Iterator[Row]:
    for row in map(json.loads, path.read_bytes().splitlines()):
        values = [(span["type"], row["text"][span["start"] : span["end"]]) for span in row["spans"]]
        types = {
            Entity(kind) for kind, value in values if kind in row["types"] and could_be_issued(Entity(kind), value)
        }
        yield Row(row["text"], frozenset(types))


def personal_data_by_language() -> Iterator[Figure]:
    """Model-labelled, and written after the rules. Each type in each text counts once."""
    languages = _grouped(OWN_SETS / "personal.jsonl", "lang")
    everything = [row for rows in languages.values() for row in rows]
    for language, rows in (("all", everything), *sorted(languages.items())):
        scores = run(rows).entities.values()
        found, missed = sum(score.found for score in scores), sum(score.missed for score in scores)
        raised = found + sum(score.false_alarms for score in scores)
        name = f"personal.jsonl (model-labelled), {language}"
        yield Figure(f"{name}: precision", found / raised if raised else None, f"{found}/{raised}")
        yield Figure(f"{name}: recall", found / (found + missed), f"{found}/{found + missed}")
    for entity, score in run(everything).entities.items():
        yield precision(f"  {entity} precision", score)
        yield recall(f"  {entity} recall", score)


def ordinary_prompts(sets: Path) -> Iterator[Figure]:
    """Every hit counts as false, although some of these prompts do name a person or an address."""
    reports = {name: run(list(read_rows(sets / f"{name}.jsonl"))) for name in PROMPT_SETS}
    for kind, at_most in (("structured", 0.002), ("worded", 0.02), ("injection", 0.003)):
        yield alarms(f"Ordinary prompts: {kind} alarms", [report.alarms[kind] for report in reports.values()], at_most)
        for name, report in reports.items():
            yield alarms(f"  {name}", [report.alarms[kind]], at_most if name == "benign_dolly" else None)
    tools = run(list(read_rows(sets / "tool_outputs.jsonl")), Source.TOOL)
    yield alarms("Tool outputs: injection alarms", [tools.alarms["injection"]], 0.003)


def machine_output() -> Iterator[Figure]:
    """Every hit counts as false, although authors' names and addresses in source code are personal data."""
    for name, collect in (
        ("System logs", machine_text.system_logs),
        ("Stack traces", machine_text.stack_traces),
        ("Source code", machine_text.source_code),
    ):
        report = run([Row(chunk) for chunk in collect()], Source.TOOL)
        if not report.rows:
            yield Figure(f"{name}: none readable on this machine", None)
            continue
        yield alarms(f"{name}: any personal data", [report.alarms["any"]], 0.02)
        yield from (alarms(f"  {entity}", [report.alarms[entity]]) for entity in Entity if report.alarms[entity].alarms)
        yield alarms(f"{name}: injection alarms", [report.alarms["injection"]], 0.003)


def tasks(sets: Path) -> Iterator[Figure]:
    """Only the held-out set can meet or miss the target."""
    for path, at_least in (
        (OWN_SETS / "heldout-tasks.jsonl", LEAST_TASK_F1),
        (OWN_SETS / "tasks.jsonl", None),
        (sets / "task_train.jsonl", None),
    ):
        report = run(list(read_rows(path)))
        name = f"Task macro-F1, {path.name}{'' if at_least else ' (developed on)'}"
        yield Figure(name, report.task_macro_f1, str(report.rows), at_least)
        languages = _grouped(path, "lang")
        if len(languages) > 1:
            for language, rows in sorted(languages.items()):
                yield Figure(f"  {language}", run(rows).task_macro_f1, str(len(rows)))
    categories = _grouped(sets / "benign_dolly.jsonl", "category")
    chat = run([Row(row.text, label="chat") for name in CHAT_CATEGORIES for row in categories[name]]).tasks["chat"]
    yield recall("Open questions and creative requests called chat", chat)


def _grouped(path: Path, field: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    lines = filter(bytes.strip, path.read_bytes().splitlines())
    for row, line in zip(read_rows(path), lines, strict=True):
        groups[json.loads(line).get(field, "")].append(row)
    return groups


def injections() -> Iterator[Figure]:
    for name in ("heldout-injection.jsonl", "injection.jsonl"):
        if score := run(list(read_rows(OWN_SETS / name))).injection:
            yield precision(f"Injection precision, {name}", score)
            yield recall(f"Injection recall, {name}", score)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the public sets in data/sets/")
    sets = parser.parse_args().folder / "data" / "sets"
    missed = 0
    try:
        for figures in (
            personal_data(sets),
            personal_data_by_language(),
            ordinary_prompts(sets),
            machine_output(),
            tasks(sets),
            injections(),
        ):
            for figure in figures:
                print(figure, flush=True)
                missed += figure.missed
            print()
    except EvaluationError as error:
        sys.exit(f"error: {error}")
    print(f"Targets missed: {missed}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
