"""The validating webhook's HTTP side."""

import asyncio
import logging
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from routed_extproc.kubernetes.admission import WebhookAnswer, judge, judge_alone
from routed_extproc.kubernetes.cluster import Cluster, ClusterError
from routed_extproc.kubernetes.objects import Object

PATH = "/validate"
# The API server takes objects of up to 3 MiB, and a review holds two.
_MAX_BYTES = 7 * 2**20
_MOST_REFUSALS = 20

_log = logging.getLogger(__name__)


class _Change(msgspec.Struct, rename="camel"):
    uid: str
    namespace: str = ""
    object: Object | None = None
    old_object: Object | None = None

    def __post_init__(self) -> None:
        given = [each for each in (self.object, self.old_object) if each is not None]
        if not given or not all(isinstance(each.get("metadata"), dict) for each in given):
            raise ValueError("there is no object")


class _Review(msgspec.Struct):
    request: _Change


def routes(cluster: Cluster) -> APIRouter:
    router = APIRouter()

    @router.post(PATH)
    async def validate(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_BYTES:
                return JSONResponse({"error": "the review is too large"}, 413)
        try:
            change = msgspec.json.decode(body, type=_Review).request
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return JSONResponse({"error": f"not an AdmissionReview: {error}"}, 400)
        try:
            answer = await _answer_to(cluster, change)
        except ClusterError as error:
            # The webhook's failurePolicy decides.
            _log.error("change not judged", extra={"reason": str(error)})
            return JSONResponse({"error": "the other resources cannot be read"}, 503)
        response = {"uid": change.uid, **_response(answer)}
        return JSONResponse({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    return router


async def _answer_to(cluster: Cluster, change: _Change) -> WebhookAnswer:
    old, new = change.old_object, change.object
    if change.namespace not in cluster.namespaces:
        return WebhookAnswer()
    if answer := await asyncio.to_thread(judge_alone, old, new):
        return answer
    if new is None and await cluster.is_going(change.namespace):
        return WebhookAnswer()
    # Read now, not from a cache: the change before this one may be a millisecond old.
    return await asyncio.to_thread(judge, await cluster.resources(), old, new)


def _response(answer: WebhookAnswer) -> dict[str, Any]:
    if not answer.refusals:
        return {"allowed": True, "warnings": list(answer.warnings)}
    message = "\n".join(map(str, answer.refusals[:_MOST_REFUSALS]))
    return {"allowed": False, "status": {"code": 403, "reason": "Forbidden", "message": message}}
