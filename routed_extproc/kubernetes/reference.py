"""The field reference, docs/fields.md."""

import json
from collections.abc import Iterator

from routed_extproc.kubernetes.schemas import FILE_KINDS, Schema, schema_of

_INTRODUCTION = """\
# Fields

Every field of every kind. [Resources](resources.md) explains how they work together. `routedctl crd --format markdown`
writes this page from the models that the compiler checks against.

Each resource has `apiVersion: routed.io/v1alpha1`, a `kind`, `metadata.name`, an optional `metadata.namespace`
(`default`), and the `spec` below. A required field inside an optional one is needed only if that one is given.
`RoutingTest` and `RoutingClaim` are read from files by [`routedctl test` and `prove`](assurance.md), and are not
Kubernetes resources.

For completion in an editor, run `routedctl crd --format json-schema --out resources/.schemas` and start each file in
`resources` with:

```yaml
# yaml-language-server: $schema=.schemas/routed.json
```
"""
_HEAD = "| Field under `spec` | Type | Default | Meaning |\n|---|---|---|---|"
_WORDS = {"string": "text", "integer": "whole number", "boolean": "`true` or `false`", "object": "mapping"}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "to"}
# The limit of 32-bit numbers, which nobody meets.
_UNBOUNDED = 2**31


def markdown() -> str:
    sections = [_INTRODUCTION]
    for kind in FILE_KINDS:
        spec = schema_of(kind)["properties"]["spec"]
        sections.append("\n".join((f"## {kind}\n\n{spec['description']}\n\n{_HEAD}", *_rows(spec, ""), "")))
    return "\n".join(sections)


def _rows(parent: Schema, prefix: str) -> Iterator[str]:
    for name, field in parent.get("properties", {}).items():
        required = name in parent.get("required", ())
        # A group of optional fields with nothing of its own to say needs no row.
        if required or "description" in field or "properties" not in field:
            default = "required" if required else _default(field)
            cells = (f"`{prefix}{name}`", _type(field), default, field.get("description", ""))
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        yield from _rows(field, f"{prefix}{name}.")
        yield from _rows(field.get("items", {}), f"{prefix}{name}[].")


def _default(field: Schema) -> str:
    value = field.get("default")
    return "" if value in (None, "", [], {}) else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _type(field: Schema) -> str:
    match field:
        case {"enum": choices}:
            return ", ".join(f"`{choice}`" for choice in choices)
        case {"anyOf": choices}:
            return " or ".join(map(_type, choices))
        case {"items": items}:
            return f"list of {_type(items)}"
        case {"additionalProperties": dict(values)}:
            keys = field.get("propertyNames", {})
            return f"mapping of {_type(keys) if 'enum' in keys else 'text'} to {_type(values)}"
        case {"type": str(kind)}:
            bounds = (
                f"{word} {field[key]:,}"
                for key, word in _BOUNDS.items()
                if abs(field.get(key, _UNBOUNDED)) < _UNBOUNDED
            )
            return " ".join((_WORDS.get(kind, kind), *bounds))
    return "any"
