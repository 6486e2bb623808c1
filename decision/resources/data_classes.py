"""The spec of a `DataClass`."""

from pydantic import Field

from decision.resources.fields import Count, Fraction, Integer, Item, Model, section
from decision.vocabulary import Capability, Entity, Jurisdiction, OperatorControl


class Detection(Model):
    header_values: list[Item] = Field(
        default=[],
        description="`X-Routed-Data-Class` values that declare this class, besides its name. Any letter case.",
    )
    pii_entities: list[Entity] = Field(default=[], description="Entities whose detection applies this class.")
    patterns: list[str] = Field(default=[], description="RE2 patterns whose match applies this class.")
    min_confidence: Fraction = Field(default=0.7, description="Less confident detections are ignored.")


class ClassConstraints(Model):
    require_jurisdiction: list[Jurisdiction] = Field(default=[], description="The tier must be in one of these.")
    forbid_cloud_act_exposed: bool = Field(
        default=False, description="The tier must not be exposed to the US CLOUD Act."
    )
    require_operator_control: list[OperatorControl] = Field(
        default=[], description="The tier's operator must be one of these."
    )
    forbid_capabilities: list[Capability] = Field(default=[], description="The tier must offer none of these.")
    max_retention_days: Count | None = Field(default=None, description="Not enforced. `validate` warns when it is set.")


class DataClassSpec(Model):
    """A kind of data: how it is recognised, and where it may go."""

    rank: Integer = Field(description="The highest rank is reported. Every class that applies is enforced.")
    description: str = Field(default="", description="Informative.")
    detection: Detection = section()
    constraints: ClassConstraints = section()
