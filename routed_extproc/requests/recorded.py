"""Keeps a prompt or personal data out of the names that a record holds as they were sent."""

import re
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import unquote

from decision.facts import Caller, RequestFacts
from decision.snapshot import Snapshot
from routed_extproc.requests.limits import MAX_MODEL_WORDS, invalid

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words. Two letters count as one.
_WORD = re.compile("([\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]{1,2})")


class NameGuard:
    """`reveals` says what the detectors find in a text, if anything."""

    def __init__(self, snapshot: Snapshot, reveals: Callable[[str], str | None]) -> None:
        aliases = (alias for policy in snapshot.policies for alias in policy.scope.model_aliases)
        self._declared = {"", *snapshot.tiers_by_model, *aliases, *snapshot.policy_by_key}
        self._reveals = reveals
        # Only what passes is remembered.
        self._check = lru_cache(maxsize=256)(self._scan)

    def check(self, target: str, request: RequestFacts, caller: Caller) -> None:
        """Raises `Refusal`, which leaves no record."""
        for model in (request.model, *request.further_models):
            self._check(model, "A model name", "model")
        self._check(unquote(target.partition("?")[0]), "The path", None)
        for hint in (caller.policy_hint, *caller.ignored_headers):
            self._check(hint, "An X-Routed header", None)

    def _scan(self, name: str, subject: str, param: str | None) -> None:
        if name in self._declared:
            return
        if len(_WORD.sub(r" \1 ", name).split()) > MAX_MODEL_WORDS:
            raise invalid(f"{subject} has more than {MAX_MODEL_WORDS} words. Is it a prompt in the wrong place?", param)
        # Also as the record would have it, and in pieces: a slash or an underscore can hide a value's edge.
        if found := self._reveals(f"{name}\n{name.lower()}\n{re.sub('[/_]', ' ', name)}"):
            raise invalid(f"{subject} holds {found}, and would be recorded. Put such data in the messages.", param)
