import asyncio
import itertools

import pytest

from classifiers.conformance import check_conformance
from classifiers.ensemble import Ensemble
from classifiers.interface import ClassifierError
from classifiers.texts import Texts
from decision.findings import Findings


class Scripted:
    name = "scripted"

    def __init__(self, script):
        self.script = script

    async def classify(self, texts):
        result = self.script(texts)
        if isinstance(result, Exception):
            raise result
        return result


def failures(classifier):
    return [result.check for result in asyncio.run(check_conformance(classifier)) if result.failure]


CALLS = itertools.count()


@pytest.mark.parametrize(
    ("script", "check"),
    [
        (lambda texts: Findings(risk_score=1.5), "gives findings within range"),
        (lambda texts: Findings(task=str(next(CALLS))), "is deterministic"),
        (lambda texts: Findings(task=repr(texts.user_turns)), "never quotes the request"),
        (lambda texts: Findings() if texts.user_turns else IndexError(), "copes with no text, or no user turn"),
    ],
)
def test_the_suite_catches_misconduct(script, check):
    assert check in failures(Scripted(script))


@pytest.mark.parametrize(
    ("error", "marker"),
    [(TimeoutError(), "timeout"), (ClassifierError("unavailable"), "unavailable"), (KeyError("a prompt"), "failed")],
)
def test_a_failure_adds_a_marker_and_takes_nothing_away(error, marker):
    ensemble = Ensemble([Scripted(lambda texts: Findings(risk_score=0.99)), Scripted(lambda texts: error)])
    assert asyncio.run(ensemble.classify(Texts())) == Findings(risk_score=0.99, degraded=(f"scripted:{marker}",))
