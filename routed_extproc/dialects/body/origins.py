"""From a span of the scanned text back to the string of the request that it came from."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from jiter import LosslessFloat

from classifiers.lanes import pause
from classifiers.spans import Change, Span, traced
from classifiers.texts import Spot
from routed_extproc.dialects.body.parsing import Json
from routed_extproc.dialects.body.strings import spelling

# One character each.
_PERCENT_ESCAPE = re.compile(r"%[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}|%[0-9a-f]{2}", re.I)


def spots_in(document: Json, strings: Sequence[str], spots: Sequence[Spot]) -> list[Spot]:
    """`strings` were taken from the document. Gives spots in those as spots in the document's own."""
    # A string is told from an equal one by its identity: the reader passes on the parser's own objects.
    scalars = list(_scalars(document))
    by_identity: dict[int, list[int]] = {}
    numbers: dict[str, list[Spot]] = {}
    for ordinal, scalar in enumerate(scalars):
        pause()
        if isinstance(scalar, str):
            by_identity.setdefault(id(scalar), []).append(ordinal)
        else:
            size = len(str(scalar) if isinstance(scalar, int) else bytes(scalar))
            numbers.setdefault(spelling(scalar), []).append((ordinal, 0, size))
    # The parser gives one object for all keys that are spelt alike. What the reader made has no identity to go by.
    seen, ranks = Counter[int | str](), []
    for text in strings:
        pause()
        ranks.append(seen[name := id(text) if id(text) in by_identity else text])
        seen[name] += 1
    found = []
    for index, start, end in spots:
        pause()
        text, earlier = strings[index], ranks[index]
        if ordinals := by_identity.get(id(text)):
            found.append((ordinals[min(earlier, len(ordinals) - 1)], start, end))
        elif own := numbers.get(text):
            found.append(own[min(earlier, len(own) - 1)])
        else:
            found.append(_derived(scalars, text, earlier, (start, end)))
    return found


def before_unquoting(sent: str, spans: Sequence[Span]) -> list[Span]:
    changes: Iterator[Change] = ((*each.span(), len(unquote(each[0]))) for each in _PERCENT_ESCAPE.finditer(sent))
    return traced(spans, changes)


def _scalars(value: Json) -> Iterator[str | int | LosslessFloat]:
    pause()
    if type(value) is dict:
        for key, member in value.items():
            yield key
            yield from _scalars(member)
    elif type(value) is list:
        for member in value:
            yield from _scalars(member)
    elif type(value) in (str, int, LosslessFloat):
        yield value


def _derived(scalars: Sequence[str | int | LosslessFloat], text: str, earlier: int, span: Span) -> Spot:
    """For what the reader made of a string: a decoded address, the head of a data URL."""
    found: list[Spot] = []
    for ordinal, scalar in enumerate(scalars):
        pause()
        if not isinstance(scalar, str):
            continue
        if scalar.startswith(text, len("data:")) and scalar[:5].lower() == "data:":
            found.append((ordinal, span[0] + len("data:"), span[1] + len("data:")))
        elif len(scalar) > len(text) and "%" in scalar and unquote(scalar) == text:
            found.append((ordinal, *before_unquoting(scalar, [span])[0]))
        if len(found) > earlier:
            break
    return found[-1]
