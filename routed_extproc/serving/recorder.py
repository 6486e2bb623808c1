"""Turns a ruling into its record and its lineage token."""

from datetime import datetime

from routed_extproc.records.keys import Keyring
from routed_extproc.records.lineage import issue_token
from routed_extproc.records.outcome import Answer
from routed_extproc.records.record import FORMAT_VERSION, Inputs, Kind, Record
from routed_extproc.records.spool import Spool
from routed_extproc.serving.pipeline import Ruling


class Recorder:
    def __init__(self, spool: Spool, keys: Keyring) -> None:
        self._spool = spool
        self.keys = keys

    def token(self, ruling: Ruling) -> str:
        """Passes on every class that applied, found or assumed, and any that this snapshot does not know."""
        classes: tuple[str, ...] = ()
        if ruling.walk.classes or ruling.facts.parent_classes:
            names = {source.data_class for source in ruling.walk.classes}.union(ruling.facts.parent_classes)
            classes = tuple(sorted(names))
        return issue_token(self.keys, ruling.decision.id, ruling.facts.caller.tenant, classes)

    def record(self, ruling: Ruling, kind: Kind, time: datetime) -> None:
        """Raises `Refusal` if it cannot."""
        self._spool.append(record_of(ruling, kind, time), ruling.snapshot)

    def record_outcomes(self, answers: list[Answer]) -> bool:
        return self._spool.append_outcomes(answers)


def record_of(ruling: Ruling, kind: Kind, time: datetime) -> Record:
    decision, run, inputs = ruling.decision, ruling.run, Inputs(ruling.facts, ruling.findings)
    if decision.dry_run and kind is Kind.TRAFFIC:
        kind = Kind.DRY_RUN
    return Record(
        FORMAT_VERSION, time, kind, decision, inputs, ruling.walk, run.session, run.instance, run.step, ruling.parent
    )
