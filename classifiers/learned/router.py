"""The learned router as it serves: under a deadline, and never a reason for a request to fail."""

import logging
import time
from collections.abc import Sequence
from functools import partial

import msgspec

from classifiers.interface import place_of
from classifiers.learned.calibration import Calibration
from classifiers.learned.encoder import Encoder
from classifiers.learned.features import Prompt
from classifiers.learned.predictor import ROLE, Predictor
from classifiers.onnx.loading import Model
from classifiers.onnx.pool import Pool
from classifiers.texts import Texts
from decision.document import Decision
from decision.facts import Facts
from decision.findings import Difficulty, Findings
from decision.snapshot import LearnedRouterSettings, Snapshot, Tier
from decision.vocabulary import Outcome

_log = logging.getLogger(__name__)

_MIN_DEADLINE_MS = 100
# For a thread. Short, because the priors meet every constraint too.
_WAIT_SECONDS = 1.0
_WARNING_INTERVAL_SECONDS = 60


class LearnedRouter:
    def __init__(self, snapshot: Snapshot, settings: LearnedRouterSettings) -> None:
        """Raises `SetupError`. May block while files download."""
        model = Model.load(settings.uri, ROLE)
        self._predictor = Predictor(model, snapshot, Calibration.of(settings.calibration))
        head = self._predictor.head
        self._encoder = Encoder(head.encoder) if head else None
        if head and self._encoder and head.dense_width != self._encoder.width:
            raise model.fault(f"expects {head.dense_width} values from its encoder, which gives {self._encoder.width}")
        self._candidates = {
            policy.key: snapshot.candidates[policy.key]
            for policy in snapshot.policies
            if policy.learned_min_confidence is not None
        }
        self._pool = Pool("router", max(_MIN_DEADLINE_MS, snapshot.profile.classifier.timeout_ms) / 1000)
        self._quiet_until = 0.0

    async def refine(
        self, draft: Decision, texts: Texts, facts: Facts, findings: Findings
    ) -> tuple[Facts, Findings] | None:
        """The inputs of `draft` with predictions added, to decide from again. None: the draft stands."""
        tiers = self._candidates.get(draft.policy or "")
        # An observing policy's other decision may be scored although the one that counts is not.
        is_scored = (draft.outcome is Outcome.ROUTE and not draft.fallback) or (draft.observed and draft.observed.tier)
        if not tiers or not is_scored or facts.predictions:
            return None
        try:
            return await self._pool.run(partial(self._refined, tiers, texts, facts, findings), _WAIT_SECONDS)
        except Exception as error:
            self._warn(error)
            return None

    def close(self) -> None:
        self._pool.close()

    def _refined(self, tiers: Sequence[Tier], texts: Texts, facts: Facts, findings: Findings) -> tuple[Facts, Findings]:
        score, head = 0.0, self._predictor.head
        if head and self._encoder and texts.user_turns:
            score = head.score(self._encoder.encode(texts.user_turns[-1]))
            findings = msgspec.structs.replace(findings, difficulty=Difficulty(score, head.id))
        predictions = self._predictor.predict(Prompt.of(facts.request, findings, score), tiers)
        return msgspec.structs.replace(facts, predictions=predictions), findings

    def _warn(self, error: Exception) -> None:
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + _WARNING_INTERVAL_SECONDS
            fields = {"cause": type(error).__name__, "place": place_of(error)}
            _log.warning("the learned router gave no prediction; tier priors apply", extra=fields)
