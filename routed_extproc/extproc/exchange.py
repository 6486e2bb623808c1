"""One request's exchange with Envoy, as a state machine without I/O.

    HEADERS --request_headers--> BODY --request_body--> DECIDING --forward--> ANSWER --response_headers--> DONE
       |                                                 ^    |
       +---- no body, or an upgrade ---------------------+    +--respond, or forward with no response phase--> DONE

A masked request goes from DECIDING to MASKED, with response_headers to RESTORING, and with the answer's end to DONE.
A refusal leads from HEADERS, BODY or DECIDING to DONE, and one of Envoy's from HEADERS. Every other transition is a
`ProtocolError`.

Envoy forwards the original request if the stream closes cleanly before the final reply. The stream may therefore
close cleanly only when `decided` is true and the last reply has been sent. It also lets the rest of an answer pass as
it is, so the stream must not close cleanly while `restoring` is true.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import ClassVar

from routed_extproc._proto.ext_proc_pb2 import ProcessingRequest, ProcessingResponse
from routed_extproc.extproc import replies
from routed_extproc.extproc.head import Head, misconfigured, read_answer_head, read_head
from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.ground.traffic import Forward, Headers, Incoming, Respond, Restore
from routed_extproc.masking.restoring import Restorer

# Send the message, or have the request decided and pass the verdict to `conclude`.
Step = ProcessingResponse | Incoming


class State(Enum):
    HEADERS = auto()
    BODY = auto()
    DECIDING = auto()
    ANSWER = auto()
    MASKED = auto()
    RESTORING = auto()
    DONE = auto()


class ProtocolError(Exception):
    """Something happened that the exchange's state does not allow."""


class Exchange:
    __slots__ = ("_claims_key", "_head", "_labels", "_response_phase", "_restore", "_restorer", "refusal", "state")
    _head: Head
    _restore: Restore
    _restorer: Restorer

    def __init__(self, claims_key: str, response_phase: bool = False) -> None:
        self.state = State.HEADERS
        # Set if the request was refused before it reached the handler.
        self.refusal: Refusal | None = None
        self._claims_key = claims_key
        self._response_phase = response_phase
        self._labels: Headers = ()

    @property
    def decided(self) -> bool:
        return self.state is State.DONE or self.state is State.ANSWER or self.restoring

    @property
    def restoring(self) -> bool:
        return self.state is State.MASKED or self.state is State.RESTORING

    @property
    def declared_bytes(self) -> int:
        return self._head.declared_bytes

    def receive(self, message: ProcessingRequest) -> Step:
        phase = message.WhichOneof("phase")
        transition = self._TRANSITIONS.get((self.state, phase))
        if transition is None:
            raise ProtocolError(f"{phase} in state {self.state.name}")
        try:
            return transition(self, message)
        except Refusal as refusal:
            return self.refuse(refusal)

    def refuse(self, refusal: Refusal) -> ProcessingResponse:
        if self.decided:
            raise ProtocolError(f"a refusal in state {self.state.name}")
        # Tracebacks would tie the message, body and all, into a cycle that only the collector frees.
        refusal.__context__ = None
        self.refusal = refusal.with_traceback(None)
        self.state = State.DONE
        return replies.respond(refusal.response())

    def conclude(self, verdict: Forward | Respond) -> ProcessingResponse:
        if self.state is not State.DECIDING:
            raise ProtocolError(f"a verdict in state {self.state.name}")
        if isinstance(verdict, Respond):
            reply = replies.respond(verdict)
            self.state = State.DONE
        else:
            reply = replies.forward(self._head, verdict)
            self._labels = verdict.decision_headers
            if verdict.restore is None:
                self.state = State.ANSWER if self._response_phase else State.DONE
            else:
                self._restore, self.state = verdict.restore, State.MASKED
        return reply

    def _on_headers(self, message: ProcessingRequest) -> Step:
        self._head = head = read_head(message, self._claims_key)
        if not head.body_follows:
            return self._whole(b"")
        self.state = State.BODY
        return replies.ask_for_body(head)

    def _on_body(self, message: ProcessingRequest) -> Step:
        # BUFFERED sends one message. It lacks `end_of_stream` when trailers follow, and is whole all the same.
        return self._whole(message.request_body.body)

    def _on_answer(self, _: ProcessingRequest) -> Step:
        self.state = State.DONE
        return replies.label_answer(self._labels)

    def _on_envoys_refusal(self, _: ProcessingRequest) -> Step:
        # Such as a 401 from an earlier filter. No setting keeps it from us, and the request goes no further.
        self.state = State.DONE
        return replies.label_answer(())

    def _on_masked_answer(self, message: ProcessingRequest) -> Step:
        self._restorer = Restorer(self._restore, *read_answer_head(message))
        self.state = State.DONE if message.response_headers.end_of_stream else State.RESTORING
        return replies.begin_restored(self._labels if self._response_phase else None)

    def _on_chunk(self, message: ProcessingRequest) -> Step:
        chunk = message.response_body
        reply = replies.replace_chunk(self._restorer.feed(chunk.body, chunk.end_of_stream))
        if chunk.end_of_stream:
            self.state = State.DONE
        return reply

    def _on_answer_trailers(self, _: ProcessingRequest) -> Step:
        if self._restorer.feed(b"", True):
            raise ProtocolError("trailers, whose reply cannot carry the rest of the answer; use HTTP/1.1 to upstreams")
        self.state = State.DONE
        return replies.PASS_ANSWER_TRAILERS

    def _on_answer_headers_skipped(self, _: ProcessingRequest) -> Step:
        raise ProtocolError("an answer without its headers; set processing_mode.response_header_mode to SEND")

    def _on_trailers_after_body(self, _: ProcessingRequest) -> Step:
        return replies.PASS_TRAILERS

    def _on_headers_skipped(self, _: ProcessingRequest) -> Step:
        raise misconfigured("set processing_mode.request_header_mode to SEND")

    def _on_trailers_alone(self, _: ProcessingRequest) -> Step:
        # A reply to trailers cannot set a route.
        raise Refusal(Problem.INVALID_REQUEST, "The request has trailers but no body. Send it without the trailers.")

    def _whole(self, body: bytes) -> Incoming:
        self.state = State.DECIDING
        head = self._head
        return Incoming(
            head.method,
            head.path,
            head.headers,
            body,
            head.claims,
            repeatable=head.repeatable,
            failover=head.failover,
            restorable=head.sends_answer,
        )

    _TRANSITIONS: ClassVar[dict[tuple[State, str | None], Callable[["Exchange", ProcessingRequest], Step]]] = {
        (State.HEADERS, "request_headers"): _on_headers,
        (State.HEADERS, "request_body"): _on_headers_skipped,
        (State.HEADERS, "response_headers"): _on_envoys_refusal,
        (State.BODY, "request_body"): _on_body,
        (State.BODY, "request_trailers"): _on_trailers_alone,
        (State.ANSWER, "request_trailers"): _on_trailers_after_body,
        (State.ANSWER, "response_headers"): _on_answer,
        (State.MASKED, "request_trailers"): _on_trailers_after_body,
        (State.MASKED, "response_headers"): _on_masked_answer,
        (State.MASKED, "response_body"): _on_answer_headers_skipped,
        (State.RESTORING, "response_body"): _on_chunk,
        (State.RESTORING, "response_trailers"): _on_answer_trailers,
    }
