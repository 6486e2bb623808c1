"""The base of every value that is passed along or stored."""

import msgspec


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join("EUR" if word == "eur" else word.capitalize() for word in rest)


class Value(msgspec.Struct, frozen=True, omit_defaults=True, rename=_camel):
    """Frozen; its JSON is camelCase and leaves out defaults, so a new field changes no stored value."""
