"""The field reference, docs/fields.md, which `routedctl crd --format markdown` writes."""

import json
from collections.abc import Iterator

from decision.vocabulary import Reason
from routed_extproc.kubernetes.schemas import FILE_KINDS, Schema, schema_of

_INTRODUCTION = """\
# Fields

This page lists every field of every kind of [resource](resources.md).

Each resource has `apiVersion: routed.io/v1alpha1`, a `kind`, `metadata.name`, an optional `metadata.namespace`
(`default`), and the `spec` below. A required field inside an optional one is needed only with it.
`RoutingTest` and `RoutingClaim` are for [offline checks](assurance.md), not for Kubernetes.

For completion in an editor, run `routedctl crd --format json-schema --out resources/.schemas` and start each file in
`resources` with:

```yaml
# yaml-language-server: $schema=.schemas/routed.json
```
"""
_HEAD = "| Field | Type | Meaning |\n|---|---|---|"
_WORDS = {"string": "text", "object": "mapping"}
# Limits from here up only guard against overflow, and nobody meets them.
_UNBOUNDED = 1_000_000
_REASONS = [reason.value for reason in Reason]


def markdown() -> str:
    sections = [_INTRODUCTION]
    for kind in FILE_KINDS:
        spec = schema_of(kind)["properties"]["spec"]
        sections.append("\n".join((f"## {kind}\n\n{spec['description']}\n\n{_HEAD}", *_rows(spec, ""), "")))
    return "\n".join(sections)


def _rows(parent: Schema, prefix: str) -> Iterator[str]:
    listed: dict[str, Schema] = {}
    for name, field in parent.get("properties", {}).items():
        path, required = prefix + name, name in parent.get("required", ())
        if twin := next((other for other, each in listed.items() if each == field and "properties" in each), None):
            yield f"| `{path}` | mapping | It has the same fields as `{twin}`. |"
            continue
        listed[path] = field
        # A group of fields with nothing of its own to say needs no row.
        if "description" in field or "properties" not in field:
            kind = _type(field) + ("; required" if required else _default(field))
            cells = (f"`{path}`", kind, field.get("description", ""))
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        yield from _rows(field, f"{path}.")
        yield from _rows(field.get("items", {}), f"{path}[].")


def _default(field: Schema) -> str:
    value = field.get("default")
    if value in (None, "", [], {}):
        return ""
    return f"; default `{value if isinstance(value, str) else json.dumps(value)}`"


def _type(field: Schema) -> str:
    match field:
        case {"enum": choices} if choices == _REASONS:
            return "a [reason](routing.md#constraints)"
        case {"enum": choices}:
            return ", ".join(f"`{choice}`" for choice in choices)
        case {"anyOf": choices}:
            return " or ".join(map(_type, choices))
        case {"items": items}:
            return f"list of {_type(items)}"
        case {"additionalProperties": dict(values)}:
            keys = field.get("propertyNames", {})
            return f"mapping of {_type(keys) if 'enum' in keys else 'text'} to {_type(values)}"
        case {"type": str(kind), "minimum": least, "maximum": most} if most < _UNBOUNDED:
            return f"{kind} from {least} to {most}"
        case {"type": str(kind)}:
            return _WORDS.get(kind, kind)
    return "any"
