"""Puts msgspec types, which FastAPI cannot describe, in the OpenAPI document."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from fastapi import Response

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    "4XX": "The caller or a parameter is refused, or there is no such decision",
    "503": "The records database is not available",
}

_described: dict[type, None] = {}


class ErrorDetail(msgspec.Struct):
    type: str
    code: str
    message: str
    param: str | None


class ErrorBody(msgspec.Struct):
    type: Literal["error"]
    error: ErrorDetail


def content(kind: type) -> dict[str, Any]:
    _described[kind] = None
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}}}}


def responses(
    kind: type, description: str, status: int = 200, errors: Mapping[str, str] = _ERRORS
) -> dict[int | str, dict[str, Any]]:
    failures: dict[int | str, dict[str, Any]] = {
        code: {"description": text, **content(ErrorBody)} for code, text in errors.items()
    }
    return {status: {"description": description, **content(kind)}, **failures}


def components() -> dict[str, Any]:
    """Of every type that `content` was given."""
    return msgspec.json.schema_components(_described, ref_template=_REFERENCE)[1]


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, {"cache-control": "no-store"}, "application/json")
