"""Decision records as lines of text."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from http import HTTPStatus

import msgspec

from decision.vocabulary import Outcome
from routed_extproc.cli.console import table
from routed_extproc.records.delivery import Delivery
from routed_extproc.records.outcome import CostKind
from routed_extproc.records.record import Kind
from routed_extproc.records.stages import AnyStage, Bind, Intent, Ranking
from routed_extproc.records.views import Actual, Child, DecisionSummary, Relative
from routed_extproc.web.views import Attempt, Explanation, Trace, snapshot_line

_INDENT = " " * 16


def moment(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def decisions_table(decisions: Iterable[DecisionSummary]) -> Iterator[str]:
    rows = (
        (
            *(each.id, moment(each.decided_at), _outcome(each.outcome, each.kind) + _place(each) + _observed(each)),
            *(each.selected_tier, each.provider, _classes(each), each.tenant, each.session_id, each.step_id),
            *(each.jurisdiction, each.operator_control, _delivery(each), each.cost and _cost(*each.cost)),
        )
        for each in decisions
    )
    heads = ("ID", "TIME", "OUTCOME", "TIER", "PROVIDER", "CLASS", "TENANT", "SESSION", "STEP")
    return table((*heads, "JURISDICTION", "OPERATOR", "DELIVERY", "EUR"), rows)


def _cost(euros: float, kind: CostKind | None) -> str:
    return f"{euros:.6f}" + (f"({kind})" if kind and kind is not CostKind.EXACT else "")


def _delivery(summary: DecisionSummary) -> str:
    is_error = summary.status and summary.status >= HTTPStatus.MULTIPLE_CHOICES
    return f"{summary.delivery}({summary.status})" if is_error else summary.delivery or ""


def _classes(summary: DecisionSummary) -> str:
    """In one word, such as `health,personal(assumed)(forbidden-then)` or `personal(masked)[EMAIL:2]`."""
    marks = {
        "(assumed)": summary.assumed_data_classes,
        "(masked)": summary.masked.classes if summary.masked else (),
        "(forbidden-then)": summary.forbidden_then,
        "(forbidden-today)": summary.forbidden_today,
    }
    names = summary.data_classes + summary.assumed_data_classes
    word = ",".join(name + "".join(mark for mark, marked in marks.items() if name in marked) for name in names)
    counts = ",".join(f"{kind}:{count}" for kind, count in summary.masked.counts.items()) if summary.masked else ""
    return f"{word}[{counts}]" if counts else word


def trace_lines(trace: Trace) -> Iterator[str]:
    decision = trace.decision
    names = {
        "tenant": trace.tenant,
        "agent": trace.agent,
        "session": trace.session_id,
        "instance": trace.instance_id,
        "step": trace.step_id,
    }
    yield f"{decision.id}  {moment(trace.decided_at)}  {_outcome(decision.outcome, trace.kind)}"
    yield trace.headline
    if named := "  ".join(f"{label}: {name}" for label, name in names.items() if name):
        yield named
    yield from _stages(trace)
    yield from _footer(trace, _relations(trace))


def probe_lines(explained: Explanation) -> Iterator[str]:
    yield f"{explained.decision.id}  {_outcome(explained.decision.outcome, Kind.PROBE)}"
    yield explained.headline
    yield from _stages(explained)
    yield from _footer(explained, ())


def _stages(explained: Explanation) -> Iterator[str]:
    yield ""
    for number, stage in enumerate(explained.stages, 1):
        yield f"  {number} {stage.name}".ljust(len(_INDENT)) + stage.summary
        yield from (_INDENT + line for line in _details(stage))
    yield ""


def _details(stage: AnyStage) -> Iterator[str]:
    match stage:
        case Intent():
            yield f"policy {stage.policy or '-'}: {stage.policy_reason}"
            for source in stage.classes:
                yield f"class {source.data_class}: {source.origin}" + (f" ({source.detail})" if source.detail else "")
        case Ranking():
            for each in stage.ranked:
                figures = f"score={each.score:.4f} quality={each.predicted_quality:.3f}"
                yield f"{'*' if each.selected else '-'} {each.tier}  {figures} cost=EUR {each.estimated_cost_eur:.6f}"
            for tier, draw in stage.draws.items():
                figures = f"{draw.latency_ms:.0f} ms, cost x{draw.cost_factor:.2f}, success {draw.success:.3f}"
                yield f"drawn for {tier}: {figures}"
        case Bind():
            if stage.reasoning:
                yield f"reasoning effort: {stage.reasoning}"
            if stage.block:
                yield f"advice: {stage.block.advice}"
        case _:
            yield from (f"x {each.tier}  {each.rule}: {each}" for each in stage.exclusions)


def _relations(trace: Trace) -> Iterable[tuple[str, object]]:
    return (
        ("classes", _classes(trace.summary)),
        ("outcome", trace.actual and _actual(trace.actual, trace.decision.estimated_cost_eur)),
        *((f"attempt {each.number}", _attempt(each)) for each in trace.attempts),
        ("parent", trace.parent and _relative(trace.parent)),
        *_descendants(trace.children),
        ("more children", trace.children_next and f"decisions show {trace.id} --children-after {trace.children_next}"),
        *(("feedback", msgspec.json.encode(given).decode()) for given in trace.feedback),
    )


def _attempt(attempt: Attempt) -> str:
    known = attempt.summary
    if known.outcome is Outcome.BLOCK:
        return f"{known.id}  {known.outcome}"
    ending = _actual(attempt.actual, known.estimated_cost_eur) if attempt.actual else "no outcome is reported yet"
    place = (known.selected_tier or "the default upstream") + (" masked" if known.masked else "")
    return f"{known.id}  {known.outcome} {place}  {ending}"


def _place(summary: DecisionSummary) -> str:
    """Among its request's attempts, in one word."""
    if not (summary.failover or summary.failed_over):
        return ""
    return f"#{summary.failover.attempt if summary.failover else 1}" + "(failed)" * summary.failed_over


