"""What a ruling means on the wire: the rewrite and the route, or an error, and the decision headers."""

import base64

import msgspec

from decision.document import Decision
from decision.engine import Verdict
from decision.engine.failover import next_attempt
from decision.snapshot import Snapshot
from decision.vocabulary import DEFAULT_UPSTREAM, STREAM_TIMEOUT_SECONDS, Capability, Outcome
from routed_extproc.dialects.vertex import CLAUDE_ON_VERTEX, for_vertex, without_beta_query
from routed_extproc.ground.traffic import TIER_HEADER, UPSTREAM_HEADER, Forward, Headers, Respond, Restore
from routed_extproc.serving.blocked import blocked
from routed_extproc.serving.pipeline import Ruling

MAX_DECISION_HEADER_BYTES = 4096
_KEPT_WHEN_CUT = ("id", "outcome", "policy", "selectedTier", "dataClass", "estimatedCostEUR", "snapshotHash")


def answer(
    ruling: Ruling, lineage: str | None = None, *, headers: Headers = (), repeatable: bool = False
) -> Forward | Respond:
    """`lineage` is the token that a delegated call returns as its parent. The rest are those of `Incoming`."""
    decision = ruling.decision
    if decision.dry_run:
        return document(ruling, lineage)
    if ruling.walk.block:
        return blocked(ruling, _decision_headers(ruling, lineage))
    return _forward(ruling, lineage, headers, repeatable)


def _forward(ruling: Ruling, lineage: str | None, headers: Headers, repeatable: bool) -> Forward:
    decision, changes = ruling.decision, list(ruling.removals)
    if decision.outcome is Outcome.ROUTE and decision.gateway_model:
        changes += ruling.reading.routed_to(decision.gateway_model)
    changes += ruling.reading.fitted(decision.parameters)
    tracking = ruling.admission.tracking if ruling.admission else None
    route, path, own = _route(ruling.snapshot, decision), None, None
    if decision.selected_tier:
        tier = ruling.snapshot.tiers[decision.selected_tier]
        path, own = ruling.reading.plain_path, tier.upstream
        if own and own.url.endswith(CLAUDE_ON_VERTEX):
            path, changes = for_vertex(ruling.reading, tier.gateway_model, (*headers, *own.headers), changes)
            own = without_beta_query(own)
        if ruling.reading.mislabelled:
            route += (("content-type", "application/json"),)
    following = None
    if repeatable:
        following = next_attempt(ruling.snapshot, ruling.facts, ruling.findings, Verdict(decision, ruling.walk))
    restore = None
    if decision.masked:
        masks, request = ruling.masks[decision.selected_tier or DEFAULT_UPSTREAM], ruling.facts.request
        changes = masks.beside(changes)
        restore = Restore(request.api, masks.values, Capability.JSON in request.needs) if masks.values else None
    body, labels = ruling.reading.edited(changes) if changes else None, _decision_headers(ruling, lineage)
    return Forward(route, body, labels, tracking, path, _timeout(ruling), following, own, restore=restore)


def _timeout(ruling: Ruling) -> float | None:
    """A plain answer begins only when it is whole, so its silence says nothing and it has no default."""
    if (name := ruling.decision.selected_tier) is None:
        return None
    default = STREAM_TIMEOUT_SECONDS if ruling.reading.asks_for_stream else None
    return ruling.snapshot.tiers[name].timeout_seconds or default


def document(ruling: Ruling, lineage: str | None) -> Respond:
    return Respond(200, msgspec.json.encode(ruling.decision), _decision_headers(ruling, lineage))


def _route(snapshot: Snapshot, decision: Decision) -> Headers:
    if decision.selected_tier is None:
        return ((TIER_HEADER, DEFAULT_UPSTREAM),)
    tier = snapshot.tiers[decision.selected_tier]
    route = ((TIER_HEADER, tier.name),)
    return (*route, (UPSTREAM_HEADER, tier.upstream.digest)) if tier.upstream else route


def _decision_headers(ruling: Ruling, lineage: str | None) -> Headers:
    decision = ruling.decision
    headers = [("x-routed-decision-id", decision.id), ("x-routed-outcome", decision.outcome.value)]
    if decision.selected_tier:
        headers.append(("x-routed-tier", decision.selected_tier))
    if decision.data_class:
        headers.append(("x-routed-data-class", decision.data_class))
    if decision.observed:
        headers.append(("x-routed-observed", decision.observed.would.label.replace(" ", "-")))
    if decision.estimated_cost_eur is not None:
        headers.append(("x-routed-estimated-cost", f"{decision.estimated_cost_eur:.8f}"))
    if lineage:
        headers.append(("x-routed-lineage", lineage))
    if ruling.explains:
        headers.append(("x-routed-decision", _encoded(decision)))
    return tuple(headers)


def _encoded(decision: Decision) -> str:
    encoded = base64.b64encode(msgspec.json.encode(decision))
    if len(encoded) > MAX_DECISION_HEADER_BYTES:
        whole = msgspec.to_builtins(decision)
        summary = {key: whole[key] for key in _KEPT_WHEN_CUT if key in whole} | {"truncated": True}
        summary |= {"observed": {"would": decision.observed.would}} if decision.observed else {}
        encoded = base64.b64encode(msgspec.json.encode(summary))
    return encoded.decode()
