"""Gets a serving process ready, so that no request waits for a compiler or an import."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from classifiers.heuristic.heuristics import Heuristics
from classifiers.heuristic.lazy import load_all
from classifiers.heuristic.pii.phone import load_numbering_plans
from classifiers.texts import Segment, Source, Texts

_SAMPLE_BYTES = 3000
_TURN_BYTES = 300


def warm_up() -> None:
    """Blocks for about a second the first time, and then only for patterns that are new. Changes no finding."""
    load_all()
    _practise()


@cache
def _practise() -> None:
    """RE2 builds its automata as text arrives, and the first text costs the most."""
    load_numbering_plans()
    heuristics = Heuristics()
    for text in _prose_and_code():
        heuristics.scan(Texts.of((Segment(Source.TOOL, text),), (text[:_TURN_BYTES],)))


def _prose_and_code() -> Iterator[bytes]:
    """The standard library is the one large body of both that every installation has."""
    for path in sorted(Path(os.__file__).parent.glob("*.py")):
        with path.open("rb") as file:
            yield file.read(_SAMPLE_BYTES).decode(errors="ignore").encode()
