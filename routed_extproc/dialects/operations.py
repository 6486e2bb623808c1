"""Which paths are calls of a model, and the plain path that a request for a tier goes by.

A gateway gives a prefix such as `/anthropic` a meaning of its own, and servers differ on escapes and dot segments. So
the path that goes upstream is rebuilt from what was read.
"""

import re
from typing import NamedTuple
from urllib.parse import quote

from decision.vocabulary import PLACE_IN_PATH

_VERSION = r"(/v\d+(?:(?:alpha|beta)\d*)?)?"
_BESIDE_THE_APIS = re.compile(
    _VERSION + r"(/rerank|/moderations|/images/(?:generations|edits|variations)"
    r"|/audio/(?:speech|transcriptions|translations))$",
    re.I,
)
_GOOGLE = re.compile(
    _VERSION + r"((?:/projects/[^/]+/locations/[^/]+)?(?:/publishers/[^/]+)?/(?:tuned)?models/.+):"
    r"(generateContent|streamGenerateContent|countTokens|computeTokens|embedContent|batchEmbedContents"
    r"|predict|rawPredict|streamRawPredict)$",
    re.I,
)
_BEDROCK = re.compile(r"/model/(.+)/(invoke|invoke-with-[a-z-]+|converse|converse-stream|count-tokens)$", re.I)
_DEPLOYMENT = re.compile(r"/(deployments|engines)/([^/]+)/", re.I)
# What is served under a deployment's name. The other APIs take their model from the body alone.
_PER_DEPLOYMENT = ("/chat/completions", "/completions", "/embeddings", "/images/", "/audio/")
# Azure serves these there too, but LiteLLM passes them on to OpenAI, whatever the name.
_PASSED_THROUGH = ("/images/variations", "/audio/")
# Mistral's. It is read as a completion, and served at a path of its own.
_FILL_IN = "/fim/completions"
_FROM_VERSION = re.compile(r"/v1/.*", re.I)


class Operation(NamedTuple):
    # In lower case, with a placeholder for a model.
    name: str
    # Percent-encoded.
    plain_path: str
    is_inference: bool
    # As `RequestFacts.steering`.
    steering: tuple[str, ...] = ()


def operation_of(path: str, api_ending: str | None) -> Operation:
    """`path` is decoded and normalised. `api_ending` is its end, if that names one of the APIs that we read."""
    if found := _GOOGLE.search(path):
        steering = (PLACE_IN_PATH,) if found[2].lower().startswith("/projects/") else ()
        return Operation(f"/models/{{model}}:{found[3].lower()}", _encoded(found[0]), True, steering)
    if found := _BEDROCK.search(path):
        action = found[2].lower()
        return Operation(f"/model/{{model}}/{action}", f"/model/{quote(found[1], safe=':')}/{action}", True)
    if api_ending:
        return _call(path, "/v1", _FILL_IN if path.lower().endswith(_FILL_IN) else api_ending)
    if found := _BESIDE_THE_APIS.search(path):
        # Cohere has two versions of rerank, and some model servers have it without any.
        version = found[1] or ("/v1" if found.start() else "")
        return _call(path, version.lower(), found[2].lower())
    plain = found[0] if (found := _FROM_VERSION.search(path)) else path
    return Operation(plain.lower(), _encoded(plain), False)


def on_stored(collection: str, handle: str, rest: str, recorded: str) -> Operation:
    """On a stored response or conversation. `recorded` is the end of the path without the handle."""
    return Operation(f"/v1{recorded}", _encoded(f"/v1{collection.lower()}/{handle}{rest}"), False)


def _call(path: str, version: str, ending: str) -> Operation:
    if ending.startswith(_PER_DEPLOYMENT) and (found := _DEPLOYMENT.search(path)):
        holder = "/openai/deployments" if found[1].lower() == "deployments" else "/engines"
        steering = (f"the path's {holder}/ prefix",) if ending.startswith(_PASSED_THROUGH) else ()
        return Operation(f"{holder}/{{model}}{ending}", _encoded(f"{holder}/{found[2]}{ending}"), True, steering)
    return Operation(f"/v1{ending}", version + ending, True)


def _encoded(path: str) -> str:
    return quote(path, safe="/:@")
