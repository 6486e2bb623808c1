"""A mock model provider on a loopback port that keeps everything it receives."""

import gzip
import json
import re
import socket
import ssl
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self

import zstandard

from routed_extproc.demo.answers import Answer, Json, ToolCall, Usage, answer, first_tool, last_said
from routed_extproc.demo.signatures import objection
from routed_extproc.ground.traffic import Headers

# What real models accept. It is written apart from the router's own table, which it is there to test.
_EFFORTS = {
    r"claude-(haiku-4-5|sonnet-4-5)|gpt-4": (),
    r"claude-": ("low", "medium", "high", "xhigh", "max"),
    r"mistral-": ("none", "high"),
    r"gpt-5-pro": ("high",),
}
_MISTRAL_LACKS = ("max_completion_tokens", "seed", "user", "logit_bias")


@dataclass(frozen=True)
class Received:
    method: str
    path: str
    # Lower-case names, in order.
    headers: Headers
    # As it arrived, still compressed.
    body: bytes

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key == name), None)

    def inflated(self) -> bytes:
        match self.header("content-encoding"):
            case "gzip":
                return gzip.decompress(self.body)
            case "zstd":
                return zstandard.ZstdDecompressor().decompressobj().decompress(self.body)
        return self.body

    def json(self) -> Any:
        return json.loads(self.inflated())


class MockProvider:
    """Answers every API with "Hello from NAME.", while it is entered. With `tls`, it speaks HTTPS as `localhost`."""

    def __init__(self, name: str = "mock", tls: ssl.SSLContext | None = None) -> None:
        self.name = name
        self.text = f"Hello from {name}."
        self.received: list[Received] = []
        # The most requests that were waiting out `delay_seconds` together.
        self.most_at_once = 0
        # Set these to change how it answers.
        self.fail_with: int | None = None
        self.usage = Usage()
        self.delay_seconds = 0.0
        self.extra_headers: Headers = ()
        # As real providers vary: a suffix such as "; charset=utf-8", and gzip if it is accepted, or always.
        self.type_suffix = ""
        self.compresses: Literal["never", "if accepted", "always"] = "never"
        # Answer a request that offers tools with a call of the first, after signed reasoning if that is asked for.
        self.calls_tools = False
        # Chooses the call instead, from the request.
        self.script: Callable[[Json], ToolCall | None] = self._first_tool
        # Say the request's last message instead of `text`, and give it to the first tool as `text`. Streams then have
        # `cut` characters of text or arguments in each event, which cuts every placeholder.
        self.echoes = False
        self.cut = 3

        self._flowing = threading.Event()
        self._flowing.set()
        self._closed = threading.Event()
        self._waiting: list[object] = []
        self._server = _Server(self, tls)
        self.port: int = self._server.server_address[1]
        self.url = f"https://localhost:{self.port}" if tls else f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._flowing.set()
        self._server.shutdown()
        self._server.server_close()

    def reply(self, received: Received) -> tuple[int, Answer]:
        if self.fail_with:
            return self.fail_with, {"type": "error", "error": {"type": "api_error", "message": "The mock failed."}}
        fields = _fields(received)
        if why := objection(self.name, fields) or next(_refused_parameters(received.path, fields), None):
            return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": why}}
        text, cut = (last_said(fields), self.cut) if self.echoes else (self.text, None)
        tool = self.script(fields)
        return 200, answer(received.method, received.path, fields, text, tool, self.name, self.usage, cut)

    def _first_tool(self, asked: Json) -> ToolCall | None:
        return first_tool(asked, last_said(asked) if self.echoes else None) if self.calls_tools else None

    def take(self) -> list[Received]:
        """What arrived since the last call."""
        taken = self.received[:]
        del self.received[: len(taken)]
        return taken

    @contextmanager
    def holding_streams(self) -> Iterator[None]:
        """Streams stop after their first event, and go on when the block ends."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, provider: MockProvider, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider = provider
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def handle_error(self, request: socket.socket | tuple[bytes, socket.socket], client_address: Any) -> None:
        # A caller that hangs up or distrusts the certificate is no fault of the mock's.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def _serve(self) -> None:
        provider = self.server.provider
        if provider._closed.is_set():  # a connection kept alive must not outlive the provider
            self.close_connection = True
            return
        headers = tuple((name.lower(), value) for name, value in self.headers.items())
        received = Received(self.command, self.path, headers, self._read_body())
        provider.received.append(received)
        provider._waiting.append(self)
        provider.most_at_once = max(provider.most_at_once, len(provider._waiting))
        provider._closed.wait(provider.delay_seconds)
        provider._waiting.remove(self)
        status, reply = provider.reply(received)
        if isinstance(reply, list):
            self._send_stream(reply)
        else:
            self._send_json(status, reply)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve  # noqa: N815 - http.server's names

    def _read_body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        while self.rfile.readline().strip():  # trailers
            pass
        return b"".join(chunks)

    def _send_head(self, status: int, *headers: tuple[str, str]) -> None:
        self.send_response(status)
        for name, value in (*headers, *self.server.provider.extra_headers):
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status: int, document: Json) -> None:
        body = json.dumps(document).encode()
        if self._compresses:
            body = gzip.compress(body)
        self._send_head(status, *self._described("application/json"), ("content-length", str(len(body))))
        self.wfile.write(body)

    def _send_stream(self, events: list[bytes]) -> None:
        self._send_head(200, *self._described("text/event-stream"), ("transfer-encoding", "chunked"))
        if self._compresses:
            packer = zlib.compressobj(wbits=31)
            events = [*(packer.compress(each) + packer.flush(zlib.Z_SYNC_FLUSH) for each in events), packer.flush()]
        for event in (*events, b""):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
            self.server.provider._flowing.wait()

    @property
    def _compresses(self) -> bool:
        when = self.server.provider.compresses
        return when == "always" or (when == "if accepted" and "gzip" in self.headers.get("accept-encoding", ""))

    def _described(self, media_type: str) -> Headers:
        provider = self.server.provider
        content_type = ("content-type", media_type + provider.type_suffix)
        return (content_type, ("content-encoding", "gzip")) if self._compresses else (content_type,)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _refused_parameters(path: str, request: Json) -> Iterator[str]:
    """A mock that is asked for a real model refuses what that model refuses."""
    model, on_chat = str(request.get("model")), "/chat/completions" in path
    holder = request.get("reasoning") or request.get("output_config")
    effort = request.get("reasoning_effort") or (holder.get("effort") if isinstance(holder, dict) else None)
    taken = next((efforts for pattern, efforts in _EFFORTS.items() if re.match(pattern, model)), None)
    if effort and taken is not None and effort not in taken:
        yield f"{model} takes these efforts: {', '.join(taken) or 'no effort at all'}."
    if on_chat and re.match(r"gpt-(5\.[4-9]|6)", model) and request.get("tools") and effort not in (None, "none"):
        yield f"{model} takes no reasoning_effort beside tools on chat completions."
    if on_chat and re.match(r"gpt-[56]|o\d", model) and "max_tokens" in request:
        yield f"{model} takes max_completion_tokens in place of max_tokens."
    if model.startswith("mistral-"):
        yield from (f"{model} does not know {name}." for name in _MISTRAL_LACKS if name in request)


def _fields(received: Received) -> Json:
    try:
        document = received.json()
    except (ValueError, OSError, RecursionError, zstandard.ZstdError):
        return {}
    return document if isinstance(document, dict) else {}
