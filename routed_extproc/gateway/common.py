"""The building blocks of Envoy's configuration."""

from typing import Any

from routed_extproc.ground.addresses import Address

Config = dict[str, Any]


def typed(type_name: str, /, **fields: object) -> Config:
    return {"@type": f"type.googleapis.com/envoy.{type_name}", **fields}


def extension(name: str, type_name: str, /, **fields: object) -> Config:
    return {"name": name, "typed_config": typed(type_name, **fields)}


def address(where: Address) -> Config:
    if where.path:
        return {"pipe": {"path": where.path}}
    return {"socket_address": {"address": where.host, "port_value": where.port}}


def set_header(name: str, value: str) -> Config:
    """`value` is one of Envoy's format strings."""
    return {"header": {"key": name, "value": value}, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"}


def seconds(amount: float) -> str:
    return f"{amount:g}s"
