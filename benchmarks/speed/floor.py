"""The floor: a grpc.aio ext_proc handler that lets everything pass. `python -m benchmarks.speed.floor ADDRESS`."""

import gc
import sys

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2_grpc

from routed_extproc._proto.ext_proc_pb2 import PhaseResponse, ProcessingRequest, ProcessingResponse
from routed_extproc.extproc.server import SERVICE

_GO_ON = {
    phase: ProcessingResponse(**{phase: PhaseResponse()}).SerializeToString()
    for phase in ("request_headers", "request_body")
}


async def _process(_: object, stream: grpc.aio.ServicerContext) -> None:
    """Ends with its last reply to the request, as the router does."""
    while (message := await stream.read()) is not grpc.aio.EOF:
        phase = message.WhichOneof("phase")
        await stream.write(_GO_ON[phase])
        if phase == "request_body" or message.request_headers.end_of_stream:
            return


async def _serve(address: str) -> None:
    server = grpc.aio.server(options=[("grpc.max_receive_message_length", -1)])
    methods = {"Process": grpc.stream_stream_rpc_method_handler(_process, ProcessingRequest.FromString)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, methods)])
    health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)
    server.add_insecure_port(address)
    await server.start()
    gc.freeze()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(_serve(sys.argv[1]))
