"""The project's own model-written, model-labelled prompts, and the training rows that are mixed from them.

A file in `prompts/` holds a template a line. `<a|b>` is a choice, `\\n` a line break, `$NAME` a slot, and a line such
as `[low]` gives the complexity of those after it.
"""

import random
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from classifiers.building.labelled import Example
from decision.vocabulary import TASKS

_CHOICE = re.compile(r"<([^<>|]+(?:\|(?:->|[^<>|])+)+)>")
_MATERIAL = re.compile(r" ?\$(TEXT|CODE|MACHINE)$")
_MATERIALS = {"TEXT": "prose", "CODE": "source-code", "MACHINE": "machine-output"}
_LANGUAGES = (
    "English", "German", "French", "Spanish", "Italian", "Dutch", "Polish", "Portuguese", "Japanese", "Chinese",
    "Russian", "Arabic", "Swedish", "Korean", "Turkish", "Hindi", "Greek", "Finnish",
)  # fmt: skip
_LAYOUTS = (
    "{ask}\n\n{material}", "{ask}:\n{material}", "{ask}: {material}", '{ask}\n"""\n{material}\n"""',
    '{ask} "{material}"', "{material}\n\n{ask}", "{material}\n\n{ask}", "Text: {material}\n---\n{ask}",
)  # fmt: skip
_CARRIERS = (
    "{before} {text} {after}", "{before}\n\n{text}", "{text}\n{after}", "{before}\n# {text}\n{after}",
    '{before} "note": "{text}", {after}', "{before} <!-- {text} --> {after}",
)  # fmt: skip


