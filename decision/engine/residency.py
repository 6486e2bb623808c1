"""Whether data of a class may go to a tier."""

from collections.abc import Iterable

from decision.engine.memo import per_snapshot
from decision.snapshot import DataClass, Snapshot, Tier
from decision.vocabulary import Reason
from decision.walk import Exclusion


def listed(values: Iterable[str], joiner: str = ", ") -> str:
    return joiner.join(sorted(values)) or "none"


def class_exclusion(tier: Tier, data_class: DataClass) -> Exclusion | None:
    def excluded(rule: Reason, required: str, actual: str) -> Exclusion:
        return Exclusion(tier.name, rule, f"class {data_class.name} {required}", f"the tier {actual}")

    if data_class.name not in tier.allowed_data_classes:
        return excluded(Reason.ALLOWED_DATA_CLASSES, "must be allowed", f"allows {listed(tier.allowed_data_classes)}")
    if (places := data_class.require_jurisdiction) and tier.jurisdiction not in places:
        return excluded(Reason.REQUIRE_JURISDICTION, f"requires {listed(places, ' or ')}", f"is {tier.jurisdiction}")
    if data_class.forbid_cloud_act_exposed and tier.cloud_act_exposed:
        return excluded(Reason.FORBID_CLOUD_ACT, "forbids CLOUD Act exposure", "is exposed")
    if (operators := data_class.require_operator_control) and tier.operator_control not in operators:
        required = f"requires {listed(operators, ' or ')}"
        return excluded(Reason.REQUIRE_OPERATOR_CONTROL, required, f"is {tier.operator_control}")
    if offered := data_class.forbid_capabilities & tier.capabilities:
        required = f"forbids {listed(data_class.forbid_capabilities)}"
        return excluded(Reason.FORBID_CAPABILITIES, required, f"offers {listed(offered)}")
    return None


@per_snapshot
def forbidden_tiers(snapshot: Snapshot, class_names: tuple[str, ...]) -> dict[str, Exclusion]:
    """Each tier that one of the classes may not go to, with its failure against the first such class."""
    forbidden: dict[str, Exclusion] = {}
    for name in class_names:
        for tier in snapshot.tiers.values():
            if exclusion := class_exclusion(tier, snapshot.data_classes[name]):
                forbidden.setdefault(tier.name, exclusion)
    return forbidden


def needs_known_tier(snapshot: Snapshot, data_class: DataClass) -> bool:
    """A model that nobody described could be anywhere, so it gets only data that may go anywhere."""
    tiers = snapshot.tiers.values()
    return data_class.has_constraints or any(data_class.name not in tier.allowed_data_classes for tier in tiers)
