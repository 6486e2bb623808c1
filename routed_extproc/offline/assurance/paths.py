"""Reduces all paths to one of each kind that the router and the policies can tell apart."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from decision.proofs import scopes
from decision.snapshot import Snapshot
from decision.vocabulary import Api
from routed_extproc.dialects.endpoints import KNOWN_ENDINGS, endpoint_of
from routed_extproc.ground.refusals import Refusal

# A path that ends so is also matched under its canonical forms.
_STORED_ENDINGS = (
    *(f"/responses/{{id}}{action}" for action in ("", "/cancel", "/input_items")),
    *(f"/conversations/{{id}}{action}" for action in ("", "/items")),
)
# Their `messages` end like the Messages API, and have no canonical form.
_MESSAGE_HOLDERS = ("/threads", "/chat/completions")
# Too many segments to be read as the handle of something stored.
_PAST_ANY_HANDLE = 3


def endpoints(snapshots: Sequence[Snapshot]) -> list[scopes.Endpoint]:
    patterns = sorted({glob for each in snapshots for policy in each.policies for glob in policy.scope.paths})
    endings = [*KNOWN_ENDINGS, *_STORED_ENDINGS, *_other_messages(patterns)]
    paths = [f"/v1{ending}" for ending in KNOWN_ENDINGS]
    paths += (path for segments in (1, _PAST_ANY_HANDLE) for path in scopes.specimens(patterns, endings, segments))
    return scopes.distinct_endpoints(snapshots, map(_read, paths))


def _other_messages(patterns: Sequence[str]) -> Iterator[str]:
    filler = scopes.free_character(patterns)
    tails = (glob[1:].removesuffix("/messages") for glob in patterns if glob[0] == "*" and glob.endswith("/messages"))
    for handle in dict.fromkeys(tail.rpartition("/")[2] for tail in tails):
        for holder in _MESSAGE_HOLDERS:
            yield f"{holder}/{filler}{handle}/messages"
            yield f"{holder}/{handle or filler}/messages"


def _read(text: str) -> scopes.Endpoint:
    """Globs are tried on the decoded path, so a `%` or `?` in one is matched by its escape."""
    path = quote("/" + text.removeprefix("/"), safe="/:")
    try:
        endpoint = endpoint_of(path)
    except Refusal as refusal:
        raise scopes.UndecidableError(f"a glob in match.paths cannot be tried: {refusal.message}") from None
    return scopes.Endpoint(path, Api.OTHER if endpoint.models else endpoint.dialect.api, endpoint.paths)
