"""Decides a request without a body: a listing, or a read or delete of something that a provider holds."""

from functools import partial

from msgspec.structs import replace

from decision.engine.blocks import block_for, blocked
from decision.engine.case import Case, Conclusion
from decision.engine.constraints import first_bodiless_failure
from decision.engine.named import confining_class, refuse_model, sift, tiers_listing_operation
from decision.engine.residency import forbidden_tiers
from decision.snapshot import Policy
from decision.vocabulary import Outcome

_IN_THE_TEXT = ("detected", "pattern", "model")
_REASON = "the request has no body"


def pass_bodiless(case: Case, policy: Policy | None) -> Conclusion:
    case = _with_own_classes(case)
    holder = case.snapshot.tiers.get(case.live.bound_tier or "")
    if tiers := [holder] if holder else tiers_listing_operation(case):
        permitted, exclusions = sift(tiers, partial(first_bodiless_failure, case, policy))
        if not permitted:
            return refuse_model(case, policy, "", exclusions)
        return Conclusion(Outcome.PASS_THROUGH, _REASON, permitted[0])
    if name := confining_class(case):
        block = block_for(case, (), "Take it out of the query and the headers.", "undeclaredModel")
        return blocked(f"the request names no model, so it may not carry data of class {name}", block)
    return Conclusion(Outcome.PASS_THROUGH, _REASON)


def _with_own_classes(case: Case) -> Case:
    """It carries only its query and headers, whatever its conversation, its parent or its policy say of prompts."""
    shown = {source.data_class for source in case.classes.sources if source.origin in _IN_THE_TEXT}
    if case.degraded:
        shown.update(each.name for each in case.snapshot.inferable_classes)
    enforced = tuple(name for name in case.classes.enforced if name in shown)
    classes = case.classes._replace(enforced=enforced, assumed=())
    return replace(case, classes=classes, forbidden=forbidden_tiers(case.snapshot, enforced))
