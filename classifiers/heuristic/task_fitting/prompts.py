"""The prompts to fit on: the model classifier's, and those in `prompts/`, where `$TEXT` stands for pasted material."""

import random
from collections.abc import Iterator
from importlib.resources import files

from classifiers.building.corpus import examples
from classifiers.heuristic.task_words import TASKS

_LAYOUTS = (
    "{ask}\n\n{material}", "{ask}:\n{material}", "{ask}: {material}", "{material}\n\n{ask}", '{ask}: "{material}"',
    "{material} {ask}", "{ask} {material}",
)  # fmt: skip
_SETUPS = ("Here is one for you:\n", "Help me with this one: ", "I am stuck on this.\n\n", "Eine Frage an dich:\n")


def labelled_prompts() -> Iterator[tuple[str, str]]:
    chance = random.Random(0)
    yield from ((example.text, example.task) for example in examples() if example.task)
    prose = _lines("classifiers.building", "prose")
    for task in TASKS:
        for line in _lines("classifiers.heuristic.task_fitting", task):
            ask, slot, _ = line.partition(" $TEXT")
            if slot:
                for layout in _LAYOUTS:
                    stop = "." if layout.startswith("{ask} ") and not ask.endswith("?") else ""
                    yield layout.format(ask=ask + stop, material=chance.choice(prose)), task
            else:
                yield from ((text, task) for text in (ask, ask, ask.rstrip("?. "), chance.choice(_SETUPS) + ask))


def _lines(package: str, name: str) -> list[str]:
    text = (files(package) / "prompts" / f"{name}.txt").read_text("utf-8")
    return [line.replace("\\n", "\n") for line in text.splitlines()]
