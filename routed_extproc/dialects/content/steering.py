"""What a request says, besides its `model`, about where the gateway or provider behind us is to send it."""

from contextlib import suppress
from urllib.parse import unquote_plus

import msgspec

from classifiers.lanes import INLINE_BYTES, pause
from decision.steering_names import (
    BODY,
    HEADERS,
    LABELS,
    MEMBERS,
    MOVES_WHEN_EMPTY,
    PLAIN_PLUGINS,
    SERVER_TOOL_MODELS,
    TOOL,
    Names,
    Role,
)
from routed_extproc.dialects.body.parsing import Json, load, values_of
from routed_extproc.dialects.limits import MAX_DEPTH, MAX_FURTHER_MODELS, too_deep
from routed_extproc.ground.traffic import Incoming

MAX_FIELDS = 8
# Still too many once the requested model is taken out, so a list that was cut short is always refused.
_ENOUGH_MODELS = MAX_FURTHER_MODELS + 2
_UNKNOWN, _INERT, _TOOL_TYPE = Role.UNKNOWN, Role.INERT, Role.TOOL_TYPE


class Steering(msgspec.Struct, frozen=True):
    # As the caller wrote them, and not yet checked.
    models: tuple[str, ...]
    # From our own tables, so they are safe to record.
    fields: tuple[str, ...]


def steering_in(document: Json) -> Steering:
    """In the body, or in some of its fields."""
    walk = _Walk()
    if type(document) is dict and type(document.get("model")) is str:
        document = {**document, "model": None}
    walk.search(document, BODY, 1)
    return walk.found()


def steering_around(incoming: Incoming) -> Steering:
    """In the headers and the query."""
    walk = _Walk()
    for header, value in incoming.headers:
        pause()
        role, name = HEADERS.find(header)
        if role is not _UNKNOWN:
            walk.text_field(role, name, value)
    if query := incoming.path.partition("?")[2]:
        for pair in query.split("&"):
            pause()
            key, _, value = pair.partition("=")
            role, name = BODY.find(unquote_plus(key))
            # In the query that is the caller's credential for the upstream itself.
            if name != "api_key":
                walk.text_field(role, name, unquote_plus(value))
    return walk.found()


def tool_models(tools: Json) -> list[str]:
    """An advisor or an image generator is a tool that sends the conversation to a model of its own."""
    walk = _Walk()
    walk.search(tools, TOOL, 1)
    return list(walk.models)


class _Walk:
    """Each `depth` is the level of the value beside it; the body's is 1."""

    __slots__ = ("_decodable", "fields", "models")

    def __init__(self) -> None:
        self.models: dict[str, None] = {}
        self.fields: set[str] = set()
        self._decodable = INLINE_BYTES

    def found(self) -> Steering:
        return Steering(tuple(self.models), tuple(sorted(self.fields)[:MAX_FIELDS]))

    def search(self, value: Json, names: Names, depth: int) -> None:
        shape = type(value)
        if shape is not dict and shape is not list:
            return
        if depth > MAX_DEPTH:
            raise too_deep()
        if shape is list:
            for entry in value:
                pause()
                self.search(entry, names, depth + 1)
            return
        for key, member in value.items():
            pause()
            role, name = names.find(key)
            if role is _UNKNOWN:
                # Labels are free-form, and gateways act on their first level only.
                if type(member) is not str and names is not LABELS:
                    self.search(member, names, depth + 1)
            elif role is _TOOL_TYPE:
                if type(member) is str and member.startswith("openrouter:"):
                    self._server_tool(member, value.get("parameters"), depth + 1)
            elif role is not _INERT:
                self._field(role, name, member, depth + 1)

    def text_field(self, role: Role, name: str, value: str) -> None:
        if value.strip().lower() != "false":
            self._field(role, name, value.strip(), 1)

    def _field(self, role: Role, name: str, value: Json, depth: int) -> None:
        if not value and name not in MOVES_WHEN_EMPTY:
            return
        if role is Role.TOOLS:
            self.search(value, TOOL, depth)
        elif role is Role.LABELS:
            self.search(self._decoded(name, value), LABELS, depth)
        elif role is Role.SETTINGS:
            self.search(self._decoded(name, value), BODY, depth)
        elif role is Role.MODELS:
            self._destinations(value, depth)
        elif role is Role.MOVES:
            self._move(name, value, depth)
        elif role is Role.PLUGINS:
            self._plugins(name, value, depth)

    def _destinations(self, value: Json, depth: int) -> None:
        """A name, a request's fields, LiteLLM's map from a model to its fallbacks, or a list of these."""
        shape = type(value)
        if shape is str and value and len(self.models) < _ENOUGH_MODELS:
            self.models[value] = None
        elif shape in (list, dict) and depth > MAX_DEPTH:
            raise too_deep()
        elif shape is list:
            for entry in value:
                pause()
                self._destinations(entry, depth + 1)
        elif shape is dict:
            self._fallback(value, depth)

    def _fallback(self, entry: dict[str, Json], depth: int) -> None:
        """LiteLLM can read one object as a map and as a request's fields, so both readings count."""
        names_model = bool(entry.get("model"))
        for key, member in entry.items():
            pause()
            role, name = BODY.find(key)
            if type(member) is list and not names_model and name not in ("messages", "input", "tags"):
                # The key is a model, even if it looks like a field, as `azure-gpt` does.
                self._destinations(member, depth + 1)
            elif role is not _UNKNOWN:
                self._field(role, name, member, depth + 1)
            elif type(member) is list or (type(member) is str and not names_model):
                self._destinations(member, depth + 1)
            else:
                self.search(member, BODY, depth + 1)

    def _move(self, name: str, value: Json, depth: int) -> None:
        if name not in MEMBERS or type(value) is not dict:
            self.fields.add(name)
            return
        for key, member in value.items():
            pause()
            role, _ = MEMBERS[name].find(key)
            if role is Role.MODELS:
                self._destinations(member, depth + 1)
            elif member and role is _UNKNOWN:
                self.fields.add(name)

    def _server_tool(self, kind: str, settings: Json, depth: int) -> None:
        """OpenRouter's own tools have settings where a function has its schema."""
        self.search(settings, TOOL, depth)
        if kind in SERVER_TOOL_MODELS and not (type(settings) is dict and settings.get(SERVER_TOOL_MODELS[kind])):
            self.fields.add(kind)

    def _plugins(self, name: str, value: Json, depth: int) -> None:
        self.search(value, TOOL, depth)
        for plugin in value if type(value) is list else [value]:
            pause()
            ids = values_of(plugin, "id")
            if len(ids) != 1 or (ids[0] not in PLAIN_PLUGINS and plugin.get("enabled") is not False):
                self.fields.add(name)

    def _decoded(self, name: str, value: Json) -> Json:
        """LiteLLM takes JSON in a string for an object. One that we cannot read as it does may hold anything."""
        if type(value) is not str or not value.lstrip().startswith("{"):
            return value
        self._decodable -= len(value)
        if self._decodable >= 0:
            with suppress(ValueError):
                return load(value.encode())
        self.fields.add(name)
        return None
