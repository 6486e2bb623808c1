"""The four resources, as users write them."""

from typing import Any, Literal

from decision.resources.data_classes import DataClassSpec
from decision.resources.fields import Model, Name
from decision.resources.policies import PolicySpec
from decision.resources.profiles import ProfileSpec
from decision.resources.tiers import TierSpec

API_VERSION = "routed.io/v1alpha1"


class Metadata(Model):
    name: Name
    namespace: Name = "default"
    # What Kubernetes adds. It is listed so that a misplaced or misspelt field is still an error.
    labels: Any = None
    annotations: Any = None
    uid: Any = None
    resource_version: Any = None
    generation: Any = None
    generate_name: Any = None
    self_link: Any = None
    creation_timestamp: Any = None
    deletion_timestamp: Any = None
    deletion_grace_period_seconds: Any = None
    owner_references: Any = None
    finalizers: Any = None
    managed_fields: Any = None


class Resource(Model):
    api_version: Literal["routed.io/v1alpha1"]
    kind: str
    metadata: Metadata
    status: Any = None


class ModelTier(Resource):
    spec: TierSpec


class DataClass(Resource):
    spec: DataClassSpec


class RoutingPolicy(Resource):
    spec: PolicySpec


class RouterProfile(Resource):
    spec: ProfileSpec


# These may lie among the resources. `routedctl test` and `prove` read them, and the compiler passes them over.
TEST_KIND, CLAIM_KIND = "RoutingTest", "RoutingClaim"
KINDS: dict[str, type[Resource]] = {
    kind.__name__: kind for kind in (ModelTier, DataClass, RoutingPolicy, RouterProfile)
}
