"""The floor: a grpc.aio ext_proc handler that lets everything pass. `python -m benchmarks.speed.floor ADDRESS`.

With a number of seconds after the address, it takes that long over each large body, one at a time and without working.
"""

import asyncio
import gc
import sys
from collections.abc import Awaitable, Callable

import grpc
import uvloop

from routed_extproc._proto.ext_proc_pb2 import PhaseResponse, ProcessingRequest, ProcessingResponse
from routed_extproc.extproc.health import Health
from routed_extproc.extproc.server import SERVICE

_LARGE_BYTES = 2**20
_GO_ON = {
    phase: ProcessingResponse(**{phase: PhaseResponse()}).SerializeToString()
    for phase in ("request_headers", "request_body")
}


async def _process(_: object, stream: grpc.aio.ServicerContext) -> None:
    """Ends with its reply to the body, as the router does."""
    while (message := await stream.read()) is not grpc.aio.EOF:
        phase = message.WhichOneof("phase")
        await stream.write(_GO_ON[phase])
        if phase == "request_body":
            return


def _paced(seconds: float) -> Callable[[object, grpc.aio.ServicerContext], Awaitable[None]]:
    turn = asyncio.Lock()

    async def process(_: object, stream: grpc.aio.ServicerContext) -> None:
        await stream.read()
        await stream.write(_GO_ON["request_headers"])
        if (message := await stream.read()) is not grpc.aio.EOF:
            if len(message.request_body.body) > _LARGE_BYTES:
                async with turn:
                    await asyncio.sleep(seconds)
            await stream.write(_GO_ON["request_body"])

    return process


async def _serve(address: str, seconds: str | None = None) -> None:
    process = _paced(float(seconds)) if seconds else _process
    server, health = grpc.aio.server(options=[("grpc.max_receive_message_length", -1)]), Health(("", SERVICE))
    methods = {"Process": grpc.stream_stream_rpc_method_handler(process, ProcessingRequest.FromString)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, methods), health.handler()])
    server.add_insecure_port(address)
    health.set(True)
    await server.start()
    gc.freeze()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(_serve(*sys.argv[1:]))
