"""JSON Schemas of the resources, read off their models. CRDs, editors and the field reference all start here."""

from typing import Any

from decision.proofs.declared import RoutingClaim
from decision.resources import CLAIM_KIND, KINDS, TEST_KIND, Resource
from routed_extproc.offline.assurance.cases import RoutingTest

Schema = dict[str, Any]

FILE_KINDS: dict[str, type[Resource]] = {**KINDS, TEST_KIND: RoutingTest, CLAIM_KIND: RoutingClaim}

_DIALECT = "http://json-schema.org/draft-07/schema#"
# Pydantic keeps its own words for a bound that is followed by a validator.
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


def schema_of(kind: str) -> Schema:
    """Self-contained, with no references, and with no mention of null: any optional field may be null."""
    whole = FILE_KINDS[kind].model_json_schema()
    schema = _plain(whole, whole["$defs"])
    schema["properties"]["kind"] = {"type": "string", "enum": [kind]}
    return {**schema, "description": schema["properties"]["spec"]["description"]}


def editor_schemas() -> dict[str, Schema]:
    """By file name: one for each kind, and `routed.json` for a file that may hold any."""
    by_kind = {kind: _with_nulls(schema_of(kind)) for kind in FILE_KINDS}
    any_kind = {
        "title": "routed.io resource",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(by_kind)}},
        "allOf": [
            {"if": {"required": ["kind"], "properties": {"kind": {"const": kind}}}, "then": schema}
            for kind, schema in by_kind.items()
        ],
    }
    files = {f"{kind.lower()}.json": {"title": kind, **schema} for kind, schema in by_kind.items()}
    return {name: {"$schema": _DIALECT, **schema} for name, schema in {**files, "routed.json": any_kind}.items()}


def _plain(node: Schema, definitions: Schema) -> Schema:
    node = {_BOUNDS.get(key, key): value for key, value in node.items() if key not in ("$defs", "title")}
    if reference := node.pop("$ref", None):
        return _plain(definitions[reference.rpartition("/")[2]] | node, definitions)
    if choices := [each for each in node.pop("anyOf", ()) if each != {"type": "null"}]:
        if len(choices) == 1:
            return _plain(choices[0] | node, definitions)
        node["anyOf"] = [_plain(each, definitions) for each in choices]
    if "const" in node:
        node["enum"] = [node.pop("const")]
    for pattern, values in node.pop("patternProperties", {}).items():
        node |= {"propertyNames": {"pattern": pattern}, "additionalProperties": values}
    for key in ("items", "additionalProperties", "propertyNames"):
        if isinstance(node.get(key), dict):
            node[key] = _plain(node[key], definitions)
    if "properties" in node:
        node["properties"] = {name: _plain(each, definitions) for name, each in node["properties"].items()}
    return node


def _with_nulls(node: Schema, optional: bool = False) -> Schema:
    node = dict(node)
    if "properties" in node:
        required = node.get("required", ())
        node["properties"] = {
            name: _with_nulls(each, name not in required) for name, each in node["properties"].items()
        }
    if "items" in node:
        node["items"] = _with_nulls(node["items"])
    if optional and "type" in node:
        node["type"] = [node["type"], "null"]
    if optional and "enum" in node:
        node["enum"] = [*node["enum"], None]
    return node