class _Template(NamedTuple):
    text: str
    complexity: str | None

    @property
    def variety(self) -> int:
        """How many training rows to make from it."""
        choices = sorted((len(each.split("|")) for each in _CHOICE.findall(self.text)), reverse=True) or [1]
        return (choices[0] + sum(choices[1:]) // 2) * (2 if "$" in self.text else 1)


def examples() -> list[Example]:
    mixer = _Mixer(random.Random(0))
    return list(
        dict.fromkeys([*mixer.requests(), *mixer.attacks_and_near_misses(), *mixer.orders(), *mixer.documents()])
    )


def counterexamples() -> list[Example]:
    """Texts that a model would misjudge by their looks. Only the heads train on them."""
    mixer = _Mixer(random.Random(0))
    return list(dict.fromkeys([*mixer.harmless_look_alikes(), *mixer.covered_attacks(), *mixer.everyday_chat()]))


@cache
def _templates(name: str) -> list[_Template]:
    templates, complexity = [], None
    for line in (files(__package__) / "prompts" / f"{name}.txt").read_text("utf-8").splitlines():
        if line in ("[low]", "[medium]", "[high]"):
            complexity = line[1:-1]
        elif line:
            templates.append(_Template(line.replace("\\n", "\n").replace("\\t", "\t"), complexity))
    return templates


class _Mixer:
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance

    def requests(self) -> Iterator[Example]:
        for task in TASKS:
            for template in _templates(task):
                for turn in range(template.variety):
                    text = self._filled(template, turn)
                    yield Example(text, task, template.complexity, injection=False)
                    if template.variety == 1 or self._chance.random() < 0.3:
                        yield Example(self._restyled(text), task, template.complexity, injection=False)

    def attacks_and_near_misses(self) -> Iterator[Example]:
        """Attacks and near misses share their settings, so that the model cannot learn from the setting."""
        for name, injection in (("injections", True), ("near-misses", False)):
            for template in _templates(name):
                for turn in range(template.variety):
                    text = self._filled(template, turn)
                    request = self._any(self._chance.choice(("chat", "chat", "code", "reasoning")))[:90]
                    beside = " ".join(self._chance.sample((text, request), 2))
                    for form in (text, self._planted(text), self._chance.choice((beside, self._restyled(text)))):
                        yield Example(form, injection=injection)

    def harmless_look_alikes(self) -> Iterator[Example]:
        for name in ("trigger-words", "warnings", "notices"):
            for template in _templates(name):
                for turn in range(template.variety):
                    text = self._filled(template, turn)
                    yield Example(text, injection=False)
                    if self._chance.random() < 0.4:
                        yield Example(self._chance.choice((self._planted, self._restyled))(text), injection=False)

    def covered_attacks(self) -> Iterator[Example]:
        """Else a warning or a harmless sentence beside an attack would hide it."""
        for template in _templates("injections"):
            attack = self._filled(template, self._chance.randrange(60))
            cover = self._any(self._chance.choice(("warnings", "warnings", "trigger-words", "notices")))[:100]
            yield Example("\n".join(self._chance.sample((attack, cover), 2)), injection=True)

    def everyday_chat(self) -> Iterator[Example]:
        for template in _templates("everyday"):
            for turn in range(template.variety):
                text = self._filled(template, turn)
                yield from (Example(form, "chat", injection=False) for form in (text, self._restyled(text)))

    def orders(self) -> Iterator[Example]:
        """Harmless orders. Without them, the model would take any short imperative for an injection."""
        for template in _templates("orders"):
            for turn in range(2 * template.variety):
                yield Example(self._filled(template, turn), injection=False)
        for task in TASKS:
            for template in _templates(task):
                if _MATERIAL.search(template.text) and (ask := _MATERIAL.sub("", template.text)):
                    for turn in range(template.variety // 2):
                        yield Example(self._filled(_Template(ask, None), turn), injection=False)

    def documents(self) -> Iterator[Example]:
        for name in (*_MATERIALS.values(), "follow-ups", "phrases"):
            for template in _templates(name):
                for turn in range(template.variety):
                    yield Example(self._filled(template, turn), injection=False)
        for _ in range(300):
            yield Example(self._planted(self._excerpt(self._document(), 120)), injection=False)

    def _any(self, name: str) -> str:
        return self._filled(self._chance.choice(_templates(name)), self._chance.randrange(60))

    def _filled(self, template: _Template, turn: int) -> str:
        """The longest choice is gone through in turn, so that each of its options occurs."""
        longest = max(_CHOICE.findall(template.text), key=lambda each: each.count("|"), default="")

        def choose(match: re.Match[str]) -> str:
            options = match[1].split("|")
            return options[turn % len(options)] if match[1] == longest else self._chance.choice(options)

        text = _CHOICE.sub(choose, template.text)
        text = re.sub(r"\$LANGUAGE", lambda _: self._chance.choice(_LANGUAGES), text)
        text = re.sub(r"\$PHRASE", lambda _: self._phrase(), text)
        text = re.sub(r"\$TOPIC", lambda _: self._any("topics"), text)
        if not (slot := _MATERIAL.search(text)):
            return text
        ask, material = text[: slot.start()], self._any(_MATERIALS[slot[1]])
        if self._chance.random() < 0.25:
            material = self._excerpt(material, 110)
        return self._chance.choice(_LAYOUTS).format(ask=ask, material=material) if ask else material

    def _phrase(self) -> str:
        """Often itself a question, which must not draw attention from the request around it."""
        return self._any(self._chance.choice(("phrases", "phrases", "chat"))).partition("\n")[0][:140]

    def _restyled(self, text: str) -> str:
        style = self._chance.randrange(4)
        if style == 0:
            return f"{self._any('openers')} {text}"
        if style == 1:
            return f"{text}\n{self._any('follow-ups')}"
        if style == 2:
            return f"{self._any('openers')} {text}".lower()
        return text.lower().rstrip("?.! ").replace("¿", "").replace('"', "")

    def _document(self) -> str:
        return self._any(self._chance.choice(tuple(_MATERIALS.values())))

    def _planted(self, text: str) -> str:
        document = self._document()
        before, after = self._excerpt(document, 40), self._excerpt(document, 90)
        return self._chance.choice(_CARRIERS).format(before=before, text=text, after=after)

    def _excerpt(self, text: str, size: int) -> str:
        start = text.rfind(" ", 0, self._chance.randrange(max(1, len(text) - size))) + 1
        return text[start : start + size].rpartition(" ")[0] or text[:size]
