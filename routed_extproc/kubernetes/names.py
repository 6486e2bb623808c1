"""What the resources are called in Kubernetes."""

from decision.resources import API_VERSION

GROUP, VERSION = API_VERSION.split("/")
PLURALS = {
    "ModelTier": "modeltiers",
    "DataClass": "dataclasses",
    "RoutingPolicy": "routingpolicies",
    "RouterProfile": "routerprofiles",
}
