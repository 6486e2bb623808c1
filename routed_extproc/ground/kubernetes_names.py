"""What the resources are called in Kubernetes, and the forms of its names."""

from decision.resources import API_VERSION

GROUP, VERSION = API_VERSION.split("/")
PLURALS = {
    "ModelTier": "modeltiers",
    "DataClass": "dataclasses",
    "RoutingPolicy": "routingpolicies",
    "RouterProfile": "routerprofiles",
}

LABEL = "[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
SUBDOMAIN = rf"(?=.{{1,253}}$){LABEL}(?:\.{LABEL})*"
