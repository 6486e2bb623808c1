"""From what the store holds to what the API and the pages show."""

from collections.abc import Iterable

from fastapi import HTTPException

from decision.document import Decision
from decision.facts import Facts
from decision.snapshot import Snapshot
from decision.walk import Walk
from routed_extproc.records import views as stored
from routed_extproc.records.reader import Reader
from routed_extproc.records.record import Kind
from routed_extproc.records.stages import stages
from routed_extproc.web.headline import headline
from routed_extproc.web.views import DecisionPage, DecisionSummary, Explanation, Relative, TierView, Trace


def no_such_decision() -> HTTPException:
    """The same for another tenant's decision as for one that was never made."""
    return HTTPException(404, "There is no decision with this id among those that you may read.")


def explanation(decision: Decision, walk: Walk, facts: Facts, snapshot: Snapshot | None, *, sent: bool) -> Explanation:
    tier = snapshot.tiers.get(decision.selected_tier or "") if snapshot else None
    view = TierView.of(tier) if tier else None
    return Explanation(headline(decision, walk, tier, sent=sent), decision, stages(decision, walk, facts), view)


def page_of(page: stored.Page) -> DecisionPage:
    return DecisionPage(tuple(map(DecisionSummary.of, page.decisions)), page.next)


def relatives(links: Iterable[stored.Relative]) -> tuple[Relative, ...]:
    return tuple(
        Relative(link.id, link.attestation, DecisionSummary.of(link.summary) if link.summary else None)
        for link in links
        if link.id
    )


def read_trace(reader: Reader, tenant: str | None, decision_id: str, children_after: str = "") -> Trace:
    """Blocks. Raises a 404."""
    found = reader.trace(tenant, decision_id.upper())
    if found is None:
        raise no_such_decision()
    record, children = found.record, found.children
    if children_after:
        children = reader.children(tenant, record.id, children_after) or stored.Children()
    sent = record.kind is Kind.TRAFFIC
    explained = explanation(record.decision, record.walk, record.inputs.facts, found.snapshot, sent=sent)
    return Trace(
        headline=explained.headline,
        decision=record.decision,
        stages=explained.stages,
        tier=explained.tier,
        id=record.id,
        decided_at=record.time,
        kind=record.kind,
        tenant=record.tenant,
        agent=record.agent,
        session_id=record.session or None,
        instance_id=record.instance or None,
        step_id=record.step or None,
        inputs=record.inputs,
        attestation=found.parent.attestation,
        parent=next(iter(relatives([found.parent])), None),
        children=relatives(children.children),
        children_next=children.next,
        children_lookup_indexed=True,
        feedback=found.feedback,
        actual=found.actual,
    )
