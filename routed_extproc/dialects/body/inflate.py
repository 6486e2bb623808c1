"""Undoing `content-encoding`, without ever holding much more than the size limit."""

import zlib
from collections.abc import Callable, Iterator

import zstandard

from classifiers.lanes import pause
from routed_extproc.dialects.limits import MAX_COMPRESSED_MEMBERS, invalid, too_many
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.ground.traffic import Incoming

_GZIP_STEP = 1 << 16
_GZIP_PIECE = 1 << 20
# The zstd decoder takes no output limit. Four bytes can stand for 128 KiB, so a step gives 8 MiB at most.
_ZSTD_STEP = 256
# The largest that any compression level uses. Memory is touched only as far as the output goes.
_ZSTD_WINDOW = 1 << 27


def inflates(incoming: Incoming) -> bool:
    """Whether the body is compressed, so that a small one may still be much work."""
    return bool(_codings(incoming))


def inflated_body(incoming: Incoming, limit: int) -> bytes:
    body = incoming.body
    if len(body) > limit:
        raise _too_large(limit)
    codings = _codings(incoming)
    if not body or not codings:
        return body
    if len(codings) > 1 or codings[0] not in _DECODERS:
        raise Refusal(
            Problem.UNSUPPORTED_ENCODING,
            "The content-encoding is not supported. Send the body uncompressed, or compressed once with gzip or zstd.",
        )
    pieces, size = [], 0
    try:
        for piece in _DECODERS[codings[0]](memoryview(body)):
            pause()
            size += len(piece)
            if size > limit:
                raise _too_large(limit)
            pieces.append(piece)
    except (zlib.error, zstandard.ZstdError, EOFError):
        raise invalid(
            f"The content-encoding says {codings[0]}, but the body is not {codings[0]}, is cut off, or has other "
            "bytes after it. If a proxy has already decompressed it, remove the header."
        ) from None
    return b"".join(pieces)


def _codings(incoming: Incoming) -> list[str]:
    return [
        coding
        for name, value in incoming.headers
        if name == "content-encoding"
        for part in value.split(",")
        if (coding := part.strip().lower()) not in ("", "identity")
    ]


def _gzip(data: memoryview) -> Iterator[bytes]:
    at = 0
    for _ in range(MAX_COMPRESSED_MEMBERS):
        member = zlib.decompressobj(zlib.MAX_WBITS | 16)
        while not member.eof:
            step = data[at : at + _GZIP_STEP]
            piece = member.decompress(step, _GZIP_PIECE)
            if not step and not piece:
                raise EOFError
            at += len(step) - len(member.unused_data if member.eof else member.unconsumed_tail)
            yield piece
        if at == len(data):
            return
    raise too_many(MAX_COMPRESSED_MEMBERS, "gzip members")


def _zstd(data: memoryview) -> Iterator[bytes]:
    at = 0
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    for _ in range(MAX_COMPRESSED_MEMBERS):
        frame = decompressor.decompressobj()
        while not frame.eof:
            step = data[at : at + _ZSTD_STEP]
            if not step:
                raise EOFError
            yield frame.decompress(step)
            at += len(step) - len(frame.unused_data)
        if at == len(data):
            return
    raise too_many(MAX_COMPRESSED_MEMBERS, "zstd frames")


def _too_large(limit: int) -> Refusal:
    return Refusal(
        Problem.BODY_TOO_LARGE,
        f"The body, uncompressed, is larger than {limit:,} bytes. "
        "Send less, or ask the operator to raise --max-body-bytes.",
    )


_DECODERS: dict[str, Callable[[memoryview], Iterator[bytes]]] = {"gzip": _gzip, "x-gzip": _gzip, "zstd": _zstd}
