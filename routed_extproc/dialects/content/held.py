"""Finding the ids of what a provider holds beside a conversation's history: containers, stores, files and the like."""

import re
from collections.abc import Iterator

from classifiers.lanes import pause
from routed_extproc.dialects.body.parsing import Json
from routed_extproc.dialects.content.state import Held, HeldKind
from routed_extproc.dialects.limits import MAX_DEPTH, too_deep

_TURN, _STORE, _ASSET = HeldKind.TURN, HeldKind.STORE, HeldKind.ASSET
# Names are without case or underscores. These mean the same wherever they stand.
_ANYWHERE = {
    **dict.fromkeys(("vectorstoreid", "vectorstoreids", "cachedcontent"), _STORE),
    **dict.fromkeys(("filesearchstorenames", "ragcorpus", "ragcorpora", "datastore"), _STORE),
    **dict.fromkeys(("previousresponseid", "previousinteractionid"), _STORE),
    **dict.fromkeys(("fileid", "fileids", "fileuri", "inputfileid", "inputfile", "inputfiles"), _ASSET),
    **dict.fromkeys(("trainingfile", "validationfile", "containerid", "skillid"), _ASSET),
}
# By the name of the field around it, which is empty for the body.
_WITHIN = {
    ("", "container"): _TURN,
    ("container", "id"): _TURN,
    ("resumption", "token"): _TURN,
    ("", "conversation"): _STORE,
    ("conversation", "id"): _STORE,
    ("thread", "previousmessageid"): _STORE,
    ("tools", "container"): _STORE,
    ("tools", "tunnelid"): _ASSET,  # the account's way into an MCP server on a private network
    ("environment", "containerid"): _STORE,
    ("parameters", "indexname"): _STORE,  # in Azure's `data_sources`
    ("prompt", "id"): _ASSET,
    ("audio", "id"): _ASSET,
    ("voice", "id"): _ASSET,
}
# Batches and fallbacks hold a request's fields under names that end so, and gateways lift `extra_body` to the top.
_BODIES = ("params", "body", "fallbacks")
# Schemas, tags, and what tools took and gave. A provider looks nothing up that stands there.
_FREE_FORM = frozenset(
    {"parameters", "inputschema", "outputschema", "inputexamples", "schema", "responseformat", "functiondeclarations"}
    | {"metadata", "clientmetadata", "documents", "filters", "annotations", "citations"}
    | {"args", "response", "json", "tooluse", "variables"}
)
# Wherever media is named by an address, these are fetched with the account's credentials.
_PRIVATE_URL = re.compile(r"(?:gs|s3)://|https://generativelanguage\.googleapis\.com/", re.I)
_PUBLIC_URL = re.compile(r"https?://", re.I)


def held_in(key: str, value: Json, within: str = "", depth: int = 1) -> Iterator[Held]:
    """In one field. `within` is the name of the field around it."""
    pause()
    shape, name = type(value), key.casefold().replace("_", "")
    if depth > MAX_DEPTH:
        raise too_deep()
    if shape is str:
        if name.endswith(("url", "uri", "fileid")) and _PRIVATE_URL.match(value):
            yield Held(_ASSET, value)
        elif value and (kind := _WITHIN.get((within, name)) or _ANYWHERE.get(name)) and not _PUBLIC_URL.match(value):
            yield Held(kind, value)
    elif name in _FREE_FORM and within != "datasources":
        return
    elif shape is list:
        for entry in value:
            yield from held_in(key, entry, within, depth + 1)
    elif shape is dict and not _is_nobodys(name, value):
        for inner, member in value.items():
            yield from held_in(inner, member, "" if name.endswith(_BODIES) else name, depth + 1)


def _is_nobodys(name: str, value: dict[str, Json]) -> bool:
    """A skill that the provider publishes, or a call of the caller's own tool."""
    kind = value.get("type")
    return (name == "skills" and kind == "anthropic") or (name == "content" and kind == "tool_use")
