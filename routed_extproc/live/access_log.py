"""Envoy's access log service, which is how outcomes reach the router. What a provider put in them is untrusted."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from time import time

import grpc
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import DecodeError
from google.protobuf.struct_pb2 import Value

from routed_extproc._proto.access_log_pb2 import DOWNSTREAM_PERIODIC, Entry, StreamAccessLogsMessage
from routed_extproc.dialects.failures import FAILURE_KEY, Exposure, Failure, failure_by_status, failure_in_event
from routed_extproc.dialects.usage import COUNTS, STREAMED, usage_in
from routed_extproc.ground.contract import ANSWER_NAMESPACE, EXPOSURE_KEY, METADATA_NAMESPACE, TICKET_KEY
from routed_extproc.live.ticket import HANDLE_FACTS, Ending, Report, decode_ticket
from routed_extproc.records.ids import is_id

SERVICE = "envoy.service.accesslog.v3.AccessLogService"

_MOST_TOKENS = 10**9
_LONGEST_ID = 2048
# Envoy's response code details for a provider that could not be reached or did not finish.
_BROKEN = (
    *("upstream_reset", "no_healthy_upstream", "response_timeout", "upstream_response_timeout", "upstream_per_try"),
    *("upstream_max_stream_duration", "stream_idle_timeout"),
    "lua_response",  # The tier's token or AWS credentials are missing.
)
# A caller who leaves after this much silence was failed by the tier. SDKs leave at 600 s, and Node's fetch at 300.
_GAVE_UP_MS = 290_000
_ERROR_FACTS = ("error", "error_code")
_EXPOSURES = {each.value: each for each in Exposure}
_NO_FIELDS: Mapping[str, Value] = {}

_log = logging.getLogger(__name__)


class AccessLog:
    def __init__(self, hear: Callable[[Sequence[Report]], Awaitable[None]]) -> None:
        self._hear = hear
        self._streams: set[asyncio.Task[object]] = set()
        self._closed = False

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            "StreamAccessLogs": grpc.stream_unary_rpc_method_handler(self._stream)
        }
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    def close(self) -> None:
        """Ends the streams, which Envoy never does, so that the server can stop. Envoy reconnects to another worker."""
        self._closed = True
        for task in self._streams:
            task.cancel()

    async def _stream(self, _: object, stream: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        task = asyncio.current_task()
        assert task is not None
        self._streams.add(task)
        try:
            while not self._closed and isinstance(message := await stream.read(), bytes):
                if reports := read_reports(message):
                    await self._hear(reports)
        except asyncio.CancelledError:
            if not self._closed:
                raise
        except Exception as error:  # gRPC would log its text, and send it to Envoy
            _log.error("outcomes were dropped", extra={"reason": type(error).__name__})
        finally:
            self._streams.discard(task)
        return b""


def read_reports(message: bytes) -> list[Report]:
    """Leaves out the entries that have no ticket: their requests were not forwarded by a router."""
    try:
        entries = StreamAccessLogsMessage.FromString(message).http_logs.log_entry
    except DecodeError:
        return []
    return [report for report in map(_report, entries) if report]


def _report(entry: Entry) -> Report | None:
    common = entry.common_properties
    namespaces = common.metadata.filter_metadata
    ours = namespaces[METADATA_NAMESPACE].fields
    decision_id = ours["x-routed-decision-id"].string_value
    try:
        ticket = decode_ticket(ours[TICKET_KEY].string_value)
    except ValueError:
        return None
    if not (is_id(decision_id) and 0 < ticket.token < 2**63):
        return None
    answer = dict(namespaces[ANSWER_NAMESPACE].fields) if ANSWER_NAMESPACE in namespaces else _NO_FIELDS
    status = entry.response.response_code.value
    sent, first_byte = common.time_to_first_upstream_tx_byte, common.time_to_first_upstream_rx_byte
    answered = common.HasField("time_to_first_upstream_rx_byte")
    usage = usage_in({name: count for name in COUNTS if (count := _tokens(answer, name)) is not None})
    response_id = answer["id"].string_value if ticket.issues is not None and "id" in answer else ""
    failure = _failure(status, answer, ours[EXPOSURE_KEY].string_value) if answered else None
    ending = _ending(entry, status, answer, failure)
    # Envoy's own answers have a Retry-After too.
    is_providers = ending is Ending.FAILED and not entry.response.response_code_details.startswith(_BROKEN)
    # A stream that is still open has begun well only if it has sent something, and no error.
    has_status = ending is not Ending.RUNNING or (entry.response.response_body_bytes > 0 and not failure)
    return Report(
        decision_id,
        ticket,
        ending,
        status=status if 100 <= status < 600 and has_status else None,
        first_byte_ms=round(max(0.0, _ms(first_byte) - _ms(sent)), 1) if answered else None,
        duration_ms=round(_ms(common.duration), 1),
        input_tokens=usage.input,
        output_tokens=usage.output,
        response_id=response_id if len(response_id) <= _LONGEST_ID else "",
        handles=tuple(answer[key].string_value for key in HANDLE_FACTS if key in answer),
        is_narrow=is_providers and failure is Failure.NARROW,
        wait_seconds=_wait_seconds(answer) if is_providers else 0,
        cached_tokens=usage.cached,
        cache_write_tokens=usage.cache_write,
        streamed_tokens=_tokens(answer, STREAMED),
        was_sent=_was_sent(entry),
        long_write=usage.long_write,
    )


def _failure(status: int, answer: Mapping[str, Value], exposure: str) -> Failure | None:
    if FAILURE_KEY in answer:
        return Failure.NARROW if answer[FAILURE_KEY].string_value == Failure.NARROW else Failure.TIER
    if status >= 300:
        # A gateway with an earlier release's configuration judges nothing, and reads no error's body.
        return failure_by_status(status, Exposure.OPERATION)
    errors = [answer[key].string_value for key in _ERROR_FACTS if key in answer]
    return failure_in_event(errors, _EXPOSURES.get(exposure, Exposure.OPERATION)) if errors else None


def _ending(entry: Entry, status: int, answer: Mapping[str, Value], failure: Failure | None) -> Ending:
    common, details = entry.common_properties, entry.response.response_code_details
    if common.access_log_type == DOWNSTREAM_PERIODIC:
        return Ending.RUNNING
    if details.startswith(_BROKEN) or _gave_up(entry):
        return Ending.FAILED if _was_sent(entry) else Ending.UNREACHABLE
    if details.startswith("downstream_") and not common.HasField("time_to_first_upstream_rx_byte"):
        return Ending.ABANDONED
    # The router failed a masked answer. The tier is not at fault, and will charge for it.
    if details.startswith("ext_proc") and _was_sent(entry):
        return Ending.ABANDONED
    if details != "via_upstream" and not details.startswith("downstream_"):
        return Ending.REFUSED
    if failure:
        return Ending.FAILED
    if not 200 <= status < 300 or any(key in answer for key in _ERROR_FACTS):
        return Ending.REFUSED
    # SDKs hang up at the last event, which can be before the provider has ended its stream.
    whole = common.HasField("time_to_last_upstream_rx_byte") or "output" in answer
    return Ending.SUCCEEDED if whole else Ending.ABANDONED


def _wait_seconds(answer: Mapping[str, Value]) -> float:
    for name, in_a_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        text = answer[name].string_value if name in answer else ""
        with suppress(ValueError, OverflowError):
            date = parsedate_tz(text)
            if (seconds := mktime_tz(date) - time() if date else float(text) / in_a_second) > 0:
                return seconds
    return 0


def _gave_up(entry: Entry) -> bool:
    """Headers do not end the silence: some servers send a stream's before they start to work."""
    common = entry.common_properties
    if entry.response.response_body_bytes or common.HasField("time_to_last_upstream_rx_byte"):
        return False
    return _was_sent(entry) and _ms(common.duration) - _ms(common.time_to_first_upstream_tx_byte) >= _GAVE_UP_MS


def _was_sent(entry: Entry) -> bool:
    return entry.common_properties.HasField("time_to_first_upstream_tx_byte")


def _tokens(answer: Mapping[str, Value], name: str) -> int | None:
    if (value := answer.get(name)) is None or not value.HasField("number_value"):
        return None
    number = value.number_value
    return int(number) if 0 <= number <= _MOST_TOKENS else None


def _ms(duration: Duration) -> float:
    return duration.seconds * 1000 + duration.nanos / 1e6
