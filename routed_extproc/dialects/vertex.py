"""Claude on Vertex AI takes a Messages request with its model in the path, and its version in the body."""

import re
from urllib.parse import quote

import msgspec

from decision.snapshot import Upstream
from decision.vocabulary import Api
from routed_extproc.dialects.body.edits import Edit, without
from routed_extproc.dialects.reading import Reading
from routed_extproc.ground.traffic import Headers

# How such an upstream's URL ends.
CLAUDE_ON_VERTEX = "/publishers/anthropic"
# Of the path that `for_vertex` gives, the gateway keeps the group. The rest tells its filters which API this is.
PATH_PATTERN = "(/models/[^/]+)/v1/messages(?:/count_tokens)?"
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


def without_beta_query(upstream: Upstream) -> Upstream:
    """Anthropic's SDK adds `?beta=true` to its beta calls, but not to those for Vertex."""
    return msgspec.structs.replace(upstream, query=(("beta", ""), *upstream.query))


def _version(headers: Headers) -> bytes:
    """The answer must be in the version that the caller reads. Vertex has a name of its own for that of 2023."""
    asked = dict(headers).get("anthropic-version", "")
    version = asked if _DATE.fullmatch(asked) and asked > "2023-06-01" else "vertex-2023-10-16"
    return f'"anthropic_version":"{version}"'.encode()


def for_vertex(reading: Reading, model: str, headers: Headers, changes: list[Edit]) -> tuple[str, list[Edit]]:
    """The path, and the edits that take the place of `changes`."""
    members = reading.json.members if reading.json else {}
    if reading.facts.api is not Api.MESSAGES or "model" not in members:
        return reading.plain_path, changes
    if reading.plain_path.endswith("/count_tokens"):
        return f"/models/count-tokens:rawPredict{reading.plain_path}", changes
    method = "streamRawPredict" if reading.asks_for_stream else "rawPredict"
    path = f"/models/{quote(model, safe='@')}:{method}{reading.plain_path}"
    named = members["model"]
    others = [each for each in changes if each[:2] != (named.start, named.end)]
    if "anthropic_version" in members:
        return path, [*others, *without(dict(members.items()), ["model"])]
    return path, [*others, (named.first, named.end, _version(headers))]
