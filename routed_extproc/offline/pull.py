"""Which files a profile needs."""

from collections.abc import Iterator

from classifiers.interface import needs_extra
from decision.snapshot import Profile


def artifact_uris(profile: Profile) -> Iterator[str]:
    """A router's file names its encoder, so it is read only after it has been yielded. Raises `SetupError`."""
    if profile.classifier.type == "onnx":
        yield from filter(None, (profile.classifier.uri, profile.classifier.tokenizer_uri))
    if profile.learned_router:
        yield profile.learned_router.uri
        with needs_extra("the learned router"):
            from classifiers.learned.predictor import load_head
        if head := load_head(profile.learned_router.uri):
            yield from (head.encoder.model, head.encoder.tokenizer)
