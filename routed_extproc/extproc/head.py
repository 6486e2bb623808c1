"""Reads the messages that hold headers. The first also has the filter's mode and the verified claims."""

from collections.abc import Mapping

import msgspec
from google.protobuf.struct_pb2 import Struct, Value

from decision.facts import Failover
from routed_extproc._proto.ext_proc_pb2 import BUFFERED, STREAMED, ProcessingRequest
from routed_extproc.ground.contract import (
    ATTEMPT_NAMESPACE,
    FIRST_ATTEMPT,
    JWT_NAMESPACE,
    MAX_HINT_VALUE_BYTES,
    TRIED_KEY,
    WANTS_MARK_HEADER,
)
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.ground.traffic import TIER_HEADER, UPSTREAM_HEADER, Headers

_OUR_PREFIX = "x-routed-"
_MAX_HEADER_VALUE_BYTES = 32 * 1024
_LONGEST_LENGTH_DIGITS = 20
# In a note, it follows the first attempt's id if `Failover.would_differ` is set.
_WOULD_DIFFER = "+"


class Head(msgspec.Struct, frozen=True):
    method: str
    path: str
    headers: Headers
    claims: Mapping[str, object] | None
    # The names of the caller's `x-routed-*` headers.
    hints: list[str]
    # From `content-length`; 0 without one.
    declared_bytes: int
    body_follows: bool
    # As in `Incoming`.
    repeatable: bool
    failover: Failover | None
    # Whether the filter sends us the answer for as long as we keep the stream open.
    sends_answer: bool

    @property
    def wants_mark(self) -> bool:
        """Whether the listener asks for `contract.MARK`.

        Such a listener also removes the routing headers. If one of those is here, it is a caller who asks.
        """
        return WANTS_MARK_HEADER in self.hints and TIER_HEADER not in self.hints and UPSTREAM_HEADER not in self.hints


def misconfigured(fix: str) -> Refusal:
    return Refusal(Problem.FILTER_MISCONFIGURED, f"Envoy's ext_proc filter would let requests by unread: {fix}.")


def read_head(message: ProcessingRequest, claims_key: str) -> Head:
    """Raises `Refusal`."""
    _check_mode(message)
    headers, pseudo, hints = [], {}, []
    for header in message.request_headers.headers.headers:
        name, raw = header.key.lower(), header.raw_value or header.value
        if len(raw) > MAX_HINT_VALUE_BYTES:
            _check_long_value(name, len(raw))
        value = raw.decode(errors="backslashreplace")
        if name.startswith(":"):
            pseudo[name] = value
            continue
        headers.append((name, value))
        if name.startswith(_OUR_PREFIX):
            hints.append(name)
    method, by_name = pseudo.get(":method", ""), dict(headers)
    declared = _declared_bytes(by_name.get("content-length", "0"))
    upgrade = "upgrade" in by_name
    if upgrade and (declared or method != "GET" or "transfer-encoding" in by_name):
        # An upstream that ignored the upgrade would read a body that we never saw.
        raise Refusal(Problem.INVALID_REQUEST, "An upgrade must be a GET without a body. Drop the Upgrade header.")
    # Envoy never ends the body of an upgrade, so waiting for it would hang.
    body_follows = not (upgrade or message.request_headers.end_of_stream)
    path, claims = pseudo.get(":path", ""), _claims(message, claims_key)
    tried = _metadata(message, ATTEMPT_NAMESPACE, TRIED_KEY)
    # What a caller sends after an upgrade is not kept for another attempt.
    repeatable = tried is not None and not upgrade
    sends_answer = message.protocol_config.response_body_mode == STREAMED and not upgrade
    return Head(
        method, path, tuple(headers), claims, hints, declared, body_follows, repeatable, _failover(tried), sends_answer
    )


def read_answer_head(message: ProcessingRequest) -> tuple[int, Headers]:
    """The upstream's status and headers."""
    headers = tuple(
        (each.key.lower(), (each.raw_value or each.value).decode(errors="backslashreplace"))
        for each in message.response_headers.headers.headers
    )
    return int(dict(headers)[":status"]), headers


def as_note(failover: Failover) -> str:
    """What the gateway hands back with the next attempt. No id or name holds a space."""
    return " ".join((failover.first + _WOULD_DIFFER * failover.would_differ, *failover.tried))


def _failover(note: Value | None) -> Failover | None:
    if note is None or note.string_value == FIRST_ATTEMPT:
        return None
    first, *tried = note.string_value.split(" ")
    return Failover(tuple(tried), first.removesuffix(_WOULD_DIFFER), first.endswith(_WOULD_DIFFER))


def _check_mode(message: ProcessingRequest) -> None:
    if message.observability_mode:
        raise misconfigured("turn observability_mode off")
    if message.protocol_config.request_body_mode == BUFFERED:
        return
    if message.HasField("protocol_config"):
        raise misconfigured("set processing_mode.request_body_mode to BUFFERED")
    raise misconfigured("it sent no protocol_config to show that request_body_mode is BUFFERED; use a newer Envoy")


def _check_long_value(name: str, size: int) -> None:
    kind, limit = "A header", _MAX_HEADER_VALUE_BYTES
    if name.startswith(_OUR_PREFIX):
        kind, limit = "An X-Routed-* header", MAX_HINT_VALUE_BYTES
    if size > limit:
        raise Refusal(Problem.INVALID_REQUEST, f"{kind} has a value of {size} bytes. The limit is {limit}.")


def _declared_bytes(value: str) -> int:
    if not value.isdecimal() or len(value) > _LONGEST_LENGTH_DIGITS:
        raise Refusal(Problem.INVALID_REQUEST, "Content-Length must be a number of bytes.")
    return int(value)


def _metadata(message: ProcessingRequest, namespace: str, key: str) -> Value | None:
    found = message.metadata_context.filter_metadata.get(namespace)
    return None if found is None else found.fields.get(key)


def _claims(message: ProcessingRequest, key: str) -> dict[str, object] | None:
    payload = _metadata(message, JWT_NAMESPACE, key)
    return _mapping(payload.struct_value) if payload is not None and payload.HasField("struct_value") else None


def _mapping(struct: Struct) -> dict[str, object]:
    return {name: _plain(value) for name, value in struct.fields.items()}


def _plain(value: Value) -> object:
    match value.WhichOneof("kind"):
        case "string_value":
            return value.string_value
        case "number_value":
            # Every number arrives as a double, and tenant 42 is not "42.0". Past 2**53 two ids may share a double.
            number = value.number_value
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
        case "bool_value":
            return value.bool_value
        case "struct_value":
            return _mapping(value.struct_value)
        case "list_value":
            return [_plain(item) for item in value.list_value.values]
        case _:
            return None
