"""Takes what Envoy reports of each answer to live state, the records and the metrics."""

from collections.abc import Sequence
from contextlib import suppress
from time import time

from decision.vocabulary import DEFAULT_UPSTREAM
from routed_extproc.live.cost import charge_of
from routed_extproc.live.learner import learn
from routed_extproc.live.store import Store, StoreError
from routed_extproc.live.ticket import Ending, Report
from routed_extproc.records.outcome import Answer
from routed_extproc.records.record import DEAREST_MICRO_EUR
from routed_extproc.serving.observer import Observer
from routed_extproc.serving.recorder import Recorder

_ENDINGS = {ending: ending.name.lower() for ending in Ending}


class Outcomes:
    def __init__(self, store: Store, recorder: Recorder, observer: Observer) -> None:
        self._store = store
        self._recorder = recorder
        self._observer = observer

    async def hear(self, reports: Sequence[Report]) -> None:
        # Update live state before recording, since a conversation's next turn may be waiting for it.
        with suppress(StoreError):
            await learn(self._store, reports, time())
        ended = [each for each in reports if each.ending is not Ending.RUNNING]
        if answers := [_answer(each) for each in ended]:
            self._observer.answered(answers, recorded=self._recorder.record_outcomes(answers))
        for report, answer in zip(ended, answers, strict=True):
            if report.ticket.call:
                self._observer.called(report.ticket.call, answer, report.ticket.stamp)


def _answer(report: Report) -> Answer:
    ticket, charge = report.ticket, charge_of(report)
    return Answer(
        report.decision_id,
        ticket.tenant,
        "" if ticket.tier == DEFAULT_UPSTREAM else ticket.tier,
        ticket.stamp // 1000,
        _ENDINGS[report.ending],
        min(ticket.estimate, DEAREST_MICRO_EUR),
        report.status,
        report.first_byte_ms,
        report.duration_ms,
        charge.input_tokens,
        charge.output_tokens,
        charge.cost,
        charge.kind,
        charge.cached_tokens,
        charge.cache_write_tokens,
        report.was_sent,
    )