def _observed(summary: DecisionSummary) -> str:
    return f"(observed:{summary.observed.would.label.replace(' ', '-')})" if summary.observed else ""


def _descendants(children: Iterable[Child], indent: str = "") -> Iterator[tuple[str, str]]:
    for child in children:
        yield f"{indent}child", _relative(child)
        yield from _descendants(child.children, f"{indent}  ")
        if child.more_children:
            yield f"{indent}  more children", f"decisions show {child.id}"


def _actual(actual: Actual, estimate: float | None) -> str:
    cost = None if actual.cost_eur is None else _cost(actual.cost_eur, actual.cost_kind)
    figures = (
        ("status {}", actual.status),
        ("first byte after {:.0f} ms", actual.first_byte_ms),
        ("{} tokens in", actual.input_tokens),
        ("{} of them cached", actual.cached_tokens or None),
        ("{} written to the cache", actual.cache_write_tokens or None),
        ("{} out", actual.output_tokens),
        (f"EUR {{}} against an estimate of {estimate or 0:.6f}", cost),
    )
    return ", ".join([actual.ending, *(template.format(value) for template, value in figures if value is not None)])


def _footer(explained: Explanation, relations: Iterable[tuple[str, object]]) -> Iterator[str]:
    decision, tier = explained.decision, explained.tier
    labelled = (
        ("destination", tier and ", ".join(filter(None, (tier.provider, tier.upstream_host, tier.jurisdiction)))),
        ("reason", decision.reason),
        ("degraded", ", ".join(decision.degraded)),
        *(("note", note) for note in decision.notes),
        *relations,
        ("snapshot", decision.snapshot_hash),
    )
    yield from (f"{label}: {text}" for label, text in labelled if text)
    if decision.snapshot:
        yield snapshot_line(decision.snapshot)


def _relative(relative: Relative) -> str:
    known = relative.summary
    fate = "its record is not in the database"
    if known:
        fate = f"{known.outcome}{_place(known)}{_observed(known)} {known.selected_tier or ''}".rstrip()
        fate += " masked" if known.masked else ""
        if known.delivery not in (None, Delivery.ANSWERED, Delivery.UNKNOWN):
            fate += f" {_delivery(known)}"
    excluded = "".join(f"  x {each.tier} {each.eliminated_by}" for each in relative.candidates if each.eliminated_by)
    return f"{relative.id} ({relative.attestation})  {fate}{excluded}"


def _outcome(outcome: str, kind: Kind) -> str:
    return outcome if kind is Kind.TRAFFIC else f"{outcome}({kind})"
