"""The base of every value that is passed along or stored."""

from typing import Annotated

import msgspec

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join("EUR" if word == "eur" else word.capitalize() for word in rest)


class Value(msgspec.Struct, frozen=True, omit_defaults=True, rename=camel):
    """Frozen; its JSON is camelCase and leaves out defaults, so a new field changes no stored value."""
