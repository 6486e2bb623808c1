"""Captured traffic: files of one request a line, and what Envoy's tap filter writes."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from decision.compiler.diagnostics import nearest
from routed_extproc.ground.traffic import Incoming
from routed_extproc.offline.inputs import DEFAULT_PATH, HeaderMap, InputError, flatten, opened, post

_TAP_START = re.compile(r'\s*\{\s*"http_(buffered_trace|streamed_trace_segment)"')
# The router accepts half an emoji and the line's parser does not. Other escapes are matched to step over them.
_ESCAPE = re.compile(r"(\\ud[89ab]..\\ud[c-f]..|\\[^u])|\\ud[89a-f]..", re.IGNORECASE)
_NEXT_VALUE = re.compile(r"\S")


@dataclass(frozen=True)
class Captured:
    """One request, or why it could not be read."""

    source: str  # file and line, or file and trace
    request: Incoming | None = field(default=None, repr=False)  # test reports must not print prompts
    problem: str = ""

    def __str__(self) -> str:
        return self.source


class _Header(msgspec.Struct):
    key: str
    value: str = ""
    raw_value: bytes = b""


class _Body(msgspec.Struct):
    as_bytes: bytes = b""
    as_string: str = ""
    truncated: bool = False


class _Message(msgspec.Struct):
    headers: list[_Header] = []
    body: _Body | None = None


class _BufferedTrace(msgspec.Struct):
    request: _Message


class _TraceSegment(msgspec.Struct):
    trace_id: str = ""
    request_headers: _Message | None = None
    request_body_chunk: _Body | None = None


class _Trace(msgspec.Struct):
    http_buffered_trace: _BufferedTrace | None = None
    http_streamed_trace_segment: _TraceSegment | None = None


def read_captures(paths: Iterable[Path], default_path: str = DEFAULT_PATH) -> Iterator[Captured]:
    """A folder stands for its JSON files. Raises `InputError` for a file that is unreadable as a whole."""
    for path in paths:
        for file in sorted(path.glob("[!.]*.json*")) if path.is_dir() else [path]:
            with opened(file) as stream:
                head = list(itertools.islice(stream, 2))
                if _TAP_START.match("".join(head)):
                    yield from _taps(file, "".join(head) + stream.read())
                elif head and (head[0].strip() == "{" or head[0].lstrip().startswith("[")):
                    raise InputError(f"{file}: write one request on each line; `jq -c` converts a JSON file")
                else:
                    lines = enumerate(itertools.chain(head, stream), 1)
                    yield from (_line(f"{file}:{n}", line, default_path) for n, line in lines if line.strip())


def _line(source: str, line: str, default_path: str) -> Captured:
    try:
        # Values stay raw: the router must see the request's own bytes, duplicate keys and all.
        whole_characters = _ESCAPE.sub(lambda escape: escape[1] or "\\ufffd", line)
        fields = msgspec.json.decode(whole_characters, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        fields = {}
    if "request" not in fields or "model" in fields:
        return Captured(source, post(default_path, (), line.encode()))
    try:
        for key in fields.keys() - {"path", "headers"}:
            if meant := nearest(key, ("path", "headers")):
                raise InputError(f"unknown field {key!r}; did you mean {meant!r}?")
        path = msgspec.json.decode(fields.get("path", b"null"), type=str | None)
        headers = msgspec.json.decode(fields.get("headers", b"null"), type=HeaderMap | None)
        return Captured(source, post(path or default_path, flatten(headers or {}), bytes(fields["request"])))
    except msgspec.DecodeError:
        return Captured(source, problem="`path` must be a string, and `headers` an object of strings")
    except InputError as error:
        return Captured(source, problem=str(error))


def _taps(file: Path, text: str) -> Iterator[Captured]:
    requests: dict[str | int, tuple[list[_Header], list[_Body]]] = {}
    for index, trace in enumerate(_traces(file, text)):
        if buffered := trace.http_buffered_trace:
            requests[index] = (buffered.request.headers, [buffered.request.body or _Body()])
        elif segment := trace.http_streamed_trace_segment:
            headers, chunks = requests.setdefault(segment.trace_id, ([], []))
            headers += segment.request_headers.headers if segment.request_headers else []
            chunks += [segment.request_body_chunk or _Body()]
    for number, (headers, chunks) in enumerate(requests.values(), 1):
        yield _tapped(f"{file}#{number}", headers, chunks)


def _traces(file: Path, text: str) -> Iterator[_Trace]:
    """Envoy writes indented JSON values one after another."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NEXT_VALUE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
            yield msgspec.convert(value, _Trace)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file}: not a whole Envoy tap capture: {error}") from None


def _tapped(source: str, headers: list[_Header], chunks: list[_Body]) -> Captured:
    if any(chunk.truncated for chunk in chunks):
        return Captured(source, problem="Envoy cut this body short; raise the tap's max_buffered_rx_bytes")
    pairs = [(each.key.lower(), each.value or each.raw_value.decode(errors="replace")) for each in headers]
    pseudo = dict(pairs)
    if ":path" not in pseudo:
        return Captured(source, problem="the trace has no request headers")
    body = b"".join(chunk.as_bytes or chunk.as_string.encode(errors="replace") for chunk in chunks)
    plain = tuple(pair for pair in pairs if not pair[0].startswith(":"))
    return Captured(source, Incoming(pseudo.get(":method", "POST"), pseudo[":path"], plain, body))
