"""From what the store holds to what the API and the pages show."""

from http import HTTPStatus

from fastapi import HTTPException

from decision.document import Decision
from decision.facts import Facts
from decision.findings import Findings
from decision.snapshot import Snapshot, Tier
from decision.walk import Walk
from routed_extproc.ground.refusals import Problem
from routed_extproc.records.delivery import Delivery
from routed_extproc.records.reader import Reader
from routed_extproc.records.record import Attestation, Kind, Record
from routed_extproc.records.stages import stages
from routed_extproc.records.views import DecisionSummary
from routed_extproc.serving.advice import advised
from routed_extproc.serving.headline import headline
from routed_extproc.web.copied_names import decision_id_in
from routed_extproc.web.views import Attempt, Explanation, TierView, Trace

_MISHAPS: dict[Delivery | None, str] = {
    Delivery.FAILED: "The provider failed",
    Delivery.UNREACHABLE: "Not forwarded: the provider could not be reached",
    Delivery.REFUSED: "The provider refused the request",
    Delivery.STOPPED: "The gateway stopped the request",
    Delivery.ABANDONED: "The caller left before the answer was whole, or a masked answer could not be restored",
}


def no_such_decision() -> HTTPException:
    """The same for another tenant's decision as for one that was never made."""
    return HTTPException(404, "There is no decision with this id among those that you may read.")


def explanation(
    decision: Decision, walk: Walk, facts: Facts, findings: Findings, snapshot: Snapshot, *, sent: bool
) -> Explanation:
    tier = _selected(decision, snapshot)
    view = TierView.of(tier) if tier else None
    steps = stages(decision, advised(snapshot, facts, findings, walk), facts)
    return Explanation(headline(decision, walk, facts, findings, tier, sent=sent), decision, steps, view)


def _selected(decision: Decision, snapshot: Snapshot | None) -> Tier | None:
    return snapshot.tiers.get(decision.selected_tier or "") if snapshot else None


def recorded_headline(record: Record, tier: Tier | None, summary: DecisionSummary) -> str:
    """Begins with what went wrong, if anything did."""
    delivery, status = summary.delivery, summary.status
    # Only the gateway knows that there is no default upstream.
    unrouted = (Problem.MODEL_NOT_FOUND.status, Problem.USE_HTTP.status)
    if tier is None and delivery is Delivery.STOPPED and status in unrouted:
        return "Not forwarded, because the request is for no declared tier and the gateway has no default upstream."
    facts, findings, sent = record.inputs.facts, record.inputs.findings, record.kind is Kind.TRAFFIC
    why = headline(
        record.decision, record.walk, facts, findings, tier, sent=sent, answered=delivery is Delivery.ANSWERED
    )
    if delivery is Delivery.UNKNOWN:
        return f"{why} No outcome is reported yet."
    if delivery not in _MISHAPS:
        return why
    mishap = "The answer broke off" if delivery is Delivery.FAILED and status == HTTPStatus.OK else _MISHAPS[delivery]
    return f"{mishap}{f' (status {status})' if status else ''}. {why}"


def read_trace(reader: Reader, tenant: str | None, decision_id: str, children_after: str = "") -> Trace:
    """Waits for the database, so call it in a thread. Raises a 404."""
    found = reader.trace(tenant, decision_id_in(decision_id), children_after or None)
    if found is None:
        raise no_such_decision()
    record, children = found.record, found.children
    tier = _selected(record.decision, found.snapshot)
    facts, findings = record.inputs.facts, record.inputs.findings
    walk = advised(found.snapshot, facts, findings, record.walk) if found.snapshot else record.walk
    return Trace(
        headline=recorded_headline(record, tier, found.summary),
        decision=record.decision,
        stages=stages(record.decision, walk, facts),
        tier=TierView.of(tier) if tier else None,
        id=record.id,
        decided_at=record.time,
        kind=record.kind,
        tenant=record.tenant,
        agent=record.agent,
        session_id=record.session or None,
        instance_id=record.instance or None,
        step_id=record.step or None,
        inputs=record.inputs,
        attestation=found.parent.attestation if found.parent else Attestation.NONE,
        parent=found.parent,
        children=children.children,
        children_next=children.next,
        children_lookup_indexed=True,
        feedback=found.feedback,
        actual=found.actual,
        summary=found.summary,
        attempts=tuple(Attempt(each.record.attempt, each.summary, each.actual) for each in found.attempts),
    )
