"""The standard gRPC health service, for the server as a whole and for the ext_proc service."""

import asyncio
from collections.abc import AsyncIterator, Collection
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse


class Health:
    def __init__(self, services: Collection[str]) -> None:
        self._services = services
        self._ready = False
        self._changed = asyncio.Event()

    def set(self, ready: bool) -> None:
        if ready != self._ready:
            self._ready = ready
            self._changed.set()
            self._changed = asyncio.Event()

    def handler(self) -> grpc.GenericRpcHandler:
        codecs = (HealthCheckRequest.FromString, HealthCheckResponse.SerializeToString)
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Check": grpc.unary_unary_rpc_method_handler(self._check, *codecs),
            "Watch": grpc.unary_stream_rpc_method_handler(self._watch, *codecs),
        }
        return grpc.method_handlers_generic_handler("grpc.health.v1.Health", methods)

    async def _check(self, request: HealthCheckRequest, context: grpc.aio.ServicerContext[Any, Any]) -> object:
        if request.service not in self._services:
            await context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
        return self._status(request.service)

    async def _watch(self, request: HealthCheckRequest, _: object) -> AsyncIterator[object]:
        while True:
            changed = self._changed
            yield self._status(request.service)
            await changed.wait()

    def _status(self, service: str) -> object:
        if service not in self._services:
            return HealthCheckResponse(status="SERVICE_UNKNOWN")
        return HealthCheckResponse(status="SERVING" if self._ready else "NOT_SERVING")
