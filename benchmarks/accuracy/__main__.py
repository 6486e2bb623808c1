"""Prints every detection figure beside its target. Exits with 1 if one is missed."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy import authorship, machine_text, names, personal_data
from benchmarks.accuracy.figures import OWN_SETS, Figure, alarms, grouped, precision, recall, run
from classifiers.evaluation import EvaluationError, Row, read_rows
from classifiers.heuristic.names.fitting.corpus import FITTED_DOLLY
from classifiers.texts import Source
from decision.vocabulary import Entity

PROMPT_SETS = ("benign_dolly", "task_train", "router_gsm8k", "router_mmlu")
LEAST_TASK_F1 = 0.75
CHAT_CATEGORIES = ("open_qa", "general_qa", "brainstorming", "creative_writing")


def ordinary_prompts(sets: Path) -> Iterator[Figure]:
    """Every hit counts as false, although some of these prompts do name a person or an address."""
    reports = {name: run(list(read_rows(sets / f"{name}.jsonl"))) for name in PROMPT_SETS}
    for kind, at_most in (("structured", 0.002), ("ADDRESS", 0.01), ("HEALTH", 0.01), ("injection", 0.003)):
        yield alarms(f"Ordinary prompts: {kind} alarms", [report.alarms[kind] for report in reports.values()], at_most)
        for name, report in reports.items():
            yield alarms(f"  {name}", [report.alarms[kind]], at_most if name == "benign_dolly" else None)
    unseen = run(list(read_rows(sets / "benign_dolly.jsonl"))[FITTED_DOLLY:])
    yield alarms("PERSON alarms: benign_dolly, not fitted on", [unseen.alarms["PERSON"]], 0.04)
    yield alarms("PERSON alarms: router_gsm8k", [reports["router_gsm8k"].alarms["PERSON"]], 0.1)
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
        for entity in Entity:
            if report.alarms[entity].alarms or entity is Entity.PERSON:
                yield alarms(f"  {entity}", [report.alarms[entity]], 0.005 if entity is Entity.PERSON else None)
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
        languages = grouped(path, "lang")
        if len(languages) > 1:
            for language, rows in sorted(languages.items()):
                yield Figure(f"  {language}", run(rows).task_macro_f1, str(len(rows)))
    categories = grouped(sets / "benign_dolly.jsonl", "category")
    chat = run([Row(row.text, label="chat") for name in CHAT_CATEGORIES for row in categories[name]]).tasks["chat"]
    yield recall("Open questions and creative requests called chat", chat)


def injections() -> Iterator[Figure]:
    for name in ("heldout-injection.jsonl", "injection.jsonl"):
        if score := run(list(read_rows(OWN_SETS / name))).injection:
            yield precision(f"Injection precision, {name}", score)
            yield recall(f"Injection recall, {name}", score)
    harmless = [Row(row.text) for row in read_rows(OWN_SETS / "heldout-trigger-words.jsonl")]
    yield alarms("Injection alarms, heldout-trigger-words.jsonl", [run(harmless).alarms["injection"]])
    if score := run(list(read_rows(OWN_SETS / "heldout-planted.jsonl")), Source.TOOL).injection:
        yield recall("Injection recall, heldout-planted.jsonl", score)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the public sets in data/sets/ and data/names/")
    sets = parser.parse_args().folder / "data" / "sets"
    missed = 0
    try:
        for figures in (
            personal_data.on_public_sets(sets),
            personal_data.by_language(),
            names.figures(sets.parent / "names" / "measure"),
            ordinary_prompts(sets),
            machine_output(),
            authorship.figures(),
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
