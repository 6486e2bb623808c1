"""The CustomResourceDefinitions.

Left to itself, the API server drops an unknown field or a blank value, and stores a weaker policy than the one that was
written. These schemas make it keep both, so that the compiler sees them and refuses.
"""

import io

from ruamel.yaml import YAML

from routed_extproc.ground.kubernetes_names import GROUP, PLURALS, VERSION
from routed_extproc.kubernetes.schemas import Schema, schema_of

_KEEP_UNKNOWN = {"x-kubernetes-preserve-unknown-fields": True}
# No `default`: the API server would write it into the resource.
_SHARED_WORDS = ("description", "type", "enum", "pattern", "minimum", "maximum", "maxLength", "minItems", "required")
_READY = '.status.conditions[?(@.type=="Ready")]'
_TEXT, _NUMBER = {"type": "string"}, {"type": "integer", "format": "int64"}

_COLUMNS = {
    "ModelTier": [
        ("Model", "string", ".spec.gatewayModel"),
        ("Jurisdiction", "string", ".spec.sovereignty.jurisdiction"),
    ],
    "DataClass": [("Rank", "integer", ".spec.rank")],
    "RoutingPolicy": [("Priority", "integer", ".spec.priority")],
    "RouterProfile": [("Classifier", "string", ".spec.classifier.type")],
}
_STATUS_COLUMNS = [
    ("Ready", "string", f"{_READY}.status"),
    ("Reason", "string", f"{_READY}.reason"),
    ("Revision", "integer", ".status.revision"),
    ("Age", "date", ".metadata.creationTimestamp"),
]
_WIDE_COLUMNS = [("Hash", "string", ".status.compiledHash"), ("Message", "string", f"{_READY}.message")]

_CONDITION = {
    "type": "object",
    "required": ["type", "status", "reason", "message", "lastTransitionTime"],
    "properties": {
        "type": _TEXT,
        "status": {**_TEXT, "enum": ["True", "False", "Unknown"]},
        "reason": _TEXT,
        "message": _TEXT,
        "observedGeneration": _NUMBER,
        "lastTransitionTime": {**_TEXT, "format": "date-time"},
    },
}
_STATUS = {
    "description": "Written by the operator.",
    "type": "object",
    "properties": {
        "observedGeneration": {**_NUMBER, "description": "The generation that this status is about."},
        "compiledHash": {**_TEXT, "description": "The hash of the snapshot that is published."},
        "revision": {**_NUMBER, "description": "The revision of the snapshot that is published."},
        "warnings": {"description": "The compiler's warnings about this resource.", "type": "array", "items": _TEXT},
        "conditions": {
            "type": "array",
            "items": _CONDITION,
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
        },
    },
}


def definitions() -> list[Schema]:
    return [_definition(kind, plural) for kind, plural in PLURALS.items()]


def as_yaml() -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump_all(definitions(), text)
    return f"# Written by `routedctl crd`.\n{text.getvalue()}"


def _definition(kind: str, plural: str) -> Schema:
    schema = schema_of(kind)
    spec = _structural(schema["properties"]["spec"])
    root = {
        "description": schema["description"],
        "type": "object",
        "required": ["spec"],
        **_KEEP_UNKNOWN,
        "properties": {
            "apiVersion": _TEXT,
            "kind": _TEXT,
            "metadata": {"type": "object"},
            "spec": spec,
            "status": _STATUS,
        },
    }
    columns = [_column(*each) for each in (*_COLUMNS[kind], *_STATUS_COLUMNS)]
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns + [{**_column(*each), "priority": 1} for each in _WIDE_COLUMNS],
        "schema": {"openAPIV3Schema": root},
    }
    names = {"kind": kind, "plural": plural, "singular": kind.lower(), "categories": ["routed"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {"group": GROUP, "names": names, "scope": "Namespaced", "versions": [version]},
    }


def _column(name: str, kind: str, path: str) -> Schema:
    return {"name": name, "type": kind, "jsonPath": path}


def _structural(node: Schema) -> Schema:
    result = {word: node[word] for word in _SHARED_WORDS if word in node}
    for bound, word in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if word in node:
            result |= {bound: node[word], word: True}
    if "items" in node:
        result["items"] = _structural(node["items"])
    if isinstance(values := node.get("additionalProperties"), dict):
        result["additionalProperties"] = _nullable(values)
    elif node.get("type", "object") == "object":
        result |= _KEEP_UNKNOWN
    if "properties" in node:
        result["properties"] = {name: _nullable(each) for name, each in node["properties"].items()}
    return result


def _nullable(node: Schema) -> Schema:
    return {**_structural(node), "nullable": True}
