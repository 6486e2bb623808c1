"""What the learned router is trained on: a labelled file, or records with feedback. Needs the `onnx` extra."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from classifiers.learned.encoder import Encoder, EncoderFiles
from classifiers.learned.predictor import load_head
from classifiers.learned.training.examples import Example, TrainingError
from classifiers.learned.training.run import Lessons
from decision.snapshot import Snapshot
from routed_extproc.offline.labelled import examples_of, read_labelled
from routed_extproc.offline.rated import rated_examples
from routed_extproc.records.archive import open_archive
from routed_extproc.records.state import StateDir

# Passes the examples through, and may show a running count of them under the given noun.
Progress = Callable[[Iterable[Example], str], Iterable[Example]]


def from_file(
    path: Path,
    snapshot: Snapshot,
    tiers: tuple[str, str],
    files: EncoderFiles | None,
    fetch: Callable[[str], object],
    progress: Progress,
) -> Lessons:
    """`tiers`: the strong and the weak one. Raises `InputError`, before any download, and `SetupError`."""
    labelled = read_labelled(path, snapshot, *tiers)
    for uri in (files.model, files.tokenizer) if files else ():
        fetch(uri)
    examples = examples_of(labelled.outcomes.items(), snapshot, Encoder(files) if files else None)
    return Lessons(list(progress(examples, "prompts")), labelled.skipped, files)


def from_records(state: StateDir, database_url: str | None, snapshot: Snapshot, progress: Progress) -> Lessons:
    """Records hold no text, so the difficulty head can only be that of the router which served them.

    Raises `RecordsError`, `SetupError` and `TrainingError`.
    """
    current, skipped = snapshot.profile.learned_router, Counter[str]()
    head = load_head(current.uri) if current else None
    with open_archive(state, database_url) as archive:
        examples = list(progress(rated_examples(archive, snapshot, head.id if head else None, skipped), "records"))
    if not examples and not skipped:
        raise TrainingError(
            "no record has feedback yet; send it to POST /v1/feedback, or train from a file with --data"
        )
    return Lessons(examples, skipped, head)
