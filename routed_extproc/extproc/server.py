"""The gRPC server: moves messages between Envoy and an `Exchange`."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import grpc
import msgspec
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse

from classifiers.interface import place_of
from classifiers.lanes import in_slices
from routed_extproc._proto.ext_proc_pb2 import ProcessingRequest
from routed_extproc.extproc.exchange import Exchange, ProtocolError, State, Step
from routed_extproc.extproc.limits import MOST_MASKED_ANSWERS, BodyBudget, Reservation
from routed_extproc.ground import contract
from routed_extproc.ground.addresses import Address, ServeError
from routed_extproc.ground.refusals import Refusal
from routed_extproc.ground.traffic import Handler, Incoming
from routed_extproc.live.access_log import AccessLog
from routed_extproc.masking.restoring import MAX_DOCUMENT_BYTES, Unrestorable

SERVICE = "envoy.service.ext_proc.v3.ExternalProcessor"
UNDECIDED = "routed: the request was not decided"
UNRESTORED = "routed: the answer was not restored"

_Stream: TypeAlias = "grpc.aio.ServicerContext[bytes, bytes]"
_Behaviour: TypeAlias = Callable[[object, _Stream], Awaitable[bytes | None]]
_Method: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"
_METHOD = f"/{SERVICE}/Process"
_log = logging.getLogger(__name__)


class ExtProcServer:
    """Serves `handler` to Envoy. Once started, its health is NOT_SERVING until `set_ready(True)`.

    `on_refusal` hears of the requests that are refused before they reach the handler. `response_phase` is for filters
    that send response headers and cannot say so in their gRPC metadata.
    """

    def __init__(
        self,
        handler: Handler,
        address: Address,
        max_body_bytes: int = contract.DEFAULT_MAX_BODY_BYTES,
        tls_dir: Path | None = None,
        *,
        claims_key: str = contract.DEFAULT_CLAIMS_KEY,
        response_phase: bool = False,
        on_refusal: Callable[[Refusal], None] = lambda _: None,
        access_log: AccessLog | None = None,
    ) -> None:
        self._handler = handler
        self._address = address
        self._max_body_bytes = max_body_bytes
        self._tls_dir = tls_dir
        self._claims_key = claims_key
        self._response_phase = response_phase
        self._on_refusal = on_refusal
        self._access_log = access_log
        self._budget = BodyBudget(max_body_bytes)
        self._health = health.aio.HealthServicer()
        self._server: grpc.aio.Server | None = None
        self._stopping = False
        self._masked_answers = 0
        self._awaiting_answers: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """Raises `ServeError`."""
        credentials = _credentials(self._tls_dir) if self._tls_dir else None
        # A JSON answer comes in one message too.
        largest = max(self._max_body_bytes, MAX_DOCUMENT_BYTES)
        server = grpc.aio.server(
            options=[
                ("grpc.max_receive_message_length", largest + contract.ENVELOPE_BYTES),
                # Otherwise a second router on the same port starts quietly and takes some of the traffic.
                ("grpc.so_reuseport", 0),
            ]
        )
        process = _Process(self._process_request, self._process_request_and_answer, self._response_phase)
        server.add_generic_rpc_handlers([process])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        await self.set_ready(False)
        if self._access_log:
            server.add_generic_rpc_handlers([self._access_log.handler()])
        try:
            if credentials:
                server.add_secure_port(str(self._address), credentials)
            else:
                server.add_insecure_port(str(self._address))
        except RuntimeError:
            raise ServeError(
                f"cannot listen on {self._address}: it is in use or not of this machine. Choose another --extproc-addr."
            ) from None
        await server.start()
        self._server = server

    async def set_ready(self, ready: bool) -> None:
        """Has no effect once `stop` has begun."""
        status = HealthCheckResponse.SERVING if ready else HealthCheckResponse.NOT_SERVING
        for service in (health.OVERALL_HEALTH, SERVICE):
            await self._health.set(service, status)

    async def stop(self, grace: float = 10, notice: float = contract.HEALTH_CHECK_INTERVAL_SECONDS * 1.25) -> None:
        """Serves as NOT_SERVING for `notice` seconds, so that Envoy turns away; then drains for at most `grace`."""
        self._stopping = True
        await self._health.enter_graceful_shutdown()
        if self._server:
            await asyncio.sleep(notice)
            for task in self._awaiting_answers:
                task.cancel()
            if self._access_log:
                self._access_log.close()
            await self._server.stop(grace)

    async def _process_request(self, _: object, stream: _Stream) -> bytes:
        """Envoy takes a clean close for consent. gRPC sends the returned reply and that close in one write."""
        exchange, room = Exchange(self._claims_key), Reservation(self._budget)
        _current_task().add_done_callback(lambda _: room.release())  # once the verdict has left
        return await _or_abort(self._last_reply(exchange, room, stream), exchange, stream)

    async def _process_request_and_answer(self, _: object, stream: _Stream) -> None:
        """Returning closes the stream cleanly, so it must not happen before the verdict is sent."""
        exchange, room = Exchange(self._claims_key, response_phase=True), Reservation(self._budget)
        try:
            await stream.write(await _or_abort(self._last_reply(exchange, room, stream), exchange, stream))
        finally:
            room.release()
        if exchange.state is State.ANSWER and not self._stopping:
            await self._label_answer(exchange, stream)

    async def _last_reply(self, exchange: Exchange, room: Reservation, stream: _Stream) -> bytes | None:
        """The verdict or, for a masked request, the end of its answer. None if Envoy left first."""
        verdict = await self._decide(exchange, room, stream)
        if verdict is None or not exchange.restoring:
            return verdict
        self._masked_answers += 1
        try:
            await stream.write(verdict)
            del verdict  # it holds the body, and the answer may take minutes
            room.release()
            return await _restore(exchange, stream)
        finally:
            self._masked_answers -= 1

    async def _decide(self, exchange: Exchange, room: Reservation, stream: _Stream) -> bytes | None:
        """Sends every reply before the verdict, which it returns. None if Envoy left first."""
        while (message := await _read(stream)) is not None:
            step = exchange.receive(message)
            del message  # it holds a copy of the body
            if not exchange.decided:
                step = await _with_room(step, exchange, room)
            if isinstance(step, Incoming):
                if self._masked_answers >= MOST_MASKED_ANSWERS:
                    step = msgspec.structs.replace(step, restorable=False)
                step = exchange.conclude(await self._handler(step))
            elif exchange.refusal:
                self._on_refusal(exchange.refusal)
            if exchange.decided:
                return step.SerializeToString()
            await stream.write(step.SerializeToString())
        return None

    async def _label_answer(self, exchange: Exchange, stream: _Stream) -> None:
        """The request is on its way, and an abort would cut its answer. Whatever happens here, the close is clean."""
        task = _current_task()
        self._awaiting_answers.add(task)
        with suppress(asyncio.CancelledError, Exception):
            while exchange.state is State.ANSWER and (message := await _read(stream)) is not None:
                step = exchange.receive(message)
                assert not isinstance(step, Incoming)
                await stream.write(step.SerializeToString())
        self._awaiting_answers.discard(task)


class _Process(grpc.GenericRpcHandler):
    """Picks a stream's handler. Neither has codecs: messages are parsed where a failure is ours to report.

    Envoy cannot tell the two kinds apart, but gRPC sends a unary handler's reply and its status in one write.
    """

    def __init__(self, request_only: _Behaviour, with_answer: _Behaviour, response_phase: bool) -> None:
        self._with_answer: _Method = grpc.stream_stream_rpc_method_handler(with_answer)
        self._usual: _Method = (
            self._with_answer if response_phase else grpc.stream_unary_rpc_method_handler(request_only)
        )

    def service(self, call: grpc.HandlerCallDetails) -> "_Method | None":
        if call.method != _METHOD:
            return None
        return self._with_answer if contract.RESPONSE_PHASE_METADATA in call.invocation_metadata else self._usual


async def _or_abort(replying: Awaitable[bytes | None], exchange: Exchange, stream: _Stream) -> bytes:  # noqa: RET503 - `abort` raises
    """The reply after which the stream may close. Without one it aborts the stream, and Envoy fails the request."""
    try:
        if reply := await replying:
            return reply
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) and _current_task().cancelling():
            raise
        if not stream.done():
            what = "An answer was not restored" if exchange.restoring else "A request was not decided"
            _log.error("%s: %s", what, _describe(error))
    # Outside `except`, so that gRPC never sees the exception or its text.
    await stream.abort(grpc.StatusCode.INTERNAL, UNRESTORED if exchange.restoring else UNDECIDED)


async def _restore(exchange: Exchange, stream: _Stream) -> bytes | None:
    """Sends every reply but the last, which it returns. It reads no chunk before the one before has left."""
    while (message := await _read(stream)) is not None:
        step = await in_slices(partial(exchange.receive, message))
        assert not isinstance(step, Incoming)
        if not exchange.restoring:
            return step.SerializeToString()
        await stream.write(step.SerializeToString())
    return None


async def _with_room(step: Step, exchange: Exchange, room: Reservation) -> Step:
    """`step` once there is room for the body, or else a refusal.

    The wait comes before the reply to the headers. Envoy keeps the body until then, so waiting costs us no memory.
    """
    try:
        if isinstance(step, Incoming):
            room.correct(len(step.body))
            return msgspec.structs.replace(step, waited_seconds=room.waited_seconds)
        await room.make(exchange.declared_bytes)
    except Refusal as refusal:
        return exchange.refuse(refusal)
    return step


async def _read(stream: _Stream) -> ProcessingRequest | None:
    data = await stream.read()
    return ProcessingRequest.FromString(data) if isinstance(data, bytes) else None


def _current_task() -> asyncio.Task[None]:
    task = asyncio.current_task()
    assert task is not None
    return task


def _describe(error: BaseException) -> str:
    """An exception's text may quote a prompt, so only our own is shown."""
    if isinstance(error, ProtocolError):
        return f"Envoy sent {error}"
    if isinstance(error, Unrestorable):
        return str(error)
    return f"{type(error).__name__} at {place_of(error)}"


def _credentials(directory: Path) -> grpc.ServerCredentials:
    certificate, key = directory / contract.CERTIFICATE_FILE, directory / contract.KEY_FILE
    authority = directory / contract.AUTHORITY_FILE
    try:
        # gRPC would report a bad file as a port that it cannot bind.
        check = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        check.load_cert_chain(certificate, key, password="")
        clients = None
        if authority.exists():
            check.load_verify_locations(authority)
            clients = authority.read_bytes()
        pair = (key.read_bytes(), certificate.read_bytes())
    except OSError as error:
        raise ServeError(
            f"cannot use the TLS files in {directory}: {error.strerror}. It needs {certificate.name}, its "
            f"unencrypted {key.name} and, for mutual TLS, {authority.name}, all in PEM."
        ) from None
    return grpc.ssl_server_credentials([pair], clients, require_client_auth=clients is not None)
