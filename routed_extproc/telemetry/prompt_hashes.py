"""A keyed hash of the classified text: it shows that two requests said the same, and not what they said."""

import asyncio
import hmac
import logging

from classifiers.texts import Texts

# Longer text is hashed in a thread, so that small requests are not kept waiting.
_INLINE_BYTES = 256 * 1024

_log = logging.getLogger(__name__)


def log_prompt_hash(salt: bytes, decision_id: str, texts: Texts) -> None:
    if texts.size > _INLINE_BYTES:
        asyncio.get_running_loop().run_in_executor(None, _write, salt, decision_id, texts)
    elif texts.parts:
        _write(salt, decision_id, texts)


def _write(salt: bytes, decision_id: str, texts: Texts) -> None:
    said = (each.text for part in texts.parts if part.where not in ("headers", "query") for each in part.segments)
    digest = hmac.new(salt, b"\n".join(said), "sha256").hexdigest()
    _log.info("prompt hash", extra={"decisionId": decision_id, "promptHash": f"hmac-sha256:{digest}"})
