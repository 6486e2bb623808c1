"""What each key, string and number of a request is for, which says whether a placeholder may stand there."""

from collections.abc import Iterator
from enum import Enum

from jiter import LosslessFloat

from classifiers.lanes import pause
from routed_extproc.dialects.body.parsing import Json
from routed_extproc.dialects.content.reasoning import STATE_BLOCKS, STATE_FIELDS


class Role(Enum):
    TEXT = "text"
    # JSON in a string, which must stay valid.
    ARGUMENTS = "arguments"
    # Unsigned. Placeholders come back in it, as in signed blocks.
    REASONING = "reasoning"
    # No edit is safe in the rest.
    KEY = "a key"
    SIGNED = "a signed block"
    SETTING = "a field that the provider acts on"
    ENCODED = "encoded text"

    @property
    def is_editable(self) -> bool:
        return self in (Role.TEXT, Role.ARGUMENTS, Role.REASONING)


_SEALS = ("encrypted_content", "encrypted_index", "encrypted_stdout")
# By the type of a block. Elsewhere these are ordinary names.
_SIGNED_BY = {"compaction": "signature", "program": "fingerprint"}
_SETTINGS = frozenset({"model", "role", "type", "id", "name", "data", "file_data", "headers", "authorization"})
_SETTING_ENDINGS = ("_id", "_ids", "url", "_token")
# What they hold has no meaning to the provider.
_FREE_FORM = frozenset({"input", "arguments", "metadata", "variables"})

Roles = Iterator[tuple[Json, Role]]


def roles_in(value: Json, role: Role = Role.TEXT, *, free_form: bool = False) -> Roles:
    """Each key, string and number, in the order in which they are written."""
    pause()
    if type(value) is str:
        yield value, role
    elif type(value) in (int, LosslessFloat):
        # Its placeholder would be a string.
        yield value, role if free_form or not role.is_editable else Role.SETTING
    elif type(value) is list:
        for each in value:
            yield from roles_in(each, role, free_form=free_form)
    elif type(value) is dict:
        if not free_form and _is_signed(value):
            role = Role.SIGNED
        for key, member in value.items():
            yield key, Role.KEY if role.is_editable else role
            if free_form or not role.is_editable:
                yield from roles_in(member, role, free_form=free_form)
            else:
                yield from roles_in(member, _role_of(key, member, value), free_form=key.casefold() in _FREE_FORM)


def roles_in_field(name: str, value: Json) -> Roles:
    """For a top-level field, or an element of one."""
    return roles_in(value, _role_of(name, value, {}), free_form=name == "metadata")


def _is_signed(block: dict[str, Json]) -> bool:
    kind = block.get("type")
    if kind in STATE_BLOCKS or any(map(block.get, _SEALS)):
        return True
    return type(kind) is str and kind in _SIGNED_BY and bool(block.get(_SIGNED_BY[kind]))


def _role_of(key: str, value: Json, holder: dict[str, Json]) -> Role:
    name = key.casefold()
    if type(value) is dict and name != "headers":
        return Role.TEXT  # a tool's parameter may have any of these names
    if key in STATE_FIELDS or name == "signature":
        return Role.SIGNED
    is_a_speaker, is_a_document = name == "name" and "role" in holder, name == "data" and holder.get("type") == "text"
    if (name in _SETTINGS or name.endswith(_SETTING_ENDINGS)) and not (is_a_speaker or is_a_document):
        return Role.SETTING
    if name in ("reasoning", "reasoning_content"):
        return Role.REASONING
    return Role.ARGUMENTS if name == "arguments" else Role.TEXT
