"""The text that travels around a body. Headers and the query reach the upstream too, and apps put their user there."""

import re
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

from classifiers.texts import Source
from routed_extproc.requests.tally import Tally
from routed_extproc.traffic import Incoming

# What HTTP, proxies and SDKs add. `x-routed-*` is not forwarded.
_PLUMBING = (
    r"(?:accept|content|sec|x-stainless|x-routed|x-envoy|x-b3|x-datadog)-.*"
    r"|accept|host|connection|upgrade|te|expect|transfer-encoding|user-agent|date|forwarded|via"
    r"|x-forwarded-(?:for|host|port|proto)|x-real-ip|x-title|.*trace.*"
    r"|(?:.*-)?(?:request-id|version|beta|(?:app|application|client|sdk|service)-name)"
)
# A credential is for the gateway or the provider. Finding it would make every request confidential.
_CREDENTIALS = r".*(?:key|token|secret|password|auth|authorization|cookie|signature|credential|assertion)|sig"
_SKIPPED_NAME = re.compile(f"{_PLUMBING}|{_CREDENTIALS}")
# Without a prefix, under which a gateway would pass the headers on to a provider.
_LISTING = re.compile(r"(?:/v1|/v1beta)?/models(?:/\w[\w.:-]*)*/?(?:\?|$)")
_SKIPPED_VALUE = re.compile(r"Bearer \S+|eyJ[\w.=-]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def read_envelope(incoming: Incoming, tally: Tally) -> None:
    # Front ends name their user in a header of every request, and a listing of models reaches no model.
    if incoming.body or not _LISTING.match(incoming.path):
        _add(tally, "headers", [(name, unquote(value)) for name, value in incoming.headers if _is_scanned(name)])
    if query := incoming.path.partition("?")[2]:
        pairs = (pair.partition("=") for pair in query.split("&"))
        decoded = ((unquote_plus(name), unquote_plus(value)) for name, _, value in pairs)
        _add(tally, "query", [(name, value) for name, value in decoded if _is_scanned(name)])


def _add(tally: Tally, where: str, fields: list[tuple[str, str]]) -> None:
    if lines := [f"{name}: {value}" for name, value in fields if not _SKIPPED_VALUE.fullmatch(value)]:
        tally.add_text(Source.OTHER, where, lines)


@lru_cache(maxsize=256)
def _is_scanned(name: str) -> bool:
    return _SKIPPED_NAME.fullmatch(name.lower()) is None
