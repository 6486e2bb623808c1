"""The learned router: predicts each tier's quality for a request. Its modules need the `onnx` extra."""

from typing import TYPE_CHECKING

from classifiers.interface import needs_extra
from decision.snapshot import Snapshot

if TYPE_CHECKING:
    from classifiers.learned.router import LearnedRouter


def learned_router(snapshot: Snapshot) -> "LearnedRouter | None":
    """None unless the profile has a model and a policy uses it. Raises `SetupError`. May block while it loads."""
    settings = snapshot.profile.learned_router
    if settings is None or all(policy.learned_min_confidence is None for policy in snapshot.policies):
        return None
    with needs_extra("the learned router"):
        from classifiers.artifacts import on_trial
        from classifiers.learned.router import LearnedRouter
    with on_trial(settings.uri):
        return LearnedRouter(snapshot, settings)
