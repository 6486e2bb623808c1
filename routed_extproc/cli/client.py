"""What the commands that ask a running router share: its address, the token, and clear errors."""

import os
import ssl
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn, TypeVar

import httpx
import msgspec
import typer

from routed_extproc.cli.console import Exit, fail
from routed_extproc.ground.refusals import Refusal
from routed_extproc.records.views import DecisionPage, DecisionSummary
from routed_extproc.web.copied_names import decision_id_in
from routed_extproc.web.tokens import TOKEN_VARIABLE, TokenError, checked_token
from routed_extproc.web.views import Trace

T = TypeVar("T")

DEFAULT_SERVER = "http://127.0.0.1:8080"
ROUTING = "/api/org/-/routing"

Server = Annotated[
    str,
    typer.Option(
        "--server", envvar="ROUTED_SERVER", metavar="URL", help="The router's --http-addr.", rich_help_panel="Router"
    ),
]
TokenFile = Annotated[
    Path | None,
    typer.Option(
        "--token-file", help=f"A file that holds the API token, in place of {TOKEN_VARIABLE}.", rich_help_panel="Router"
    ),
]
Tenant = Annotated[str | None, typer.Option("--tenant", "--org", help="Only this tenant.")]

_PAGE = 200
_TIMEOUT_SECONDS = 30


class Client:
    """Any failure ends the command with a message."""

    def __init__(self, server: str, token_file: Path | None) -> None:
        url, token = _url(server), _token(token_file)
        self._server = str(url.copy_with(username=None, password=None)).rstrip("/")
        self._http = httpx.Client(
            base_url=self._server,
            headers={"authorization": f"Bearer {token}"} if token else {},
            timeout=_TIMEOUT_SECONDS,
            # The system's authorities, or those of SSL_CERT_FILE. Loading them is slow, and plain HTTP needs none.
            verify=ssl.create_default_context() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # A proxy would read the token of a plain request.
            trust_env=url.scheme == "https",
        )

    def get(self, path: str, answer: type[T], query: Mapping[str, str | int | None]) -> T:
        given = {name: value for name, value in query.items() if value is not None}
        return self._ask(answer, lambda: self._http.get(path, params=given))

    def post(self, path: str, answer: type[T], headers: Iterable[tuple[str, str]], body: bytes) -> T:
        """A header that would replace the API token is left out."""
        sent = [(name, value) for name, value in headers if name != "authorization"]
        return self._ask(answer, lambda: self._http.post(path, headers=httpx.Headers(sent, "utf-8"), content=body))

    def _ask(self, answer: type[T], send: Callable[[], httpx.Response]) -> T:
        try:
            response = send()
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            fail(f"cannot ask the router at {self._server}: {error}. Give its --http-addr as --server URL.")
        try:
            if not response.is_success:
                _refused(response)
            return msgspec.json.decode(response.content, type=answer)
        except msgspec.DecodeError:
            fail(f"{self._server} is not a router's HTTP API (status {response.status_code}). Check --server.")

    def decisions(self, filters: Mapping[str, str | None], limit: int, before: str | None = None) -> DecisionPage:
        """The newest `limit`, from as many pages as it takes."""
        # The API takes an empty filter for none, and a shell variable that is not set would list everything.
        if empty := [name for name, value in filters.items() if value is not None and not value.strip()]:
            fail(f"the {empty[0]} to look for is empty", Exit.USAGE)
        found: list[DecisionSummary] = []
        while True:
            query = {**filters, "before": before, "limit": min(_PAGE, limit - len(found))}
            page = self.get(f"{ROUTING}/decisions", DecisionPage, query)
            found += page.decisions
            before = page.next
            if before is None or len(found) >= limit:
                return DecisionPage(tuple(found), before, () if found else page.notes)

    def trace(self, decision_id: str, children_after: str | None = None) -> Trace:
        with suppress(Refusal):
            decision_id = decision_id_in(decision_id) or decision_id
        if not (decision_id.isascii() and decision_id.isalnum()):
            fail(f"{decision_id!r} is not a decision id; `routedctl decisions list` shows them", Exit.USAGE)
        return self.get(f"{ROUTING}/decisions/{decision_id}", Trace, {"childrenAfter": children_after})


class _Message(msgspec.Struct):
    message: str


class _Failure(msgspec.Struct):
    error: _Message


def _refused(response: httpx.Response) -> NoReturn:
    message = msgspec.json.decode(response.content, type=_Failure).error.message
    if response.status_code == httpx.codes.UNAUTHORIZED:
        message += f" routedctl takes it from {TOKEN_VARIABLE} or --token-file."
    fail(message, Exit.USAGE if response.status_code == httpx.codes.BAD_REQUEST else Exit.FAILED)


def _url(server: str) -> httpx.URL:
    try:
        url = httpx.URL(server if "://" in server else f"http://{server}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        fail(f"--server must be a URL, like {DEFAULT_SERVER}", Exit.USAGE)
    return url


def _token(file: Path | None) -> str | None:
    try:
        if file:
            return checked_token(file.read_text("utf-8-sig").strip(), f"{file} must hold one token alone")
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        return checked_token(token, TOKEN_VARIABLE) if token else None
    except OSError as error:
        fail(f"{file}: {error.strerror}")
    except UnicodeDecodeError:
        fail(f"{file}: not UTF-8 text")
    except TokenError as error:
        fail(str(error))
