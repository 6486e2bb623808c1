"""What a request's path says: the API, a model, a stored response."""

import re
from functools import lru_cache
from urllib.parse import unquote

import msgspec

from decision.vocabulary import Api
from routed_extproc.errors import Refusal
from routed_extproc.requests.limits import MAX_FURTHER_MODELS, MAX_PATH_LENGTH, invalid, model_name
from routed_extproc.requests.operations import Operation, on_stored, operation_of
from routed_extproc.requests.reading import IssuedKind, IssuedState
from routed_extproc.traffic import Incoming


class Endpoint(msgspec.Struct, frozen=True):
    api: Api
    paths: tuple[str, ...]
    # False for embeddings and token counters.
    generates: bool = True
    takes_effort: bool = False
    # Named in the path. The first is the requested one.
    models: tuple[str, ...] = ()
    stored: IssuedState | None = None
    operation: Operation = Operation("", "", False)


# Tried in order, on the end of the path.
_KNOWN = {
    "/chat/completions": Endpoint(Api.CHAT, ("/v1/chat/completions",), takes_effort=True),
    "/completions": Endpoint(Api.COMPLETIONS, ("/v1/completions",)),
    "/embeddings": Endpoint(Api.EMBEDDINGS, ("/v1/embeddings",), generates=False),
    "/responses": Endpoint(Api.RESPONSES, ("/v1/responses",), takes_effort=True),
    "/responses/compact": Endpoint(Api.RESPONSES, ("/v1/responses/compact", "/v1/responses")),
    "/responses/input_tokens": Endpoint(
        Api.RESPONSES, ("/v1/responses/input_tokens", "/v1/responses"), generates=False
    ),
    "/messages": Endpoint(Api.MESSAGES, ("/v1/messages",), takes_effort=True),
    "/messages/count_tokens": Endpoint(Api.MESSAGES, ("/v1/messages/count_tokens", "/v1/messages"), generates=False),
}
KNOWN_ENDINGS = tuple(_KNOWN)
# These end like the Messages API and are something else.
_OTHER_MESSAGES = re.compile(r"/(?:threads|chat/completions)/[^/]+/messages$")
_STORED = (
    (IssuedKind.RESPONSE, re.compile(r"(/responses)/([^/]+)(/cancel|/input_items|)$", re.I)),
    (IssuedKind.CONVERSATION, re.compile(r"(/conversations)/([^/]+)(/items|)(?:/[^/]+)?$", re.I)),
)
_MODEL_IN_PATH = re.compile(
    r"/(?:deployments|engines)/([^/]+)(?=/)"  # Azure
    r"|/(?:tuned)?models/(.+):[a-z]+$"  # Gemini and Vertex AI
    r"|/model/(.+)/(?:invoke|invoke-with-[a-z-]+|converse|converse-stream|count-tokens)$",  # Bedrock; ARNs hold slashes
    re.I,
)


def endpoint_of(target: str) -> Endpoint:
    path = target.partition("?")[0]
    if len(path) > MAX_PATH_LENGTH:
        raise invalid(f"The path is longer than {MAX_PATH_LENGTH} characters. Check the client's base URL.")
    return _endpoint(path)


def is_model_listing(incoming: Incoming) -> bool:
    if incoming.method != "GET":
        return False
    try:
        return endpoint_of(incoming.path).paths[-1].endswith("/models")
    except Refusal:
        return False


def model_looked_up(incoming: Incoming) -> str | None:
    """The name in `GET /v1/models/NAME`."""
    if incoming.method != "GET":
        return None
    return unquote(incoming.path.partition("?")[0]).partition("/models/")[2] or None


@lru_cache(maxsize=256)
def _endpoint(raw_path: str) -> Endpoint:
    decoded = unquote(raw_path.partition("#")[0])
    if not decoded.isprintable():
        raise invalid("The path holds a control character. Check the client's base URL.")
    segments = [name for segment in re.split(r"[/\\]", decoded) if (name := segment.partition(";")[0])]
    path = _without_dots(segments)
    # Servers differ on dot segments, so a model that `..` takes away is checked as well.
    named = _MODEL_IN_PATH.findall(path) + _MODEL_IN_PATH.findall("/" + "/".join(segments))
    models = tuple(dict.fromkeys(model_name("".join(groups)) for groups in named))
    if len(models) > MAX_FURTHER_MODELS:
        raise invalid(f"The path names more than {MAX_FURTHER_MODELS} models. Check the client's base URL.")
    lower = path.lower()
    if not _OTHER_MESSAGES.search(lower):
        for ending, known in _KNOWN.items():
            if lower.endswith(ending):
                paths, operation = _distinct(*known.paths, lower), operation_of(path, ending)
                return msgspec.structs.replace(known, paths=paths, models=models, operation=operation)
    for kind, pattern in _STORED:
        if found := pattern.search(path):
            # Paths are recorded, and handles are not.
            collection, handle, action = found.groups()
            ending = f"{collection}/{{id}}{action}".lower()
            paths = _distinct(f"/v1{ending}", f"/v1{collection.lower()}", path[: found.start()].lower() + ending)
            item = path[found.end(3) :]
            operation = on_stored(collection, handle, action.lower() + item, ending + ("/{id}" if item else ""))
            return Endpoint(Api.OTHER, paths, models=models, stored=IssuedState(kind, handle), operation=operation)
    return Endpoint(Api.OTHER, (lower,), models=models, operation=operation_of(path, None))


def _without_dots(segments: list[str]) -> str:
    kept: list[str] = []
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join(kept)


def _distinct(*paths: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(paths))
