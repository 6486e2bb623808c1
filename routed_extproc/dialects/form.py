"""A multipart form as one part. Its fields mean what they would in JSON on an unknown path."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256

from jiter import to_json

from classifiers.lanes import INLINE_BYTES, pause
from decision.steering_names import BODY, Role
from decision.vocabulary import Capability, Uninspected
from routed_extproc.dialects.apis import UNKNOWN
from routed_extproc.dialects.body.multipart import FormField
from routed_extproc.dialects.body.parsing import Json, load
from routed_extproc.dialects.content.held import held_in
from routed_extproc.dialects.content.steering import MAX_FIELDS, Steering, steering_in
from routed_extproc.dialects.content.tally import Tally
from routed_extproc.dialects.limits import MAX_DEPTH, invalid, model_name, too_deep
from routed_extproc.dialects.parts import Rest

# SDKs write an object's members as `metadata[tags][]`, and gateways put the object together again.
_KEY = re.compile(r"[^\[\].]+")


class Form(Rest):
    """Its document is a list of each field's name, its file name and other headers, and then its text."""

    __slots__ = ("model",)

    def __init__(self, fields: Iterable[FormField]) -> None:
        tally = Tally()
        strings: list[str] = []
        model: str | None = None
        moves: set[str] = set()
        for field in fields:
            pause()
            strings += (field.name, *field.labels, *([field.text] if field.text else []))
            if field.is_file:
                tally.add_media(Uninspected.FILE)
            keys = _KEY.findall(field.name) or [field.name]
            if keys[0].casefold() != "model":
                moves.update(_read_setting(tally, keys, field.text))
            elif model is not None or field.name != "model" or field.is_file:
                raise invalid("The form must name its model once, in a text field called `model`.", "model")
            else:
                model = model_name(field.text or "")
        UNKNOWN.read_rest(UNKNOWN, tally, "body", strings)
        tally.add_steering(Steering((), tuple(sorted(moves)[:MAX_FIELDS])))
        self.model = model or ""
        pause()
        written = to_json(["form", self.model, strings])
        pause()
        super().__init__(strings, tally, sha256(written).digest())

    @property
    def models(self) -> Sequence[bytes]:
        return [self.model.encode()] if self.model and " " not in self.model else []


def _read_setting(tally: Tally, keys: list[str], text: str | None) -> Sequence[str]:
    """Notes the models and ids that a field names, and returns the ways in which it moves the request."""
    role, name = BODY.find(keys[0])
    is_setting = role not in (Role.UNKNOWN, Role.INERT)
    if text is None:
        # A gateway may read a setting from a file, which we do not.
        return [name] if is_setting else []
    if len(keys) > MAX_DEPTH:
        raise too_deep()
    value = _decoded(text) if is_setting else text
    for key in reversed(keys[1:]):
        value = [value] if key.isdigit() else {key: value}
    if value and role is Role.TOOLS:
        tally.needs.add(Capability.TOOLS)
    tally.add_held(held_in(keys[0], value))
    steering = steering_in({keys[0]: value})
    tally.add_models(steering.models)
    return steering.fields


def _decoded(text: str) -> Json:
    """A form has only text, so a list, an object or `false` comes as JSON."""
    if len(text) <= INLINE_BYTES and text.lstrip().startswith(("{", "[", "false")):
        with suppress(ValueError):
            return load(text.encode())
    return text
