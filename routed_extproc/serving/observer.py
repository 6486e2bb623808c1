"""Hears of each decision and each refusal of one process, and tells the metrics, the span and the log."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, get_args

from classifiers.interface import how_to_install
from classifiers.waiting import Wait
from decision.document import Observation
from decision.vocabulary import DEFAULT_UPSTREAM, Would
from routed_extproc.ground.refusals import Overload, Problem, Refusal
from routed_extproc.ground.traffic import Incoming
from routed_extproc.live.ticket import Call
from routed_extproc.records.outcome import Answer
from routed_extproc.serving.pipeline import Ruling
from routed_extproc.telemetry import catalogue
from routed_extproc.telemetry.environment import TelemetryError, otlp_protocol, prompt_hash_salt
from routed_extproc.telemetry.prompt_hashes import log_prompt_hash
from routed_extproc.telemetry.shared_metrics import Tally

if TYPE_CHECKING:
    from routed_extproc.serving.spans import Spans

# Where callers name their own tenant, they must not use up the series.
_MOST_TENANTS = 1000


def check(log_prompt_hashes: bool) -> None:
    """Raises the `TelemetryError` that making an `Observer` would."""
    if log_prompt_hashes:
        prompt_hash_salt()
    if spans := _open_spans():
        spans.close()


class Observer:
    def __init__(self, tally: Tally, *, log_prompt_hashes: bool = False) -> None:
        """Raises `TelemetryError`."""
        self.tally = tally
        self._salt = prompt_hash_salt() if log_prompt_hashes else None
        self._spans = _open_spans()
        self._tenants: set[str] = set()
        # `rate()` misses the first event of a series that was not there before.
        for problem in set(Problem) - {Problem.MODEL_NOT_FOUND, Problem.ANSWER_TOO_LARGE, Problem.USE_HTTP}:
            tally.add(catalogue.REJECTED, (problem.name.lower(),), 0)
        for wait in get_args(Wait):
            tally.add(catalogue.OVERLOADED, (wait,), 0)

    @property
    def hashes_prompts(self) -> bool:
        return self._salt is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._spans:
            self._spans.close()

    def decided(self, ruling: Ruling, incoming: Incoming, classifier_seconds: float | None = None) -> Call | None:
        """`classifier_seconds` is None if there was nothing to classify. Returns what `called` needs later."""
        if ruling.decision.dry_run:
            self.tally.add(catalogue.DRY_RUNS)
        else:
            self._count(ruling, classifier_seconds)
        if self._salt:
            log_prompt_hash(self._salt, ruling.decision.id, ruling.reading.texts)
        return self._spans.emit(ruling, incoming) if self._spans else None

    def called(self, call: Call, answer: Answer, started_ms: int) -> None:
        if self._spans:
            self._spans.emit_call(call, answer, started_ms)

    def refused(self, refusal: Refusal) -> None:
        self.tally.add(catalogue.REJECTED, (refusal.problem.name.lower(),))
        if isinstance(refusal, Overload):
            self.tally.add(catalogue.OVERLOADED, (refusal.waiting_for,))

    def answered(self, answers: Sequence[Answer], *, recorded: bool) -> None:
        tally = self.tally
        for each in answers:
            tier = (each.tier,)
            tally.add(catalogue.OUTCOMES, (each.tier, each.ending))
            if each.ending == "succeeded" and each.first_byte_ms is not None:
                tally.observe(catalogue.FIRST_BYTE, each.first_byte_ms / 1000, tier)
            if each.input_tokens is not None:
                tally.add(catalogue.TOKENS, (each.tier, "input"), each.input_tokens)
                tally.add(catalogue.TOKENS, (each.tier, "output"), each.output_tokens or 0)
            for use, tokens in (("read", each.cached_tokens), ("write", each.cache_write_tokens)):
                if tokens:
                    tally.add(catalogue.CACHE_TOKENS, (each.tier, use), tokens)
            if each.cost is not None and each.is_priced:
                tally.add(catalogue.ACTUAL_COST, (each.tier, each.cost_kind), each.cost / 1e6)
                tally.add(catalogue.COST_ANSWERED, (each.tier, each.cost_kind), each.estimate / 1e6)
        if not recorded:
            tally.add(catalogue.OUTCOMES_UNRECORDED, (), len(answers))

    def lost(self, outcomes: int) -> None:
        self.tally.add(catalogue.OUTCOMES_LOST, (), outcomes)

    def _count(self, ruling: Ruling, classifier_seconds: float | None) -> None:
        decision, tally = ruling.decision, self.tally
        tier = decision.selected_tier or ""
        tally.add(catalogue.DECISIONS, (decision.outcome, decision.policy or "", tier, decision.data_class or ""))
        tally.observe(catalogue.DECISION_LATENCY, decision.latency_ms / 1000)
        if classifier_seconds is not None:
            tally.observe(catalogue.CLASSIFIER_LATENCY, classifier_seconds)
        if failover := decision.failover:
            tally.add(catalogue.FAILOVERS, (failover.tried[-1], "" if ruling.walk.block else tier or DEFAULT_UPSTREAM))
            if decision.superseded_cost_eur is not None:
                tally.add(catalogue.SUPERSEDED, failover.tried[-1:], decision.superseded_cost_eur)
        if block := ruling.walk.block:
            tally.add(catalogue.BLOCKED, block.causes[:1] or ("noCandidates",))
        elif decision.estimated_cost_eur is not None:
            tally.add(catalogue.COST, (tier,), decision.estimated_cost_eur)
            tally.add(catalogue.SAVINGS, (), 0 if failover else decision.estimated_savings_eur or 0)
        if masked := decision.masked:
            for name in masked.classes:
                tally.add(catalogue.MASKED, (tier, name))
            for kind, count in masked.counts.items():
                tally.add(catalogue.MASKED_VALUES, (tier, kind), count)
        if decision.observed:
            self._count_observed(ruling, decision.observed)
        for failure in ruling.findings.degraded:
            classifier, _, kind = failure.rpartition(":")
            tally.add(catalogue.CLASSIFIER_ERRORS, (classifier, kind))
        if decision.notes and not failover:
            tally.add(catalogue.HINTS_IGNORED, (), sum(map(_tells_of_ignored_hint, decision.notes)))

    def _count_observed(self, ruling: Ruling, seen: Observation) -> None:
        tenant = ruling.facts.caller.tenant
        if len(self._tenants) < _MOST_TENANTS:
            self._tenants.add(tenant)
        labels = (tenant if tenant in self._tenants else "_other", ruling.walk.checked_by or "")
        self.tally.add(catalogue.OBSERVED, labels, not ruling.decision.failover)
        self.tally.add(catalogue.WOULD_BLOCK, labels, seen.would is Would.BLOCK and not seen.again)
        self.tally.add(catalogue.WOULD_MOVE, labels, seen.would is Would.MOVE and not seen.again)


def _tells_of_ignored_hint(note: str) -> bool:
    return note.startswith(("ignored ", "X-Routed-"))


def _open_spans() -> "Spans | None":
    if (protocol := otlp_protocol()) is None:
        return None
    try:
        from routed_extproc.serving.spans import Spans

        return Spans(protocol)
    except ImportError:
        raise TelemetryError(
            f"the OTEL_* variables ask for spans. Set OTEL_TRACES_EXPORTER=none, or {how_to_install('otel')}"
        ) from None
    except (ValueError, OSError, RuntimeError) as error:
        # Its text may quote OTEL_EXPORTER_OTLP_HEADERS, which holds credentials.
        raise TelemetryError(
            f"OpenTelemetry cannot start ({type(error).__name__}). Check the numbers and files in the OTEL_* variables."
        ) from None
