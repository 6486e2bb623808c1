"""`routedctl models`."""

from collections.abc import Iterator

import typer

from classifiers.interface import SetupError, needs_extra
from decision.artifact import Artifact
from decision.snapshot import Profile
from routed_extproc.cli import models_build
from routed_extproc.cli.console import AsJson, Resources, failing_on, print_json, printable
from routed_extproc.cli.downloads import fetch
from routed_extproc.cli.resources import load_snapshot

app = typer.Typer(name="models", help="Download and build models.")
app.command()(models_build.build)


@app.command()
def pull(resources: Resources, as_json: AsJson = False) -> None:
    """Download and check the profile's model files, so that a router starts without the network."""
    profile = load_snapshot(resources).profile
    with failing_on(SetupError):
        paths = {uri: fetch(uri) for uri in _artifact_uris(profile)}
    files = [
        {"uri": str(Artifact.parse(uri)), "path": str(path), "bytes": path.stat().st_size}
        for uri, path in paths.items()
    ]
    if as_json:
        print_json({"files": files})
    else:
        lines = ["{uri}\n  {path} ({bytes:,} bytes)".format_map(file) for file in files]
        print(printable("\n".join(lines) or f"profile {profile.name!r} names no model file"))


def _artifact_uris(profile: Profile) -> Iterator[str]:
    """The learned router's file names its encoder, so the caller must fetch it before going on. Raises `SetupError`."""
    if profile.classifier.type == "onnx":
        yield from filter(None, (profile.classifier.uri, profile.classifier.tokenizer_uri))
    if profile.learned_router:
        yield profile.learned_router.uri
        with needs_extra("the learned router"):
            from classifiers.learned.predictor import load_head
        if head := load_head(profile.learned_router.uri):
            yield from (head.encoder.model, head.encoder.tokenizer)
