"""`type: http`: the operator's own service. What it answers is recorded, so none of it is trusted."""

import os
import ssl
from collections.abc import Iterable
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
import msgspec

from classifiers.interface import ClassifierError, SetupError
from classifiers.lanes import in_slices, pause
from classifiers.texts import Source, Texts
from classifiers.waiting import Room, idle_timeout
from decision.findings import Findings
from decision.snapshot import Snapshot
from decision.value import Probability, Value
from decision.vocabulary import TASKS, Complexity, Entity

_MAX_REPLY_BYTES = 64 * 1024
_MAX_CONNECTIONS = 64
_BUSY = (429, 502, 503, 504)


class _Reply(Value, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is a failure: `risk_score` must not pass for "no risk"."""

    task: str | None = None
    complexity: Complexity | None = None
    risk_score: Probability | None = None
    pii_entities: tuple[Entity, ...] | None = None
    pii_confidence: dict[Entity, Probability] | None = None
    inferred_data_class: str | None = None
    degraded: tuple[str, ...] | None = None


class HttpClassifier:
    name = "http"

    def __init__(self, snapshot: Snapshot, *, strict: bool = False) -> None:
        """`strict`: a task that the resources do not name is a failure. Otherwise it is ignored."""
        self._strict = strict
        settings = snapshot.profile.classifier
        self._uri = settings.uri or ""
        self._deadline = settings.timeout_ms / 1000
        rated = (task for tier in snapshot.tiers.values() for task in tier.quality_by_task)
        self._tasks = {*TASKS, *settings.task_labels, *rated}
        self._classes = {*snapshot.data_classes, *settings.sensitivity_labels}
        self._connections = Room("model", _MAX_CONNECTIONS)
        self._client = httpx.AsyncClient(
            headers={"content-type": "application/json", "accept-encoding": "identity", **_authorization()},
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),  # nothing passes between requests
            limits=httpx.Limits(max_connections=_MAX_CONNECTIONS, keepalive_expiry=2),
            timeout=None,
            trust_env=False,  # prompts go to `uri`, never through a proxy that the environment names
            verify=ssl.create_default_context(),
        )
        # httpx imports its event-loop support on first use, which would cost the first request its deadline.
        import anyio._backends._asyncio  # noqa: F401

    async def classify(self, texts: Texts) -> Findings:
        body = await in_slices(lambda: _request_body(texts))
        await self._connections.wait_for(1)
        try:
            async with idle_timeout(self._deadline):
                reply = await self._post(body)
            return self._findings(msgspec.json.decode(reply, type=_Reply))
        except httpx.TransportError as error:
            raise ClassifierError("unavailable", type(error).__name__) from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise ClassifierError("failed", "the reply is not findings: check its field names and ranges") from None
        finally:
            self._connections.give_back(1)

    async def close(self) -> None:
        await self._client.aclose()

    async def _post(self, body: bytes) -> bytearray:
        async with self._client.stream("POST", self._uri, content=body) as response:
            if (status := response.status_code) != httpx.codes.OK:
                raise ClassifierError("unavailable" if status in _BUSY else "failed", f"it answered {status}")
            reply = bytearray()
            async for chunk in response.aiter_raw():
                reply += chunk
                if len(reply) > _MAX_REPLY_BYTES:
                    raise ClassifierError("failed", f"the reply is longer than {_MAX_REPLY_BYTES:,} bytes")
            return reply

    def _findings(self, reply: _Reply) -> Findings:
        """Keeps only words that the resources hold, so that no reply can put a prompt in a record."""
        if reply.degraded:
            raise ClassifierError("failed", "it reports `degraded`")
        # A class that we do not know may be a sensitive one, so it cannot simply be dropped.
        if reply.inferred_data_class and reply.inferred_data_class not in self._classes:
            raise ClassifierError("failed", "its inferredDataClass is no DataClass, and not in labels.sensitivity")
        if self._strict and reply.task and reply.task not in self._tasks:
            raise ClassifierError("failed", "its task is not in labels.task, so the router would ignore it")
        confidence = reply.pii_confidence or {}
        return Findings(
            task=reply.task if reply.task in self._tasks else None,
            complexity=reply.complexity,
            risk_score=reply.risk_score,
            pii_entities=tuple(sorted({*(reply.pii_entities or ()), *confidence})),
            pii_confidence=confidence,
            inferred_data_class=reply.inferred_data_class or None,
        )


def _authorization() -> dict[str, str]:
    token = os.environ.get("ROUTED_CLASSIFIER_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise SetupError("ROUTED_CLASSIFIER_TOKEN holds a character that a header cannot carry")
    return {"authorization": f"Bearer {token}"} if token else {}


def _request_body(texts: Texts) -> bytes:
    *history, user_text = _decoded(texts.user_turns) or [""]
    return msgspec.json.encode(
        {
            "systemPrompt": "\n".join(_decoded(texts.written_by(Source.SYSTEM))),
            "userText": user_text,
            "history": history,
            "toolOutputs": _decoded(texts.written_by(Source.TOOL)),
        }
    )


def _decoded(texts: Iterable[bytes]) -> list[str]:
    decoded = []
    for text in texts:
        pause()  # fetching each may mean parsing a message
        decoded.append(text.decode())
    return decoded
