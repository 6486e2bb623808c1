"""More texts from each marked one: with other people in it, typed another way, or laid out as records."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from classifiers.heuristic.names.fitting.corpus import PERSONAS, Text
from classifiers.heuristic.names.fitting.lists import NameList, declined, without_accents

_NAME_FIELDS = (
    "name", "Name", "owner", "assignee", "author", "manager", "contact", "reporter", "employee", "customer", "user",
    "fullName", "display_name", "Mitarbeiter", "Kunde", "nom", "responsable", "nombre", "nome", "naam", "osoba", "who",
)  # fmt: skip
_OTHER_FIELDS = (
    "name", "title", "city", "product", "team", "status", "Ort", "ville", "type", "company", "label", "item",
)  # fmt: skip

_CREDITS = (
    "Copyright (C) {1} {0}", "Copyright {1}, {0}. All rights reserved", "Author: {0}", "Authors:\n  {0}", "@author {0}",
    "Written by {0}, {1}.", "Contributed by {0}", "Based on code by {0}.", "Maintainer: {0}", "(c) {1} {0}",
)  # fmt: skip
_COMMENTS = ("# {}\n", "// {}\n", "/*\n * {}\n */\n", "/* {} */\n", " * {}\n *\n", "-- {}\n", "   {}\n\n")


class Variations:
    def __init__(self, lists: Sequence[NameList], famous: Sequence[str]) -> None:
        self._lists = [each for each in lists if len(each.forenames) >= 20 and len(each.surnames) >= 20]
        self._latin = [each for each in self._lists if each.surnames[len(each.surnames) // 2][0].isascii()]
        self._famous = [name for name in famous if name.count(" ") == 1]
        self._random = Random(0)

    def with_other_people(self, text: Text) -> Text:
        changed, names, at = "", [], 0
        is_public = text.is_private is False and text.source != PERSONAS
        for start, end in text.names or ():
            changed += text.text[at:start]
            name = self._in_place_of(text.text[start:end], text.language, is_public)
            names.append((len(changed), len(changed + name)))
            changed, at = changed + name, end
        return text._replace(text=changed + text.text[at:], names=tuple(names))

    def retyped(self, text: Text) -> Text:
        """In lower case, in capitals, without accents, or with only its names in another case."""
        change = self._random.choices((str.lower, str.upper, without_accents), (6, 2, 1))[0]
        if not text.names or self._random.random() < 0.6:
            changed = change(text.text)
        else:
            changed = text.text
            for start, end in text.names:
                changed = changed[:start] + change(changed[start:end]) + changed[end:]
        return text._replace(text=changed) if len(changed) == len(text.text) else text

    def longer(self, texts: Sequence[Text], count: int) -> Iterator[Text]:
        """Several texts of one kind and language in a row, so that length alone says little."""
        alike = defaultdict(list)
        for text in texts:
            alike[text.is_private, text.is_technical, text.language].append(text)
        for first in self._random.sample(texts, count):
            joined, names = "", []
            others = alike[first.is_private, first.is_technical, first.language]
            for text in (first, *self._random.sample(others, self._random.randint(1, 8))):
                names += [(len(joined) + start, len(joined) + end) for start, end in text.names or ()]
                joined += text.text + self._random.choice((" ", "\n", "\n\n"))
            yield first._replace(text=joined, names=tuple(names), importance=0.3)

    def lists_of_the_famous(self, count: int) -> Iterator[Text]:
        for _ in range(count):
            people = self._random.sample(self._famous, self._random.choice((2, 3, 5, 10, 20)))
            yield Text(self._random.choice((", ", "\n", "\n- ", "; ")).join(people), None, False)

    def credited(self, code: Sequence[Text], count: int) -> Iterator[Text]:
        """Source code under a comment that names its author."""
        pick = self._random.choice
        for text in self._random.sample(code, count):
            credit = pick(_CREDITS).format(self._in_place_of("Ann Lee", "en"), self._random.randrange(1985, 2030))
            lines = "\n".join(text.text.splitlines()[: pick((1, 4, 9))])
            yield text._replace(text=pick(_COMMENTS).format(credit) + lines)

    def records(self, things: Sequence[str], count: int) -> Iterator[Text]:
        """Tables, lists and JSON, with `things` in their other cells. Half of them name nobody."""
        pick = self._random.choice
        for number in range(count):
            columns = {field: pick("tttnd") for field in self._random.sample(_OTHER_FIELDS, pick((0, 1, 2, 3)))}
            columns[pick(_NAME_FIELDS if number % 2 else _OTHER_FIELDS)] = "p" if number % 2 else "t"
            fields, form = self._random.sample(sorted(columns), len(columns)), pick(("Ann Lee", "Ann Lee", "Ann"))
            people = [self._in_place_of(form, pick(("en", "de", ""))) for _ in range(pick((1, 1, 2, 4)))]
            rows = [
                {
                    field: {
                        "p": person,
                        "t": pick(things),
                        "n": str(self._random.randrange(10 ** pick((1, 3, 5)))),
                        "d": f"20{self._random.randrange(10, 30)}-0{pick('123456789')}-1{pick('0123456789')}",
                    }[columns[field]]
                    for field in fields
                }
                for person in people
            ]
            text = self._laid_out(rows)
            names = {(at, at + len(each)) for each in people if (at := text.find(each)) >= 0} if number % 2 else ()
            yield Text(text, tuple(sorted(names)), True)

    def _laid_out(self, rows: list[dict[str, str]]) -> str:
        cells = [list(rows[0]), *[list(row.values()) for row in rows]][self._random.random() < 0.3 :]
        return self._random.choice(
            (
                json.dumps(rows, ensure_ascii=False, indent=self._random.choice((None, 2))),
                # The reader hands over JSON inside a string as its keys and values, one on each line.
                "\n".join(each for row in rows for pair in row.items() for each in pair),
                "\n".join(f"{field}: {value}" for row in rows for field, value in row.items()),
                "\n".join(f"| {' | '.join(row)} |" for row in cells),
                *["\n".join(map(separator.join, cells)) for separator in (",", ";", "\t")],
            )
        )

    def _in_place_of(self, name: str, language: str, is_public: bool = False) -> str:
        pick, chance, words = self._random.choice, self._random.random(), name.split()
        if not (name[0].isalpha() and without_accents(name[0]).isascii()) or "." in name:
            return name
        own = [each for each in self._latin if each.language == language]
        source = pick(own if own and chance < 0.5 else self._latin)
        forename, surname = pick(source.forenames), pick(source.surnames)
        # Few colleagues share a famous name, and people in stories and sums have any.
        if self._random.random() < ((0.85 if len(words) > 1 else 0.5) if is_public else 0.005):
            famous = pick(self._famous)
            return _in_case_of(name, famous if len(words) > 1 else famous.split()[1])
        if language == "pl" and chance < 0.35:
            forename, surname = (pick(declined(each, language) or [each]) for each in (forename, surname))
        if len(words) == 1:
            other = forename if self._random.random() < 0.7 else surname
        elif "," in name:
            other = f"{surname}, {forename}"
        else:
            other = f"{forename} {surname}"
        return _in_case_of(name, other)


def _in_case_of(model: str, name: str) -> str:
    return name.lower() if model.islower() else name.upper() if model.isupper() else name
