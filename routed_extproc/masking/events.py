"""Server-sent events and their JSON, read so that what we do not change can be written as it was."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from classifiers.lanes import pause
from routed_extproc.dialects.body.parsing import Json
from routed_extproc.dialects.content.wording import Object

_BLANK_LINE = re.compile(rb"\n\n|[\r\n]\r\n?")
_PLAIN_BLANK_LINE = re.compile(rb"\n\n")
_COMMENTS = re.compile(rb"(?>(?::[^\r\n]*+)?[\r\n])*+")
_DATA = (b"data:", b"\xef\xbb\xbfdata:")
_NO_DATA = re.compile(rb"(?:\xef\xbb\xbf)?(?>(?:event|id|retry|error|):[^\r\n]*+|data|\s)*+")


def take_events(buffer: bytearray, searched: int) -> Iterator[bytes]:
    """Removes the complete events. Comments between them go at once, since they keep the connection alive."""
    start = max(searched - 1, 0)
    # A search for one literal is many times quicker, and most servers write no carriage return.
    blank_line = _BLANK_LINE if buffer.find(b"\r", start) >= 0 else _PLAIN_BLANK_LINE
    while found := blank_line.search(buffer, start):
        yield _take(buffer, found.end())
        start = 0
    if (found := _COMMENTS.match(buffer)) and found.end():
        yield _take(buffer, found.end())


def _take(buffer: bytearray, size: int) -> bytes:
    taken = bytes(buffer[:size])
    del buffer[:size]
    return taken


def data_of(event: bytes) -> bytes:
    pause()
    lines = [line.partition(b":")[2] for line in event.splitlines() if line.startswith(_DATA)]
    if not lines and not _NO_DATA.fullmatch(event):
        raise ValueError("not an event")
    return b"\n".join(lines).strip()


def with_data(event: bytes, document: Object) -> bytes:
    pause()
    lines = event.splitlines(keepends=True)
    first = next(at for at, line in enumerate(lines) if line.startswith(_DATA))
    ending = lines[first][len(lines[first].rstrip(b"\r\n")) :]
    later = (line for line in lines[first:] if not line.startswith(_DATA))
    return b"".join((*lines[:first], b"data: ", dump(document), ending, *later))


def new_event(document: Object) -> bytes:
    name = f"event: {document['type']}\n".encode() if "type" in document else b""
    return b"%bdata: %b\n\n" % (name, dump(document))


# Python's own parser, because providers write half an emoji and -Infinity, and SDKs take both. A fraction stays as it
# was written, since a float would round a tool's argument.
_decode = json.JSONDecoder(parse_float=msgspec.Raw, parse_constant=msgspec.Raw, strict=False).decode


def load(data: bytes | bytearray) -> Object:
    pause()
    document = _decode(data.decode("utf-8-sig" if data[0] == 0xEF else "utf-8"))
    if type(document) is not dict:
        raise ValueError("not an object")
    return document


def dump(value: Json) -> bytes:
    pause()
    # The quick encoder refuses only what holds half a character.
    with suppress(UnicodeEncodeError):
        written = msgspec.json.encode(value)
        # Some clients end a line at these.
        for mark in "" if written.isascii() else "\x85\u2028\u2029":
            written = written.replace(mark.encode(), b"\\u%04x" % ord(mark))
        return written
    if type(value) is str:
        return json.dumps(value).encode()
    if type(value) is list:
        return b"[%b]" % b",".join(map(dump, value))
    return b"{%b}" % b",".join([b"%b:%b" % (dump(key), dump(each)) for key, each in value.items()])
