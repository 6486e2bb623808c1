"""Keeps a prompt or personal data out of the names that a record holds as they were sent."""

import re
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import unquote

from msgspec.structs import replace

from decision.facts import Caller, RequestFacts
from decision.snapshot import Snapshot
from routed_extproc.dialects.body.strings import Unescaper
from routed_extproc.dialects.endpoints import KNOWN_ENDINGS
from routed_extproc.dialects.limits import MAX_MODEL_WORDS, invalid, model_name
from routed_extproc.ground.refusals import Refusal
from routed_extproc.serving.hints import UUID, RunLabels

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words. Two letters count as one.
_WORD = re.compile("([\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]{1,2})")
# No tier can declare it, since a model's name does not start with a space.
_WITHHELD = " (withheld)"


class NameGuard:
    """`reveals` says what the detectors find in a text, if anything."""

    def __init__(self, snapshot: Snapshot, reveals: Callable[[str], str | None]) -> None:
        aliases = (alias for policy in snapshot.policies for alias in policy.scope.model_aliases)
        paths = (f"/v1{ending}" for ending in KNOWN_ENDINGS)
        # Only as they are written: what a star matches is the caller's own text.
        answered = (name for tier in snapshot.answering_tiers for name in tier.answers_to)
        self._known = {"", *snapshot.tiers_by_model, *aliases, *answered, *snapshot.policy_by_key, *paths}
        self._reveals = reveals
        # A name that fails raises, so these caches keep only harmless names.
        self._check = lru_cache(maxsize=256)(self._scan)
        self._check_label = lru_cache(maxsize=1024)(self._refuse_data)

    def fit_to_record(self, target: str, request: RequestFacts, caller: Caller) -> RequestFacts:
        """Raises `Refusal`, which leaves no record."""
        self._check(request.model, "The model's name", "model")
        for path in (unquote(target.partition("?")[0]), request.paths[-1]):
            self._check(path, "The path", None)
        for hint in (caller.policy_hint, *caller.ignored_headers):
            self._check(hint, "An X-Routed header", None)
        if not request.further_models:
            return request
        return replace(request, further_models=tuple(dict.fromkeys(map(self._further, request.further_models))))

    def labels(self, run: RunLabels) -> RunLabels:
        """As they may be recorded."""
        return RunLabels(self._label(run.session), self._label(run.instance), self._label(run.step), run.parent)

    def _label(self, value: str) -> str:
        try:
            if value and not UUID.fullmatch(value):
                self._check_label(value, "", None)
        except Refusal:
            return _WITHHELD
        return value

    def _further(self, model: str) -> str:
        """Withholds the name and refuses nothing, since any field called `model` lands here and may rightly hold data.

        That changes no decision: the engine treats all further names that are no tier's `gatewayModel` alike.
        """
        try:
            self._check(model_name(model), "", None)
        except Refusal:
            return _WITHHELD
        return model

    def _scan(self, name: str, subject: str, param: str | None) -> None:
        if name in self._known:
            return
        if len(_WORD.sub(r" \1 ", name).split()) > MAX_MODEL_WORDS:
            raise invalid(f"{subject} has more than {MAX_MODEL_WORDS} words. Is it a prompt in the wrong place?", param)
        self._refuse_data(name, subject, param)

    def _refuse_data(self, name: str, subject: str, param: str | None) -> None:
        # Lower case is how a record may spell it. A slash or an underscore can hide where a value begins or ends.
        spellings = Unescaper().resolve([name, name.lower(), re.sub("[/_]", " ", name)])
        if found := self._reveals("\n".join(spellings)):
            raise invalid(f"{subject} holds {found}, and would be recorded. Put such data in the messages.", param)
